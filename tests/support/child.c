// Runs a case in a child process.
#include "internal.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static enum outcome judge_exit(int status) {
    if (WIFEXITED(status) && (WEXITSTATUS(status) == PASSED || WEXITSTATUS(status) == SKIPPED))
        return (enum outcome)WEXITSTATUS(status);
    (void)fprintf(stderr, "the child process ended with wait status %#x\n", (unsigned)status);
    return FAILED;
}

static enum outcome judge_abort(int status, int messages, const char *expected) {
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) return SKIPPED;
    char text[8192] = "";
    REQUIRE(pread(messages, text, sizeof text - 1, 0) >= 0);
    if (WIFSIGNALED(status) && strstr(text, expected) && !strstr(text, " hung: ")) return PASSED;
    (void)fprintf(stderr, "expected an abort with \"%s\", but got wait status %#x and:\n%s\n",
                  expected, (unsigned)status, text);
    return FAILED;
}

enum outcome run_in_child(enum outcome (*body)(const void *arg), const void *arg,
                          const char *aborts_with) {
    const int messages = memfd_create("stderr", MFD_CLOEXEC);
    REQUIRE(messages >= 0);
    CHECK_OK(fflush(NULL));
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        if (aborts_with) {
            test_set_limit(RLIMIT_CORE, 0);
            dup2(messages, STDERR_FILENO);
        }
        close(messages);
        exit((int)body(arg));
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    const enum outcome outcome =
        aborts_with ? judge_abort(status, messages, aborts_with) : judge_exit(status);
    close(messages);
    return outcome;
}

// brood-sum: sha256sum for whole trees, on every core. run.c shows how the parts fit together.
#include "digest.h"
#include "entries.h"
#include "run.h"

#include <brood/runtime.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct program {
    struct options options;
    struct budget budget;
    struct verdict verdict;
};

// The number of a closed standard stream would go to the next file opened. A stand-in that faces
// the wrong way holds the number, and still fails every use.
static void hold_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) >= 0) continue;
        if (open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd) exit(EXIT_FAILURE);
    }
}

static int main_task(void *arg) {
    struct program *program = arg;
    program->verdict = run_sums(&program->options, &program->budget);
    return 0;
}

int main(int argc, char **argv) {
    hold_standard_descriptors();
    struct program program = {.options = options_parse(argc, argv)};
    program.budget = budget_plan(&program.options);
    digest_prepare();
    entries_leave_out(STDOUT_FILENO); // its sum would be that of half the results

    const int result =
        brood_run(&(brood_config){.workers = program.budget.workers}, main_task, &program);
    if (result < 0) {
        fprintf(stderr, "brood-sum: %s\n", brood_error_message(result));
        return EXIT_FAILURE;
    }
    // A shell stops its script or loop only if the program dies of the signal.
    if (program.verdict.signal != 0) {
        raise(program.verdict.signal);
        return 128 + program.verdict.signal;
    }
    if (close(STDOUT_FILENO) < 0) { // where a network file system reports a failed write
        perror("brood-sum: write error");
        return EXIT_FAILURE;
    }
    return program.verdict.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

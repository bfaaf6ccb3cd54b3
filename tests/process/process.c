// Subprocesses, with real programs.
#include "tasks.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SCRIPT(text) COMMAND("sh", "-c", text)
#define OPTIONS(...) (&(brood_process_options){__VA_ARGS__})

static void expect_no_children(void) {
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void expect_run(const char *const *command, const brood_process_options *options, int status,
                       const char *output) {
    brood_capture capture = {0};
    CHECK_EQ(brood_process_run(command, options, &capture), status);
    CHECK_STR(capture.output.data, output);
    brood_capture_release(&capture);
    expect_no_children();
}

// A script that has written its first byte, and so has set its traps.
struct started {
    brood_process *process;
    int output;
};

static struct started start(const char *script, brood_process_options options) {
    struct started started = {0};
    options.output = BROOD_STDIO_PIPE;
    REQUIRE_OK(brood_process_spawn(&started.process, SCRIPT(script), &options));
    started.output = brood_process_take_pipe(started.process, STDOUT_FILENO);
    CHECK_OK(brood_read_exact(started.output, (char[1]){0}, 1, NULL));
    return started;
}

// Reads to the end of the pipe, which comes only once every process that holds it has gone.
static void expect_rest(const struct started *started, const char *expected) {
    char rest[64] = "";
    CHECK_EQ(brood_read_exact(started->output, rest, sizeof rest - 1, NULL), -ENODATA);
    CHECK_STR(rest, expected);
    brood_close(started->output);
    expect_no_children();
}

static int join_briefly(brood_process *process) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(2));
    return brood_scope_exit(&scope, brood_process_join(process, 0));
}

TASK_TEST(the_status_is_the_exit_code_or_the_signal) {
    expect_run(COMMAND("true"), NULL, 0, "");
    expect_run(SCRIPT("exit 255"), NULL, 255, "");
    expect_run(SCRIPT("echo last; kill -USR1 $$"), NULL, BROOD_KILLED_BY(SIGUSR1), "last\n");
}

TASK_TEST(no_shell_sees_the_arguments) {
    expect_run(COMMAND("printf", "[%s]", "a b", "$HOME", "*", "; echo x", ""), NULL, 0,
               "[a b][$HOME][*][; echo x][]");
    // Under qemu, posix_spawn reports a failed exec as the child's status.
    expect_run(COMMAND("echo x"), NULL, test_under_qemu_user() ? 127 : -ENOENT, "");
}

TASK_TEST(a_file_that_is_no_program_is_not_given_to_a_shell, .workers = 1) {
    if (test_under_qemu_user()) SKIP("under qemu, posix_spawn cannot report a failed exec");
    const char *path = test_write_file("script", "echo ran\n", 9);
    expect_run(COMMAND(path), NULL, -EACCES, "");
    REQUIRE_OK(chmod(path, 0700));
    expect_run(COMMAND(path), NULL, -ENOEXEC, "");
}

TASK_TEST(a_failed_start_names_its_cause) {
    if (test_under_qemu_user()) SKIP("under qemu, posix_spawn cannot report a failed exec");
    expect_run(COMMAND("no-such-program"), NULL, -ENOENT, "");
    CHECK_CONTAINS(brood_error_message(-ENOENT), "cannot start no-such-program");
    expect_run(COMMAND("true"), OPTIONS(.directory = test_path("nowhere")), -ENOENT, "");
    CHECK_CONTAINS(brood_error_message(-ENOENT), "nowhere");
    expect_run(COMMAND("true"), OPTIONS(.input = BROOD_STDIO_DESCRIPTOR(9999)), -EBADF, "");
    CHECK_CONTAINS(brood_error_message(-EBADF), "standard input");
    expect_run(COMMAND("true"), OPTIONS(.input = BROOD_STDIO_DESCRIPTOR(-EBADF)), -EINVAL, "");
    expect_run(COMMAND("true"), OPTIONS(.output = BROOD_STDIO_MERGE), -EINVAL, "");
    expect_run(COMMAND(NULL), NULL, -EINVAL, "");
}

TASK_TEST(the_environment_and_directory_can_be_set) {
    expect_run(COMMAND("env"), OPTIONS(.environment = COMMAND("ONLY=a b")), 0, "ONLY=a b\n");
    test_write_file("here", "found", 5);
    expect_run(COMMAND("cat", "here"), OPTIONS(.directory = test_directory()), 0, "found");
    expect_run(SCRIPT("printf %s \"$PATH\""), NULL, 0, getenv("PATH"));
}

TASK_TEST(descriptors_go_where_they_are_sent) {
    expect_run(SCRIPT("echo 1; echo 2 >&2"), OPTIONS(.errors = BROOD_STDIO_MERGE), 0, "1\n2\n");
    expect_run(SCRIPT("cat; echo 1"),
               OPTIONS(.input = BROOD_STDIO_NULL, .output = BROOD_STDIO_NULL), 0, "");
    const int file = brood_open(test_write_file("input", "text", 4), O_RDONLY, 0);
    expect_run(COMMAND("cat"), OPTIONS(.input = BROOD_STDIO_DESCRIPTOR(file)), 0, "text");
    CHECK_OK(brood_close(file));
}

static void be_a_careless_host(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
}

TASK_TEST(a_child_starts_with_a_clean_slate, .isolated = true, .prepare = be_a_careless_host) {
    const int inheritable = dup2(STDERR_FILENO, 200);
    expect_run(COMMAND("test", "-e", "/proc/self/fd/200"), NULL, 1, "");
    close(inheritable);
    expect_run(SCRIPT("kill -PIPE $$"), NULL, BROOD_KILLED_BY(SIGPIPE), "");
    expect_run(COMMAND("grep", "SigBlk", "/proc/self/status"), NULL, 0,
               "SigBlk:\t0000000000000000\n");
}

TASK_TEST(pipes_work_when_the_host_has_closed_its_input, .isolated = true) {
    const int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    brood_capture capture = {.input = "echo", .input_size = 4};
    CHECK_OK(brood_process_run(COMMAND("cat"), NULL, &capture));
    CHECK_STR(capture.output.data, "echo");
    brood_capture_release(&capture);
    dup2(saved, STDIN_FILENO);
    close(saved);
}

TASK_TEST(a_child_can_be_talked_to) {
    brood_process *cat = NULL;
    REQUIRE_OK(brood_process_spawn(&cat, COMMAND("cat"),
                                   OPTIONS(.input = BROOD_STDIO_PIPE, .output = BROOD_STDIO_PIPE)));
    const int input = brood_process_take_pipe(cat, STDIN_FILENO);
    const int output = brood_process_take_pipe(cat, STDOUT_FILENO);
    CHECK_EQ(brood_process_take_pipe(cat, STDIN_FILENO), -EBADF);
    CHECK_EQ(brood_process_take_pipe(cat, STDERR_FILENO), -EBADF);
    CHECK_EQ(brood_process_take_pipe(cat, 3), -EBADF);
    char reply[5] = "";
    CHECK_OK(brood_write_all(input, "ping", 4, NULL));
    CHECK_OK(brood_read_exact(output, reply, 4, NULL));
    CHECK_STR(reply, "ping");
    brood_close(input);
    CHECK_OK(brood_process_join(cat, 0));
    brood_close(output);
}

TASK_TEST(full_pipes_in_every_direction_do_not_deadlock) {
    enum { SIZE = 1000000 };
    char *input = malloc(SIZE);
    for (size_t i = 0; i < SIZE; i++) input[i] = (char)(i % 251);
    brood_capture capture = {.input = input, .input_size = SIZE, .limit = SIZE};
    CHECK_OK(brood_process_run(SCRIPT("head -c 1000000 /dev/zero >&2; cat"), NULL, &capture));
    CHECK_EQ(capture.errors.size, SIZE);
    if (CHECK_EQ(capture.output.size, SIZE)) CHECK_OK(memcmp(capture.output.data, input, SIZE));
    brood_capture_release(&capture);

    CHECK_EQ(brood_process_run(SCRIPT("exit 3"), NULL, &capture), 3); // it reads none of the input
    brood_capture_release(&capture);
    free(input);
}

TASK_TEST(output_past_the_limit_stops_the_child) {
    static const size_t limits[] = {1, 1023, 1024, 100000};
    for (size_t i = 0; i < TEST_LENGTH(limits); i++) {
        brood_capture capture = {.limit = limits[i]};
        CHECK_EQ(brood_process_run(COMMAND("yes"), NULL, &capture), -EMSGSIZE);
        CHECK_CONTAINS(brood_error_message(-EMSGSIZE), "yes: it wrote more than");
        CHECK_EQ(capture.output.size, limits[i]);
        CHECK_EQ(strlen(capture.output.data), limits[i]);
        brood_capture_release(&capture);
        expect_no_children();
    }
}

TASK_TEST(a_cancelled_wait_leaves_the_child_running) {
    const struct started child = start("echo; exec sleep 100", (brood_process_options){0});
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(2));
    CHECK_EQ(brood_scope_exit(&scope, brood_process_wait(child.process)), -ETIMEDOUT);
    CHECK_OK(kill(brood_process_id(child.process), 0));
    CHECK_OK(brood_process_signal(child.process, SIGHUP));
    CHECK_EQ(brood_process_wait(child.process), BROOD_KILLED_BY(SIGHUP));
    CHECK_OK(brood_process_signal(child.process, SIGKILL));
    CHECK_EQ(brood_process_join(child.process, 0), BROOD_KILLED_BY(SIGHUP));
    expect_rest(&child, "");
}

#define POLITE "trap 'echo bye; exit' TERM; echo; while :; do sleep 0.01; done"

TASK_TEST(a_cancel_sends_sigterm_first) {
    const struct started child = start(POLITE, (brood_process_options){.grace = BROOD_FOREVER});
    CHECK_OK(brood_process_signal(child.process, SIGSTOP));
    CHECK_EQ(join_briefly(child.process), -ETIMEDOUT);
    expect_rest(&child, "bye\n");
}

TASK_TEST(a_failure_stops_the_child_too) {
    const struct started child = start(POLITE, (brood_process_options){.grace = BROOD_FOREVER});
    CHECK_EQ(brood_process_join(child.process, brood_fail(-EDOM, "our own")), -EDOM);
    CHECK_STR(brood_error_message(-EDOM), "our own");
    expect_rest(&child, "bye\n");
}

TASK_TEST(sigkill_follows_after_the_grace) {
    const struct started child =
        start("trap '' TERM; echo; exec sleep 100", (brood_process_options){.grace = BROOD_MS(20)});
    const brood_time earliest = brood_after(BROOD_MS(20));
    CHECK_EQ(join_briefly(child.process), -ETIMEDOUT);
    CHECK_GE(brood_now(), earliest);
    expect_rest(&child, "");
}

TASK_TEST(a_group_is_stopped_whole) {
    const struct started child = start("(trap '' TERM; echo; exec sleep 100) & wait",
                                       (brood_process_options){.own_group = true});
    CHECK_EQ(join_briefly(child.process), -ETIMEDOUT);
    expect_rest(&child, "");
}

static int run_for_a_moment(void *microseconds) {
    brood_capture capture = {0};
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_US(AS_INT(microseconds)));
    const int result = brood_process_run(COMMAND("sleep", "100"), NULL, &capture);
    CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
    brood_capture_release(&capture);
    return 0;
}

TASK_TEST(a_cancel_at_any_moment_leaves_no_child) {
    brood_group group;
    OPEN(&group, .limit = 4);
    for (int i = 0; i < 40; i++) SPAWN(&group, run_for_a_moment, AS_ARG(i * 100));
    CHECK_OK(brood_group_join(&group, 0));
    expect_no_children();
}

TASK_TEST(a_host_that_ignores_sigchld_gets_a_clear_error, .isolated = true) {
    signal(SIGCHLD, SIG_IGN);
    expect_run(COMMAND("true"), NULL, -ECHILD, "");
    CHECK_CONTAINS(brood_error_message(-ECHILD), "SIGCHLD");
}

TASK_TEST(running_out_of_descriptors_names_the_limit_and_leaks_nothing, .isolated = true,
          .workers = 1) {
    const unsigned held = test_count_descriptors();
    int result = -EMFILE;
    for (unsigned limit = 3; result == -EMFILE; limit++) {
        const uint64_t usual = test_set_limit(RLIMIT_NOFILE, limit);
        brood_capture capture = {0};
        result = brood_process_run(COMMAND("true"), NULL, &capture);
        brood_capture_release(&capture);
        test_set_limit(RLIMIT_NOFILE, usual);
        if (result < 0) CHECK_CONTAINS(brood_error_message(result), "RLIMIT_NOFILE");
        CHECK_EQ(test_count_descriptors(), held);
        expect_no_children();
    }
    CHECK_OK(result);
}

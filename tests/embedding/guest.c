// A good guest: what the library leaves as it found it in its host's process.
#include "runtimes.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int use_the_worker(void *unused) {
    (void)unused;
    int ends[2];
    char byte = 0;
    REQUIRE_OK(brood_pipe(ends));
    CHECK_EQ(brood_write(ends[1], &byte, 1), 1);
    CHECK_EQ(brood_read(ends[0], &byte, 1), 1);
    CHECK_OK(brood_close(ends[0]));
    CHECK_OK(brood_close(ends[1]));
    return brood_sleep(BROOD_US(1));
}

// Touches stacks, timers, the driver, the blocking pool, handles and errors.
static int use_everything(void *unused) {
    brood_task *task;
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    for (unsigned i = 0; i < brood_worker_count(); i++) SPAWN_ON(i, &group, use_the_worker, unused);
    SPAWN_WITH(&group, task_fail, AS_ARG(-EIO), .name = "x", .stack_size = 1 << 20,
               .handle = &task);
    brood_task_release(task);
    CHECK_OK(brood_to_thread(task_return, NULL));
    CHECK_EQ(brood_group_join(&group, 0), -EIO);
    return 0;
}

static void start_and_stop(int round) {
    if (round % 2) {
        CHECK_OK(brood_run(test_config(), use_everything, NULL));
        return;
    }
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    brood_runtime_destroy(runtime);
}

// A joined thread, or a ring's helper, can stay listed for a moment.
static void await_thread_count(unsigned most) {
    while (test_count_threads() > most) hog_for(BROOD_US(200));
}

static void *start_and_stop_often(void *rounds) {
    for (int round = 0; round < AS_INT(rounds); round++) start_and_stop(round);
    return NULL;
}

// The kernel may keep a ring's idle helper for as long as the caller of brood_run() lives, so the
// caller is a thread that ends.
PLAIN_TEST(hundred_starts_and_stops_leak_no_thread_descriptor_or_mapping, .isolated = true) {
    const unsigned threads = test_count_threads();
    // The allocator and the C library keep arenas and thread stacks for reuse.
    test_thread_join(test_thread_start(start_and_stop_often, AS_ARG(20)));
    const unsigned mappings = test_count_mappings();
    const size_t address_space = test_address_space();
    test_thread_join(test_thread_start(start_and_stop_often, AS_ARG(100)));
    await_thread_count(threads + TEST_SANITIZED);
    if (TEST_SANITIZED) return; // which maps memory for every thread that has been
    CHECK_LE(test_count_mappings(), mappings + 20);
    CHECK_LE(test_address_space(), address_space + (100 << 20));
}

struct ledger {
    atomic_long blocks, calls;
};

static void *allocate_counted(void *context, size_t size) {
    struct ledger *ledger = context;
    size_t *header = malloc(2 * sizeof *header + size);
    REQUIRE(header != NULL);
    ledger->calls++;
    ledger->blocks++;
    header[0] = size;
    return memset(header + 2, 0xa5, size);
}

static void release_counted(void *context, void *block, size_t size) {
    struct ledger *ledger = context;
    size_t *header = (size_t *)block - 2;
    CHECK_EQ(size, header[0]);
    ledger->blocks--;
    free(header);
}

THREAD_TEST(hosts_allocator_gets_every_block_back_with_its_size, .isolated = true) {
    struct ledger ledger = {0};
    brood_set_allocator(&(brood_allocator){
        .allocate = allocate_counted, .release = release_counted, .context = &ledger});
    for (int round = 0; round < 2; round++) start_and_stop(round);
    brood_queue_destroy(int_queue(BROOD_UNBOUNDED));
    brood_release(brood_allocate(10), 10);
    brood_release(NULL, 10);
    brood_errors_clear();
    CHECK_GE(ledger.calls, 10);
    CHECK_EQ(ledger.blocks, 0);

    brood_set_allocator(NULL);
    ledger.calls = 0;
    start_and_stop(0);
    CHECK_EQ(ledger.calls, 0);
}

static int log_and_fail(void *unused) {
    (void)unused;
    brood_log("a line");
    return -EIO;
}

// Returns what `run` writes to standard output and standard error.
static const char *output_of(void (*run)(void)) {
    static char text[256];
    const int output = memfd_create("output", 0);
    const int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    for (int i = 0; i < 2; i++) dup2(output, STDOUT_FILENO + i);
    run();
    CHECK_OK(fflush(NULL));
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    CHECK_GE(pread(output, memset(text, 0, sizeof text), sizeof text - 1, 0), 0);
    close(output);
    return text;
}

static void log_in_a_runtime_object(void) {
    brood_runtime *runtime = start_runtime(NULL);
    CHECK_OK(brood_runtime_submit(runtime, log_and_fail, NULL, NULL));
    brood_runtime_destroy(runtime);
}

static void log_under_run(void) {
    CHECK_EQ(brood_run(NULL, log_and_fail, NULL), -EIO);
}

static void count_line(void *counter, const char *line) {
    CHECK_STR(line, "a line");
    task_count(counter);
}

static void log_to_a_sink(void) {
    atomic_int lines = 0;
    const brood_config config = {.log = count_line, .log_context = &lines};
    CHECK_EQ(brood_run(&config, log_and_fail, NULL), -EIO);
    CHECK_EQ(lines, 1);
}

PLAIN_TEST(library_prints_only_under_run_without_a_sink) {
    CHECK_STR(output_of(log_in_a_runtime_object), "");
    CHECK_STR(output_of(log_to_a_sink), "");
    CHECK_CONTAINS(output_of(log_under_run), "a line\n");
}

static int expect_thread_name(void *prefix) {
    char name[16];
    CHECK_OK(prctl(PR_GET_NAME, name));
    CHECK_CONTAINS(name, prefix);
    return 0;
}

static int expect_worker_names(void *unused) {
    (void)unused;
    static char prefix[] = "brood";
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = gettid() == getpid(); i < brood_worker_count(); i++)
        SPAWN_ON(i, &group, expect_thread_name, prefix);
    return brood_group_join(&group, brood_to_thread(expect_thread_name, prefix));
}

THREAD_TEST(librarys_threads_have_names_and_the_hosts_keeps_its_own, .isolated = true) {
    static char name[] = "host";
    CHECK_OK(prctl(PR_SET_NAME, name));
    CHECK_OK(brood_run(test_config(), expect_worker_names, NULL));
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, expect_worker_names, NULL)));
    brood_runtime_destroy(runtime);
    expect_thread_name(name);
}

static atomic_int handled;

static void note_signal(int number) {
    (void)number;
    handled++;
}

THREAD_TEST(handlers_mask_and_signal_stack_are_as_the_host_left_them, .isolated = true) {
    struct sigaction before[NSIG] = {0};
    sigset_t mask;
    stack_t stacks[2];
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    (void)signal(SIGUSR1, note_signal);
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
    CHECK_OK(sigaltstack(NULL, &stacks[0]));

    for (int round = 0; round < 2; round++) start_and_stop(round);

    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction after = {0};
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
        CHECK_EQ(sigismember(&mask, number) == 1, number == SIGUSR2);
    }
    CHECK_OK(sigaltstack(NULL, &stacks[1]));
    CHECK(stacks[1].ss_flags == stacks[0].ss_flags && stacks[1].ss_sp == stacks[0].ss_sp);
}

THREAD_TEST(workers_leave_a_signal_to_the_host_that_waits_for_it, .isolated = true) {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL); // only now, so no worker inherited this
    CHECK_OK(kill(getpid(), SIGTERM));
    hog_for(BROOD_MS(2));
    CHECK_EQ(sigwaitinfo(&wanted, NULL), SIGTERM);
    brood_runtime_destroy(runtime);
}

static void *send_signals(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(kill(getpid(), SIGUSR1));
        hog_for(BROOD_US(300));
    }
    return unused;
}

TASK_TEST(hosts_handler_runs_and_cuts_no_wait_short, .isolated = true) {
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL));
    const pthread_t thread = test_thread_start(send_signals, NULL);
    const brood_time until = brood_after(BROOD_MS(10));
    CHECK_OK(brood_sleep_until(until));
    CHECK_GE(brood_now(), until);
    test_thread_join(thread);
    yield_until(&handled, 1);
}

static char *lazy_page;

static void open_lazy_page(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_addr != lazy_page) abort();
    note_signal(number);
    mprotect(lazy_page, 1, PROT_READ | PROT_WRITE); // NOLINT(bugprone-signal-handler)
}

static int touch_lazy_page(void *unused) {
    (void)unused;
    mprotect(lazy_page, 1, PROT_NONE);
    *(volatile char *)lazy_page = 1;
    return 0;
}

THREAD_TEST(hosts_fault_handler_still_gets_its_own_faults, .isolated = true) {
    lazy_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct sigaction action = {.sa_sigaction = open_lazy_page, .sa_flags = SA_SIGINFO};
    CHECK_OK(sigaction(SIGSEGV, &action, NULL));
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, touch_lazy_page, NULL)));
    CHECK_OK(brood_run(test_config(), touch_lazy_page, NULL));
    touch_lazy_page(NULL);
    brood_runtime_destroy(runtime);
    touch_lazy_page(NULL);
    CHECK_EQ(handled, 4);
}

static int status_of(pid_t child) {
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static void use_default_fault_action(void) {
    (void)signal(SIGSEGV, SIG_DFL);
}

static int fault_after_a_word(void *unused) {
    (void)fputs("about to fault\n", stderr);
    lazy_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return touch_lazy_page(unused);
}

TASK_TEST(fault_that_nobody_handles_still_kills, .aborts_with = "about to fault",
          .prepare = use_default_fault_action) {
    fault_after_a_word(NULL);
}

static int fork_and_exec(void *unused) {
    (void)unused;
    const pid_t child = fork();
    if (child == 0) {
        // No ring, epoll or event descriptor may get through.
        execlp("sh", "sh", "-c", "! ls -l /proc/$$/fd | grep anon_inode", (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    return status_of(child);
}

THREAD_TEST(forked_child_can_exec) {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    CHECK_OK(fork_and_exec(NULL));
    CHECK_OK(finish(submit(runtime, fork_and_exec, NULL)));
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    brood_runtime_destroy(runtime);
}

static int read_and_close(void *fd) {
    char byte = 0;
    CHECK_EQ(brood_read(AS_INT(fd), &byte, 1), 1);
    CHECK_OK(brood_close(AS_INT(fd)));
    return byte;
}

static int close_inherited_and_use_everything(void *fd) {
    const int result = brood_close(AS_INT(fd));
    return result < 0 ? result : use_everything(NULL);
}

THREAD_TEST(forked_child_can_start_its_own_runtime_without_harming_the_parent) {
    if (test_under_qemu_user()) SKIP("qemu cannot start a thread after a fork");
    if (TEST_SANITIZED) SKIP("sanitizers do not support threads after a fork with threads");
    int ends[2];
    REQUIRE_OK(pipe(ends));
    brood_runtime *runtime = start_runtime(test_config());
    brood_task *reader = submit(runtime, read_and_close, AS_ARG(ends[0]));
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        const int result =
            brood_run(test_config(), close_inherited_and_use_everything, AS_ARG(ends[0]));
        _exit(result == 0 && fstat(ends[0], &(struct stat){0}) < 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    CHECK_OK(status_of(child));
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(finish(reader), 'x');
    CHECK_OK(finish(submit(runtime, use_everything, NULL)));
    CHECK_OK(close(ends[1]));
    brood_runtime_destroy(runtime);
}

// What a runtime reports by itself: a dump on a signal, and stalls. Also how they are asked for.
#include "text.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_int released;

static void await_log(const char *text, unsigned count) {
    while (test_logged(text) < count) usleep(1000);
}

static brood_runtime *start(brood_config config, brood_fn fn) {
    brood_runtime *runtime = NULL;
    released = 0;
    REQUIRE_OK(brood_runtime_create(&runtime, &config));
    REQUIRE_OK(brood_runtime_submit(runtime, fn, NULL, &(brood_spawn_options){.name = "culprit"}));
    return runtime;
}

static void stop(brood_runtime *runtime) {
    released = 1;
    brood_runtime_destroy(runtime);
}

static FRAME int spin(void) {
    atomic_compare_exchange_strong(&released, &(int){0}, -1);
    while (released != 1) {
    }
    return 0;
}

static int spin_until_released(void *unused) {
    (void)unused;
    return NO_TAIL_CALL(spin());
}

static void await_spin(void) {
    while (released == 0) usleep(100);
}

THREAD_TEST(a_signal_logs_a_dump_while_a_worker_is_stuck, .config.dump_signal = SIGUSR1) {
    brood_runtime *const runtime = start(*test_config(), spin_until_released);
    await_spin();
    for (unsigned round = 1; round <= 2; round++) {
        kill(getpid(), SIGUSR1);
        await_log("at brood__task_entry", round);
        CHECK_EQ(test_logged("\"culprit\" spin_until_released() on worker"), round);
        CHECK_EQ(test_logged("at spin ("), round);
    }
    stop(runtime);
}

static void ignore(int signal) {
    (void)signal;
}

THREAD_TEST(every_runtime_answers_and_the_last_gives_the_signal_back, .workers = 1,
            .config.dump_signal = SIGUSR1, .isolated = true) {
    signal(SIGUSR1, ignore);
    brood_runtime *const first = start(*test_config(), task_wait_forever);
    brood_runtime *const second = start(*test_config(), task_wait_forever);
    kill(getpid(), SIGUSR1);
    await_log("task dump:", 2);
    stop(first);
    kill(getpid(), SIGUSR1);
    await_log("task dump:", 3);
    stop(second);
    CHECK(signal(SIGUSR1, SIG_DFL) == ignore);
}

THREAD_TEST(the_signal_works_where_the_host_has_blocked_it, .workers = 1,
            .config.dump_signal = SIGUSR2, .isolated = true) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    brood_runtime *const runtime = start(*test_config(), task_wait_forever);
    kill(getpid(), SIGUSR2);
    await_log("task dump:", 1);
    stop(runtime);
}

THREAD_TEST(a_stall_is_reported_once_with_a_backtrace_and_then_its_end,
            .config.stall_limit = BROOD_MS(8)) {
    brood_runtime *const runtime = start(*test_config(), spin_until_released);
    await_log("at spin_until_released (", 1);
    const unsigned reports = test_logged("stall: task");
    usleep(30000);
    CHECK_EQ(test_logged("stall: task"), reports);
    CHECK_GE(test_logged("\"culprit\" spin_until_released() has held worker"), 1);
    released = 1;
    await_log("stall over: worker", reports);
    stop(runtime);
}

static FRAME int sleep_bluntly(void *unused) {
    (void)unused;
    while (!released) usleep(20000);
    return 0;
}

THREAD_TEST(a_stall_in_the_kernel_names_the_system_call, .workers = 1,
            .config.stall_limit = BROOD_MS(5)) {
    if (test_under_qemu_user()) SKIP("the kernel knows only qemu's registers");
    brood_runtime *runtime = NULL;
    do { // a look can fall between two of its sleeps
        const unsigned seen = test_logged("at brood__task_entry");
        stop(runtime);
        runtime = start(*test_config(), sleep_bluntly);
        await_log("at brood__task_entry", seen + 1);
    } while (!test_logged("blocked in system call"));
    CHECK_GE(test_logged("at sleep_bluntly ("), 1);
    stop(runtime);
}

TASK_TEST(the_thread_of_brood_run_is_watched_too, .workers = 1, .config.stall_limit = BROOD_MS(5)) {
    await_log("\"main\" run_main() has held worker 0", 1);
}

// Only a pause of the whole limit between two calls may be reported, and a loaded machine has some.
TASK_TEST(waiting_and_computing_between_calls_are_no_stall, .workers = 2,
          .config.stall_limit = BROOD_MS(100)) {
    CHECK_OK(brood_sleep(BROOD_MS(150)));
    brood_time longest = 0;
    for (brood_time last = brood_now(), end = last + BROOD_MS(150); last < end;) {
        CHECK_OK(brood_yield());
        const brood_time now = brood_now();
        if (now - last > longest) longest = now - last;
        last = now;
    }
    if (longest < BROOD_MS(90)) CHECK_EQ(test_logged("stall"), 0);
}

THREAD_TEST(variables_turn_reports_on_in_an_unchanged_program, .workers = 1, .isolated = true) {
    static const char *const spellings[] = {"USR2", "SIGUSR2", "12"};
    setenv("BROOD_STALL_LIMIT", "5ms", 1);
    for (unsigned i = 0; i < TEST_LENGTH(spellings); i++) {
        setenv("BROOD_DUMP_SIGNAL", spellings[i], 1);
        const unsigned stalls = test_logged("stall: task");
        brood_runtime *const runtime = start(*test_config(), spin_until_released);
        await_log("stall: task", stalls + 1);
        kill(getpid(), SIGUSR2);
        await_log("task dump:", i + 1);
        stop(runtime);
    }
}

static void check_refused(const brood_config *config, const char *message) {
    brood_runtime *runtime = NULL;
    CHECK_EQ(brood_runtime_create(&runtime, config), -EINVAL);
    CHECK_CONTAINS(brood_error_message(-EINVAL), message);
}

PLAIN_TEST(a_bad_variable_is_named, .isolated = true) {
    static const char *const settings[][2] = {
        {"BROOD_STALL_LIMIT", "100"},  {"BROOD_STALL_LIMIT", "-1s"},
        {"BROOD_STALL_LIMIT", "ms"},   {"BROOD_STALL_LIMIT", "99999999999999s"},
        {"BROOD_DUMP_SIGNAL", "USR3"}, {"BROOD_DUMP_SIGNAL", "10x"},
        {"BROOD_DUMP_SIGNAL", "65"},   {"BROOD_MEASURE_DELAYS", "yes"},
    };
    for (size_t i = 0; i < TEST_LENGTH(settings); i++) {
        setenv(settings[i][0], settings[i][1], 1);
        check_refused(test_config(), settings[i][0]);
        unsetenv(settings[i][0]);
    }
}

PLAIN_TEST(a_bad_setting_is_refused) {
    check_refused(&(brood_config){.stall_limit = 100}, "at least 1 ms");
    check_refused(&(brood_config){.stall_limit = -1}, "at least 1 ms");
    check_refused(&(brood_config){.dump_signal = SIGKILL}, "signal 9");
    check_refused(&(brood_config){.dump_signal = SIGURG}, "SIGURG");
}

static int spawn_many(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 1000; i++) SPAWN(&group, task_return, NULL);
    return brood_group_join(&group, 0);
}

THREAD_TEST(a_trace_ends_at_its_limit, .config.trace_limit = 10000) {
    brood_config config = *test_config();
    config.trace_file = test_path("trace.json");
    CHECK_OK(brood_run(&config, spawn_many, NULL));
    struct stat status;
    REQUIRE_OK(stat(config.trace_file, &status));
    CHECK_GE(status.st_size, 10000);
    CHECK_LE(status.st_size, 11000);
    CHECK_EQ(test_logged("is incomplete: it reached its limit of 10000 bytes"), 1);
}

static void *send_signals(void *done) {
    for (; !*(atomic_bool *)done; usleep(200)) kill(getpid(), SIGUSR1);
    return NULL;
}

// The stall ends just before the runtime does.
static int work_and_then_stall(void *unused) {
    do {
        CHECK_OK(spawn_many(unused));
    } while (!released);
    hog_for(BROOD_MS(2));
    return 0;
}

THREAD_TEST(runtimes_start_and_stop_under_every_kind_of_report, .config.dump_signal = SIGUSR1,
            .config.stall_limit = BROOD_MS(1), .config.measure_delays = true,
            .config.trace_limit = 1 << 20, .isolated = true) {
    signal(SIGUSR1, ignore); // for between runtimes
    atomic_bool done = false;
    const pthread_t sender = test_thread_start(send_signals, &done);
    brood_config config = *test_config();
    config.trace_file = test_path("trace.json");
    for (int round = 0; round < TEST_ROUNDS(20); round++) {
        const unsigned dumps = test_logged("task dump:");
        brood_runtime *const runtime = start(config, work_and_then_stall);
        if (round % 2 == 0) await_log("task dump:", dumps + 1);
        released = 1;
        CHECK_OK(brood_runtime_shutdown(runtime, BROOD_FOREVER));
        brood_stats stats;
        CHECK_OK(brood_runtime_stats(runtime, BROOD_ALL_WORKERS, &stats));
        CHECK_EQ(stats.tasks_ended, stats.tasks_started);
        brood_runtime_destroy(runtime);
    }
    done = true;
    test_thread_join(sender);
    CHECK_EQ(test_logged("no task dump"), 0);
}

PLAIN_TEST(measuring_delays_starts_no_thread) {
    brood_runtime *const plain = start(*test_config(), task_wait_forever);
    const unsigned without = test_count_threads();
    brood_config config = *test_config();
    config.hosted = config.measure_delays = true;
    config.workers = 1;
    brood_runtime *const measured = start(config, task_wait_forever);
    CHECK_LE(test_count_threads(), without);
    stop(measured);
    stop(plain);
}

// One worker inside a host's loop. The host here is poll(2), and waits for as long as it is told
// it may, so a wake-up that the descriptor or the timeout misses shows as a hang.
#include "runtimes.h"
#include <fenv.h>
#include <poll.h>
#include <unistd.h>

#define HOSTED_TEST(name, ...) PLAIN_TEST(name, .workers = 1, .config.hosted = true, __VA_ARGS__)

static bool readable_within(const brood_runtime *runtime, brood_time timeout) {
    struct pollfd watch = {.fd = brood_runtime_descriptor(runtime), .events = POLLIN};
    const struct timespec limit = {timeout / BROOD_SEC(1), timeout % BROOD_SEC(1)};
    REQUIRE(watch.fd >= 0 && timeout >= 0);
    return ppoll(&watch, 1, timeout == BROOD_FOREVER ? NULL : &limit, NULL) > 0;
}

// Runs the loop until the task has ended, and returns its result.
static int host(brood_runtime *runtime, brood_task *task) {
    while (!brood_task_done(task)) {
        readable_within(runtime, brood_runtime_timeout(runtime));
        brood_runtime_step(runtime);
        CHECK(!brood_in_task());
    }
    return finish(task);
}

static void step_until_idle(brood_runtime *runtime) {
    do {
        brood_runtime_step(runtime);
    } while (brood_runtime_timeout(runtime) == 0 || readable_within(runtime, 0));
}

static int run_on_the_hosts_thread(void *counter) {
    CHECK_EQ(gettid(), getpid());
    CHECK_EQ(brood_worker_count(), 1);
    return task_count(counter);
}

HOSTED_TEST(tasks_run_only_during_a_step_on_the_hosts_thread, .isolated = true) {
    const unsigned threads = test_count_threads();
    brood_runtime *runtime = start_runtime(test_config());
    atomic_int ran = 0;
    brood_task *task = submit(runtime, run_on_the_hosts_thread, &ran);
    hog_for(BROOD_MS(2));
    CHECK_EQ(ran, 0);
    CHECK_EQ(test_count_threads(), threads);
    CHECK_OK(host(runtime, task));
    CHECK_EQ(ran, 1);
    brood_runtime_destroy(runtime);
}

HOSTED_TEST(submit_from_the_hosts_own_callback_makes_the_descriptor_readable) {
    brood_runtime *runtime = start_runtime(test_config());
    for (int round = 0; round < 3; round++) {
        step_until_idle(runtime);
        brood_task *task = submit(runtime, task_return, NULL);
        CHECK(readable_within(runtime, BROOD_SEC(20)));
        CHECK_OK(host(runtime, task));
    }
    brood_runtime_destroy(runtime);
}

static int sleep_for(void *milliseconds) {
    return brood_sleep(BROOD_MS(AS_INT(milliseconds)));
}

HOSTED_TEST(timeout_is_the_time_to_the_next_timer) {
    brood_runtime *runtime = start_runtime(test_config());
    step_until_idle(runtime);
    CHECK_EQ(brood_runtime_timeout(runtime), BROOD_FOREVER);
    brood_task *sleeper = submit(runtime, sleep_for, AS_ARG(1000000));
    step_until_idle(runtime);
    CHECK_LE(brood_runtime_timeout(runtime), BROOD_SEC(1000));
    const brood_time start = brood_now();
    CHECK_OK(host(runtime, submit(runtime, sleep_for, AS_ARG(5))));
    CHECK_GE(brood_now(), start + BROOD_MS(5));
    brood_task_cancel(sleeper);
    CHECK_EQ(host(runtime, sleeper), -ECANCELED);
    brood_runtime_destroy(runtime);
}

static int yield_until_cancelled(void *unused) {
    (void)unused;
    while (brood_yield() == 0) {
    }
    return 0;
}

HOSTED_TEST(step_returns_although_a_task_is_always_ready) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_task *task = submit(runtime, yield_until_cancelled, NULL);
    for (int i = 0; i < 5; i++) {
        brood_runtime_step(runtime);
        CHECK_EQ(brood_runtime_timeout(runtime), 0);
    }
    brood_task_cancel(task);
    CHECK_OK(host(runtime, task));
    brood_runtime_destroy(runtime);
}

enum { MESSAGES = TEST_ROUNDS(500) };

static void *put_messages(void *queue) {
    for (int i = 0; i < MESSAGES; i++) CHECK_OK(brood_queue_put(queue, &i));
    return NULL;
}

static int get_messages(void *queue) {
    for (int i = 0, item; i < MESSAGES; i++) CHECK_OK(brood_queue_get(queue, &item));
    return 0;
}

HOSTED_TEST(other_threads_wake_the_host) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_queue *queue = int_queue(1);
    const pthread_t thread = test_thread_start(put_messages, queue);
    CHECK_OK(host(runtime, submit(runtime, get_messages, queue)));
    test_thread_join(thread);
    brood_queue_destroy(queue);
    brood_runtime_destroy(runtime);
}

static int read_one_byte(void *fd) {
    char byte = 0;
    CHECK_EQ(brood_read(AS_INT(fd), &byte, 1), 1);
    CHECK_OK(brood_close(AS_INT(fd)));
    return byte;
}

HOSTED_TEST(finished_io_wakes_the_host) {
    brood_runtime *runtime = start_runtime(test_config());
    int ends[2];
    REQUIRE_OK(pipe(ends));
    brood_task *reader = submit(runtime, read_one_byte, AS_ARG(ends[0]));
    step_until_idle(runtime);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(host(runtime, reader), 'x');
    CHECK_OK(close(ends[1]));
    brood_runtime_destroy(runtime);
}

static int pause_briefly(void *result) {
    hog_for(BROOD_MS(2));
    return AS_INT(result);
}

static int call_on_the_pool(void *result) {
    return brood_to_thread(pause_briefly, result);
}

HOSTED_TEST(finished_blocking_call_wakes_the_host) {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_EQ(host(runtime, submit(runtime, call_on_the_pool, AS_ARG(3))), 3);
    brood_runtime_destroy(runtime);
}

static int round_upward_and_wait(void *unused) {
    CHECK_OK(fesetround(FE_UPWARD));
    return task_wait_forever(unused);
}

HOSTED_TEST(step_leaves_the_hosts_rounding_mode_and_errors_alone) {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(brood_runtime_submit(runtime, round_upward_and_wait, NULL, NULL));
    CHECK_OK(brood_runtime_submit(runtime, task_fail, AS_ARG(-EIO), NULL));
    CHECK_OK(fesetround(FE_DOWNWARD));
    brood_fail(-EBADF, "the host's");
    step_until_idle(runtime);
    CHECK_EQ(fegetround(), FE_DOWNWARD);
    CHECK_STR(brood_error_message(-EBADF), "the host's");
    CHECK_OK(fesetround(FE_TONEAREST));
    brood_runtime_destroy(runtime);
}

HOSTED_TEST(shutdown_drives_the_worker_itself) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_task *task = submit(runtime, sleep_for, AS_ARG(2));
    CHECK_OK(brood_runtime_shutdown(runtime, BROOD_FOREVER));
    CHECK_OK(finish(task));
    brood_runtime_destroy(runtime);

    runtime = start_runtime(test_config());
    task = submit(runtime, task_wait_forever, NULL);
    CHECK_EQ(brood_runtime_shutdown(runtime, BROOD_MS(1)), -ETIMEDOUT);
    CHECK_EQ(finish(task), -ECANCELED);
    brood_runtime_destroy(runtime);
}

HOSTED_TEST(one_thread_may_host_two_runtimes) {
    brood_runtime *first = start_runtime(test_config());
    brood_runtime *second = start_runtime(test_config());
    brood_event event = {0};
    brood_task *waiter = submit(first, task_wait_event, &event);
    step_until_idle(first);
    CHECK_OK(host(second, submit(second, task_set_event, &event)));
    CHECK(readable_within(first, BROOD_SEC(20)));
    CHECK_OK(host(first, waiter));
    brood_runtime_destroy(first);
    brood_runtime_destroy(second);
}

static void *step_elsewhere(void *runtime) {
    brood_runtime_step(runtime);
    return NULL;
}

HOSTED_TEST(step_on_another_thread_stops_the_process, .aborts_with = "brood_runtime_step") {
    test_thread_join(test_thread_start(step_elsewhere, start_runtime(test_config())));
}

static void *destroy_elsewhere(void *runtime) {
    brood_runtime_destroy(runtime);
    return NULL;
}

HOSTED_TEST(shutdown_on_another_thread_stops_the_process, .aborts_with = "thread that created") {
    test_thread_join(test_thread_start(destroy_elsewhere, start_runtime(test_config())));
}

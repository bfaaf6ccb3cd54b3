// The blocking pool.
#include "fixtures.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static int inspect_thread(void *unused) {
    (void)unused;
    char name[16] = "";
    sigset_t blocked;
    pthread_getname_np(pthread_self(), name, sizeof name);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK_STR(name, "brood-blocking");
    CHECK(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGCHLD));
    CHECK(!brood_in_task() && !brood_thread_cancelled());
    return 7;
}

TASK_TEST(result_and_message_come_back_from_a_named_thread) {
    CHECK_EQ(brood_to_thread(inspect_thread, NULL), 7);
    CHECK_EQ(brood_to_thread(task_fail, AS_ARG(-EIO)), -EIO);
    CHECK_CONTAINS(brood_error_message(-EIO), "failed with");
    CHECK_EQ(brood_to_thread_with(task_return, NULL, &(brood_thread_options){.lane = 9}), -EINVAL);
}

// Calls that block until the test lets them through.
struct gate {
    sem_t open;
    atomic_int entered, left, discarded;
    brood_thread_options options;
};

static int pass_gate(void *arg) {
    struct gate *const gate = arg;
    gate->entered++;
    while (sem_wait(&gate->open) < 0) continue;
    gate->left++;
    return 1;
}

static void count_discard(void *gate) {
    ((struct gate *)gate)->discarded++;
}

static int send_to_gate(void *gate) {
    return brood_to_thread_with(pass_gate, gate, &((struct gate *)gate)->options);
}

static void crowd_gate(brood_group *group, struct gate *gate, int callers, int threads) {
    sem_init(&gate->open, 0, 0);
    brood_group_open(group, NULL);
    for (int index = 0; index < callers; index++) SPAWN_ON(index, group, send_to_gate, gate);
    yield_until(&gate->entered, threads);
    sleep_shielded(BROOD_MS(2));
}

TASK_TEST(pool_is_bounded_and_every_call_runs, .config.blocking_threads = 3) {
    struct gate gate = {0};
    brood_group group;
    crowd_gate(&group, &gate, 20, 3);
    CHECK_EQ(gate.entered, 3);
    for (int index = 0; index < 20; index++) sem_post(&gate.open);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(gate.left, 20);
}

TASK_TEST(cancel_drops_queued_calls_and_waits_for_started_ones, .workers = 1,
          .config.blocking_threads = 2) {
    struct gate gate = {0};
    brood_group group;
    crowd_gate(&group, &gate, 10, 2);
    brood_group_cancel(&group);
    sleep_shielded(BROOD_MS(2));
    CHECK_EQ(current_stats().tasks_ended, 8);
    for (int index = 0; index < 2; index++) sem_post(&gate.open);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK(gate.entered == 2 && gate.left == 2);
}

static int poll_for_cancel(void *unused) {
    (void)unused;
    while (!brood_thread_cancelled()) usleep(100);
    return -ECANCELED;
}

TASK_TEST(started_call_can_poll_for_cancellation) {
    CHECK_EQ(BRIEFLY(brood_to_thread(poll_for_cancel, NULL)), -ETIMEDOUT);
}

static int abandon_lookups(void *arg) {
    struct gate *const gate = arg;
    brood_group group;
    crowd_gate(&group, gate, 5, 2);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(gate->discarded, 3);
    CHECK_EQ(WITHIN(0, send_to_gate(gate)), -ETIMEDOUT);
    CHECK_EQ(gate->discarded, 4);

    // The stuck lookups hold up neither files nor other calls.
    const int fd = brood_open(test_path("file"), O_WRONLY | O_CREAT, 0600);
    CHECK_OK(brood_ftruncate(fd, 1));
    CHECK_EQ(brood_to_thread(task_return, AS_ARG(3)), 3);
    return brood_close(fd);
}

THREAD_TEST(abandoned_calls_outlive_their_runtime_and_are_discarded_once,
            .config.blocking_threads = 2) {
    struct gate gate = {.options = {.lane = BROOD_LANE_LOOKUP, .discard = count_discard}};
    CHECK_OK(brood_run(test_config(), abandon_lookups, &gate));
    for (int index = 0; index < 2; index++) sem_post(&gate.open);
    hog_until(&gate.discarded, 6);
    CHECK_EQ(gate.left, 2);
}

static int pause_briefly(void *unused) {
    (void)unused;
    hog_for(BROOD_US(5));
    return 0;
}

TASK_TEST(argument_is_discarded_exactly_when_the_call_is_cancelled) {
    struct gate gate = {.options.discard = count_discard};
    int cancelled = 0;
    for (int round = 0; round < TEST_ROUNDS(1000); round++) {
        const int result =
            WITHIN(round % 100 * 300, brood_to_thread_with(pause_briefly, &gate, &gate.options));
        REQUIRE(result == 0 || result == -ETIMEDOUT);
        cancelled += result < 0;
    }
    yield_until(&gate.discarded, cancelled);
    sleep_shielded(BROOD_MS(1));
    CHECK_EQ(gate.discarded, cancelled);
}

TASK_TEST(pool_without_a_thread_gives_an_error, .workers = 1, .isolated = true) {
    if (test_under_qemu_user()) SKIP("qemu ignores RLIMIT_AS");
    if (TEST_SANITIZED) SKIP("sanitizers need address space");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20); // more than the C library has cached
    pthread_setattr_default_np(&attributes);
    const uint64_t limit = test_set_limit(RLIMIT_AS, test_address_space() + (4 << 20));
    const int result = brood_to_thread(task_return, NULL);
    test_set_limit(RLIMIT_AS, limit);
    CHECK(result == -EAGAIN || result == -ENOMEM);
    CHECK_CONTAINS(brood_error_message(result), "RLIMIT_");
    CHECK_EQ(brood_to_thread(task_return, AS_ARG(1)), 1);
}

// Rule 3: where a task runs, and what it keeps to itself.
#include "tasks.h"
#include <fenv.h>
#include <poll.h>
#include <unistd.h>

static int run_then_count(void *counter) {
    CHECK(brood_worker_index() != 0);
    return task_count(counter);
}

TASK_TEST(idle_worker_runs_a_task_while_its_spawner_computes, .min_workers = 2) {
    atomic_int ran = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    for (int round = 1; round <= 30; round++) {
        if (round % 3 == 0) hog_for(BROOD_MS(2)); // the others are asleep by now
        SPAWN(&group, run_then_count, &ran);
        hog_until(&ran, round);
    }
    CHECK_OK(brood_group_join(&group, 0));
}

static int hog_until_every_worker_does(void *arrived) {
    task_count(arrived);
    hog_until(arrived, (int)brood_worker_count());
    return 0;
}

TASK_TEST(as_many_computing_tasks_as_workers_all_run_at_once) {
    for (int round = 0; round < 10; round++) {
        atomic_int arrived = 0;
        brood_group group;
        brood_group_open(&group, NULL);
        for (unsigned i = 0; i < brood_worker_count(); i++)
            SPAWN(&group, hog_until_every_worker_does, &arrived);
        CHECK_OK(brood_group_join(&group, 0));
    }
}

struct hog {
    atomic_int started, released;
};

static int hog_until_released(void *arg) {
    struct hog *hog = arg;
    task_count(&hog->started);
    hog_until(&hog->released, 1);
    return 0;
}

TASK_TEST(unstarted_tasks_are_not_stranded_on_a_hogged_worker, .min_workers = 2) {
    struct hog hog = {0};
    atomic_int done = 0;
    brood_event release = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    // Residents here make the hogged worker look like the lighter one.
    for (int i = 0; i < 50; i++) SPAWN_ON(0, &group, task_wait_event, &release);
    SPAWN_ON(1, &group, hog_until_released, &hog);
    yield_until(&hog.started, 1);
    for (int i = 0; i < 200; i++) SPAWN(&group, task_count, &done);
    yield_until(&done, 200);
    hog.released = 1;
    brood_event_set(&release);
    CHECK_OK(brood_group_join(&group, 0));
}

static int stay_on_one_thread(void *unused) {
    (void)unused;
    const unsigned worker = brood_worker_index();
    const pid_t thread = gettid();
    CHECK_LE(worker, brood_worker_count() - 1);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(brood_sleep(i % 5 ? 0 : BROOD_US(50)));
        CHECK_EQ(brood_worker_index(), worker);
        CHECK_EQ(gettid(), thread);
    }
    return 0;
}

TASK_TEST(started_task_stays_on_its_worker) {
    CHECK_EQ(brood_worker_count(), test_config()->workers);
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 50; i++) SPAWN(&group, stay_on_one_thread, NULL);
    CHECK_OK(brood_group_join(&group, stay_on_one_thread(NULL)));
}

static _Thread_local int per_thread;

static int add_to_thread_local(void *unused) {
    (void)unused;
    per_thread++;
    return 0;
}

TASK_TEST(tasks_of_a_worker_share_its_thread_locals) {
    per_thread = 0;
    brood_group group;
    OPEN(&group, .same_worker = true);
    for (int i = 0; i < 3; i++) SPAWN(&group, add_to_thread_local, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(per_thread, 3);
}

static int keep_errno(void *value) {
    for (int i = 0; i < 10; i++) {
        errno = AS_INT(value);
        const int result = brood_sleep(i % 2 ? 0 : BROOD_US(100));
        const int after = errno;
        CHECK_OK(result);
        CHECK_EQ(after, AS_INT(value));
    }
    return 0;
}

TASK_TEST(each_task_keeps_its_errno) {
    brood_group group;
    OPEN(&group, .same_worker = true);
    for (int value = 1; value <= 4; value++) SPAWN(&group, keep_errno, AS_ARG(value));
    errno = EDOM;
    const int result = brood_group_join(&group, 0);
    CHECK_EQ(errno, EDOM);
    CHECK_OK(result);
}

// On x86-64 fegetround() reads the x87 unit's mode, and this division uses the other one.
static double one_third(void) {
    static volatile double one = 1;
    static volatile double three = 3;
    const volatile double third = one / three;
    return third;
}

static int keep_rounding_mode(void *mode) {
    CHECK_OK(fesetround(AS_INT(mode)));
    const double third = one_third();
    for (int i = 0; i < 10; i++) {
        CHECK_OK(brood_yield());
        CHECK_EQ(fegetround(), AS_INT(mode));
        CHECK(one_third() == third);
    }
    return 0;
}

TASK_TEST(each_task_keeps_its_rounding_mode) {
    const double nearest = one_third();
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, keep_rounding_mode, AS_ARG(FE_UPWARD));
    SPAWN(&group, keep_rounding_mode, AS_ARG(FE_DOWNWARD));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(fegetround(), FE_TONEAREST);
    CHECK(one_third() == nearest);
}

static int leave_rounding_changed(void *unused) {
    (void)unused;
    CHECK_EQ(fegetround(), FE_TONEAREST);
    return fesetround(FE_UPWARD);
}

TASK_TEST(rounding_mode_does_not_pass_on_with_a_stack) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 20; i++) SPAWN(&group, leave_rounding_changed, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(fegetround(), FE_TONEAREST);
}

static int tour_the_workers(void *unused) {
    (void)unused;
    static const char key;
    CHECK_OK(brood_local_set(&key, AS_ARG(9)));
    CHECK_OK(fesetround(FE_UPWARD));
    brood_fail(-EIO, "carried");
    for (unsigned hop = 0; hop < TEST_ROUNDS(200U); hop++) {
        const unsigned target = hop % brood_worker_count();
        CHECK_OK(brood_move(target));
        CHECK_EQ(brood_worker_index(), target);
        CHECK_EQ(gettid() == getpid(), target == 0);
        CHECK_STR(brood_task_name(), "tourist");
        CHECK_EQ(AS_INT(brood_local_get(&key)), 9);
        CHECK_EQ(fegetround(), FE_UPWARD);
        CHECK_STR(brood_error_message(-EIO), "carried");
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_SEC(100));
        CHECK_OK(brood_scope_exit(&scope, brood_yield()));
    }
    return 0;
}

TASK_TEST(task_that_moves_many_times_keeps_what_is_its_own) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 4; i++) SPAWN_WITH(&group, tour_the_workers, NULL, .name = "tourist");
    CHECK_OK(brood_group_join(&group, 0));
}

static int move_to_last_worker(void *unused) {
    (void)unused;
    return brood_move(brood_worker_count() - 1);
}

TASK_TEST(main_task_may_end_on_another_worker) {
    CHECK_OK(move_to_last_worker(NULL));
    CHECK_EQ(brood_worker_index(), brood_worker_count() - 1);
}

TASK_TEST(move_refuses_a_task_that_is_tied_to_its_worker, .min_workers = 2) {
    CHECK_EQ(brood_move(brood_worker_count()), -EINVAL);
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    CHECK_EQ(brood_scope_exit(&scope, brood_move(1)), -EBUSY);
    brood_group group;
    OPEN(&group, .same_worker = true, .policy = BROOD_COLLECT_ALL);
    CHECK_EQ(brood_move(1), -EBUSY);
    SPAWN(&group, move_to_last_worker, NULL);
    CHECK_EQ(brood_group_join(&group, 0), -EBUSY);
    CHECK_EQ(brood_worker_index(), 0);
}

static int move_until_cancelled(void *unused) {
    (void)unused;
    for (unsigned hop = 1;; hop++) {
        const unsigned before = brood_worker_index();
        const int result = brood_move(hop % brood_worker_count());
        if (result == 0) continue;
        CHECK_EQ(brood_worker_index(), before);
        return result;
    }
}

static int move_then_wait_forever(void *unused) {
    const int result = move_to_last_worker(unused);
    return result < 0 ? result : task_wait_forever(NULL);
}

TASK_TEST(cancellation_follows_a_task_that_moves, .min_workers = 2) {
    for (int round = 0; round < TEST_ROUNDS(100); round++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN(&group, move_until_cancelled, NULL);
        SPAWN(&group, move_then_wait_forever, NULL);
        CHECK_OK(brood_sleep(BROOD_US(round)));
        brood_group_cancel(&group);
        CHECK_OK(brood_group_join(&group, 0));
    }
}

struct census {
    atomic_int residents[8], total;
};

static int register_and_stay(void *arg) {
    struct census *census = arg;
    task_count(&census->residents[brood_worker_index()]);
    task_count(&census->total);
    return task_wait_forever(NULL);
}

TASK_TEST(least_loaded_placement_uses_every_worker) {
    struct census census = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    // A worker that the machine holds up is passed over for now, so there is no exact share.
    int spawned = 0;
    for (unsigned worker = 0; worker < brood_worker_count(); worker++) {
        while (census.residents[worker] < 10 && CHECK_LE(spawned, 2000)) {
            SPAWN_WITH(&group, register_and_stay, &census, .worker = BROOD_LEAST_LOADED);
            yield_until(&census.total, ++spawned);
        }
    }
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(pool_that_starts_by_waiting_is_spread_over_the_workers, .workers = 2) {
    struct census census = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    // Again until the machine lets both workers run: one that is held up loses its share.
    for (int spawned = 0;
         (census.residents[0] < 4 || census.residents[1] < 4) && CHECK_LE(spawned, 2000);) {
        for (int i = 0; i < 8; i++) SPAWN(&group, register_and_stay, &census);
        yield_until(&census.total, spawned += 8);
    }
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(counters_count_tasks_and_steals) {
    const brood_runtime *runtime = brood_runtime_current();
    const unsigned workers = brood_worker_count();
    atomic_int arrived = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 1; i < workers; i++) SPAWN(&group, hog_until_every_worker_does, &arrived);
    CHECK_OK(brood_group_join(&group, hog_until_every_worker_does(&arrived)));

    brood_stats stats;
    for (unsigned i = 0; i < workers; i++) {
        CHECK_OK(brood_runtime_stats(runtime, i, &stats));
        CHECK_EQ(stats.tasks_started, 1);
    }
    CHECK_OK(brood_runtime_stats(runtime, BROOD_ALL_WORKERS, &stats));
    CHECK_EQ(stats.tasks_started, workers);
    CHECK_EQ(stats.tasks_ended, workers - 1);
    CHECK_GE(stats.steals + stats.placements, workers - 1);
    CHECK_EQ(brood_runtime_stats(runtime, workers, &stats), -EINVAL);
}

static void *submit_from_outside(void *runtime) {
    CHECK_OK(brood_runtime_submit(runtime, task_return, NULL, NULL));
    return NULL;
}

// It outlasts the step and reads the clock, so that no further turn collects the new task.
static int outlast_a_submit(void *runtime) {
    test_thread_join(test_thread_start(submit_from_outside, runtime));
    for (const brood_time until = brood_after(BROOD_MS(2)); brood_now() < until;) {
    }
    return 0;
}

PLAIN_TEST(task_sent_during_a_hosted_step_leaves_the_descriptor_readable, .workers = 1,
           .config.hosted = true) {
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, test_config()));
    CHECK_OK(brood_runtime_submit(runtime, outlast_a_submit, runtime, NULL));
    brood_runtime_step(runtime);
    CHECK_EQ(poll(&(struct pollfd){brood_runtime_descriptor(runtime), POLLIN, 0}, 1, 10000), 1);
    brood_runtime_destroy(runtime);
}

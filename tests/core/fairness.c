// Rule 4: nothing starves, and an idle worker sleeps. A failure here shows as a hang.
#include "tasks.h"
#include <sys/resource.h>

// Ways to keep a worker busy for ever. Each ends only by cancellation.

static int yield_for_ever(void *unused) {
    (void)unused;
    while (brood_yield() == 0) {
    }
    return 0;
}

static int put_and_get_for_ever(void *unused) {
    (void)unused;
    brood_queue *queue = int_queue(1);
    int item = 0;
    while (brood_queue_put(queue, &item) == 0 && brood_queue_get(queue, &item) == 0) {
    }
    brood_queue_destroy(queue);
    return 0;
}

static int lock_and_unlock_for_ever(void *unused) {
    (void)unused;
    brood_mutex mutex = {0};
    while (brood_mutex_lock(&mutex) == 0) brood_mutex_unlock(&mutex);
    return 0;
}

static int pass_a_set_event_for_ever(void *unused) {
    (void)unused;
    brood_event event = {0};
    brood_event_set(&event);
    while (brood_event_wait(&event) == 0) {
    }
    return 0;
}

static int fork_and_join_for_ever(bool same_worker) {
    while (brood_check() == 0) {
        brood_group group;
        OPEN(&group, .same_worker = same_worker);
        SPAWN(&group, task_return, NULL);
        if (brood_group_join(&group, 0) < 0) break;
    }
    return 0;
}

static int spawn_successors_for_ever(void *group) {
    return brood_check() == 0 ? brood_spawn(group, spawn_successors_for_ever, group) : 0;
}

static int fork_stealable_for_ever(void *unused) {
    (void)unused;
    return fork_and_join_for_ever(false);
}

static int fork_at_home_for_ever(void *unused) {
    (void)unused;
    return fork_and_join_for_ever(true);
}

static int pass_permit(brood_semaphore *from, brood_semaphore *to) {
    while (brood_semaphore_acquire(from) == 0) brood_semaphore_release(to);
    return 0;
}

static int return_the_permit(void *arg) {
    brood_semaphore *pair = arg;
    return pass_permit(&pair[1], &pair[0]);
}

static int wake_each_other_for_ever(void *unused) {
    (void)unused;
    brood_semaphore pair[2] = {0};
    brood_semaphore_release(&pair[0]);
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, return_the_permit, pair);
    return brood_group_join(&group, pass_permit(&pair[0], &pair[1]));
}

static const brood_fn busy_loops[] = {
    yield_for_ever,
    put_and_get_for_ever,
    lock_and_unlock_for_ever,
    pass_a_set_event_for_ever,
    fork_at_home_for_ever,
    fork_stealable_for_ever,
    spawn_successors_for_ever,
    wake_each_other_for_ever,
};

static void beside_each_busy_loop(void (*must_finish)(brood_group *group)) {
    for (size_t i = 0; i < TEST_LENGTH(busy_loops); i++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN_ON(0, &group, busy_loops[i], &group);
        CHECK_OK(brood_yield());
        must_finish(&group);
        brood_group_cancel(&group);
        CHECK_OK(brood_group_join(&group, 0));
    }
}

static void yield_a_while(brood_group *group) {
    (void)group;
    for (int i = 0; i < 10; i++) CHECK_OK(brood_yield());
}

TASK_TEST(ready_task_does_not_starve) {
    beside_each_busy_loop(yield_a_while);
}

static void sleep_a_while(brood_group *group) {
    (void)group;
    CHECK_OK(brood_sleep(BROOD_MS(1)));
}

TASK_TEST(due_timer_does_not_starve) {
    beside_each_busy_loop(sleep_a_while);
}

static void wait_for_new_tasks(brood_group *group) {
    brood_event events[3] = {0};
    SPAWN(group, task_set_event, &events[0]);
    SPAWN_ON(0, group, task_set_event, &events[1]);
    SPAWN_ON(1, group, task_set_event, &events[2]);
    for (size_t i = 0; i < TEST_LENGTH(events); i++) CHECK_OK(brood_event_wait(&events[i]));
}

TASK_TEST(unstarted_task_does_not_starve) {
    beside_each_busy_loop(wait_for_new_tasks);
}

static void *set_event_later(void *event) {
    hog_for(BROOD_MS(1));
    brood_event_set(event);
    return NULL;
}

static void wait_for_a_thread(brood_group *group) {
    (void)group;
    brood_event event = {0};
    const pthread_t thread = test_thread_start(set_event_later, &event);
    CHECK_OK(brood_event_wait(&event));
    test_thread_join(thread);
}

TASK_TEST(task_woken_by_another_thread_does_not_starve) {
    beside_each_busy_loop(wait_for_a_thread);
}

TASK_TEST(old_unstarted_task_is_not_buried_by_newer_ones, .workers = 1) {
    brood_event event = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_set_event, &event);
    SPAWN(&group, spawn_successors_for_ever, &group);
    CHECK_OK(brood_event_wait(&event));
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

static int compute_briefly(void *unused) {
    (void)unused;
    const brood_time until = brood_after(BROOD_US(110));
    while (brood_now() < until) {
    }
    return 0;
}

static int compute_between_yields(void *turns) {
    do {
        compute_briefly(NULL);
        task_count(turns);
    } while (brood_yield() == 0);
    return 0;
}

TASK_TEST(unstarted_tasks_get_their_share_beside_a_task_that_uses_whole_turns, .workers = 1) {
    atomic_int turns = 0;
    brood_group outer;
    brood_group batch;
    brood_group_open(&outer, NULL);
    SPAWN(&outer, compute_between_yields, &turns);
    while (turns < 20) CHECK_OK(brood_sleep(BROOD_MS(1)));
    const int before = turns;
    brood_group_open(&batch, NULL);
    for (int i = 0; i < 100; i++) SPAWN(&batch, compute_briefly, NULL);
    CHECK_OK(brood_group_join(&batch, 0));
    CHECK_LE(turns - before, 3 * 100);
    brood_group_cancel(&outer);
    CHECK_OK(brood_group_join(&outer, 0));
}

static int hog_until_all_have_run(void *ran) {
    task_count(ran);
    hog_until(ran, 21);
    return 0;
}

TASK_TEST(task_left_to_a_hogged_worker_is_run_by_one_that_is_never_idle, .workers = 2) {
    atomic_int ran = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, hog_until_all_have_run, &ran); // it never waits, so it looks like no load
    yield_until(&ran, 1);
    for (int i = 0; i < 20; i++) SPAWN_WITH(&group, task_count, &ran, .worker = BROOD_LEAST_LOADED);
    while (ran < 21) CHECK_OK(brood_yield());
    CHECK_OK(brood_group_join(&group, 0));
}

static int spawn_twenty_and_hog(void *ran) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 20; i++) SPAWN(&group, task_count, ran);
    return brood_group_join(&group, hog_until_all_have_run(ran));
}

TASK_TEST(task_spawned_by_a_hog_is_run_by_a_worker_that_is_never_idle, .workers = 2) {
    atomic_int ran = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, spawn_twenty_and_hog, &ran);
    while (ran < 21) CHECK_OK(brood_yield());
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(every_busy_loop_notices_a_deadline) {
    for (size_t i = 0; i < TEST_LENGTH(busy_loops); i++) {
        brood_group group;
        brood_group_open(&group, NULL);
        brood_group_set_deadline(&group, brood_after(BROOD_MS(1)));
        SPAWN_ON(1, &group, busy_loops[i], &group);
        CHECK_EQ(brood_group_join(&group, 0), -ETIMEDOUT);
    }
}

static unsigned threads_before_run;

static void count_threads_before_run(void) {
    threads_before_run = test_count_threads();
}

TASK_TEST(all_workers_exist_before_the_main_task_starts, .prepare = count_threads_before_run,
          .isolated = true) {
    CHECK_GE(test_count_threads(), threads_before_run + brood_worker_count() - 1);
}

static brood_time cpu_time_used(void) {
    struct rusage usage;
    REQUIRE_OK(getrusage(RUSAGE_SELF, &usage));
    return BROOD_SEC(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           BROOD_US(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static uint64_t sleeps_so_far(void) {
    brood_stats stats;
    CHECK_OK(brood_runtime_stats(brood_runtime_current(), BROOD_ALL_WORKERS, &stats));
    return stats.sleeps;
}

TASK_TEST(idle_workers_neither_spin_nor_tick, .workers = 8) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 20; i++) SPAWN(&group, task_wait_forever, NULL);
    CHECK_OK(brood_sleep(BROOD_MS(50)));
    const brood_time cpu_before = cpu_time_used();
    const uint64_t sleeps_before = sleeps_so_far();
    CHECK_OK(brood_sleep(BROOD_MS(200)));
    CHECK_LE(cpu_time_used() - cpu_before, BROOD_MS(50));
    CHECK_LE(sleeps_so_far() - sleeps_before, 40);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(yield_at_the_end_of_a_turn_still_lets_a_new_task_start, .workers = 1) {
    for (int round = 0; round < 100;
         round++) { // one of these yields is the one that reads the clock
        atomic_int ran = 0;
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN(&group, task_count, &ran);
        for (const brood_time until = brood_after(BROOD_US(100)); brood_now() < until;) continue;
        CHECK_OK(brood_yield());
        CHECK_EQ(ran, 1);
        CHECK_OK(brood_group_join(&group, 0));
    }
}

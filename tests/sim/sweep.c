// brood_sweep().
#include "simulated.h"

// Where each round of three_calls() stopped.
struct trail {
    char stops[16];
    size_t rounds;
    char reached;
};

static int three_calls(void *arg) {
    struct trail *trail = arg;
    brood_mutex mutex = {0};
    int result = brood_sleep(BROOD_SEC(1)); // it waits, so both of its rounds end here
    if (result < 0) return result;
    trail->reached++;
    if ((result = brood_mutex_lock(&mutex)) < 0) return result; // once begun, it succeeds
    brood_mutex_unlock(&mutex);
    trail->reached++;
    if ((result = brood_sleep(BROOD_SEC(1))) == 0) trail->reached++;
    return result;
}

static int begin_round(void *trail) {
    ((struct trail *)trail)->reached = '0';
    return brood_yield();
}

static int end_round(void *arg, int result) {
    struct trail *trail = arg;
    CHECK_EQ(result, trail->reached == '3' ? 0 : -ECANCELED);
    trail->stops[trail->rounds++] = trail->reached;
    return brood_yield();
}

SEEDS_TEST(each_call_is_cancelled_before_it_begins_and_then_once_it_has, 20) {
    struct trail trail = {0};
    brood_sweep_options options = {.prepare = begin_round, .check = end_round};
    CHECK_EQ(brood_sweep(three_calls, &trail, &options), 3);
    CHECK_STR(trail.stops, "0012223");
    trail = (struct trail){0};
    options.most_calls = 2;
    CHECK_EQ(brood_sweep(three_calls, &trail, &options), 2);
    CHECK_STR(trail.stops, "0012");
}

PLAIN_TEST(outside_a_task_a_sweep_makes_its_own_simulation) {
    CHECK_EQ(brood_sweep(three_calls, &(struct trail){.rounds = 0}, NULL), 3);
    CHECK_EQ(brood_sweep(task_return, NULL, NULL), 0);
}

TASK_TEST(a_task_that_is_not_simulated_cannot_sweep, .workers = 1) {
    CHECK_EQ(brood_sweep(task_return, NULL, NULL), -EINVAL);
}

// Forgets to unlock if the sleep is cancelled.
static int sleep_locked(void *mutex) {
    int result = brood_mutex_lock(mutex);
    if (result == 0) result = brood_sleep(BROOD_MS(1));
    if (result == 0) brood_mutex_unlock(mutex);
    return result;
}

static int check_unlocked(void *mutex, int result) {
    (void)result;
    const bool was_free = brood_mutex_try_lock(mutex) == 0;
    brood_mutex_unlock(mutex);
    return was_free ? 0 : brood_fail(-EPROTO, "still locked");
}

SEEDS_TEST(a_clean_up_that_is_missing_is_found_and_its_call_is_named, 10) {
    brood_mutex mutex = {0};
    CHECK_EQ(brood_sweep(sleep_locked, &mutex, &(brood_sweep_options){.check = check_unlocked}),
             -EPROTO);
    CHECK_STR(brood_error_message(-EPROTO), "cancelled during blocking call 1: still locked");
}

static int mistake_cancel_for_failure(void *unused) {
    (void)unused;
    return brood_yield() < 0 ? -EIO : 0;
}

static int sweep_within(void *unused) {
    return brood_sweep(task_return, unused, NULL);
}

SEEDS_TEST(by_default_any_other_error_ends_the_sweep, 10) {
    CHECK_EQ(brood_sweep(mistake_cancel_for_failure, NULL, NULL), -EIO);
    CHECK_CONTAINS(brood_error_message(-EIO), "cancelled before blocking call 1");
    CHECK_EQ(brood_sweep(task_fail, AS_ARG(-EDOM), NULL), -EDOM);
    CHECK_CONTAINS(brood_error_message(-EDOM), "not cancelled");
    CHECK_EQ(brood_sweep(sweep_within, NULL, NULL), -EBUSY);
}

static int tick_until_cancelled(void *ticks) {
    int result = 0;
    while ((result = brood_sleep(BROOD_MS(300))) == 0) task_count(ticks);
    return result;
}

static int gather_two(void *unused) {
    (void)unused;
    brood_call calls[] = {{.fn = three_calls, .arg = &(struct trail){.rounds = 0}},
                          {.fn = three_calls, .arg = &(struct trail){.rounds = 0}}};
    return brood_gather(calls, 2, NULL);
}

SEEDS_TEST(calls_of_descendants_count_and_other_tasks_are_left_alone, 50) {
    atomic_int ticks = 0;
    const brood_time began = brood_now();
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, tick_until_cancelled, &ticks);
    CHECK_EQ(brood_sweep(gather_two, NULL, NULL), 6);
    CHECK_OK(brood_sleep(1));
    CHECK_EQ(ticks, (brood_now() - began) / BROOD_MS(300));
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

static int sweep_three_calls(void *trail) {
    return brood_sweep(three_calls, trail, NULL);
}

SEEDS_TEST(a_sweep_can_be_cancelled, 10) {
    CHECK_EQ(brood_wait_for(BROOD_MS(1500), sweep_three_calls, &(struct trail){.rounds = 0}),
             -ETIMEDOUT);
}

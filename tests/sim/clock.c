// The virtual clock.
#include "simulated.h"
#include <signal.h>

#define DAY BROOD_SEC(24 * 3600)

static int sleep_exactly(void *days) {
    const brood_time until = brood_after(AS_INT(days) * DAY + 7);
    CHECK_OK(brood_sleep_until(until));
    CHECK_EQ(brood_now(), until);
    return 0;
}

SEEDS_TEST(the_clock_jumps_exactly_to_each_timer, 100) {
    CHECK_EQ(brood_now(), BROOD_SEC(1000));
    brood_group group;
    brood_group_open(&group, NULL);
    for (int days = 0; days < 400; days += 57) SPAWN(&group, sleep_exactly, AS_ARG(days));
    CHECK_OK(brood_group_join(&group, 0));
    const brood_time began = brood_now();
    CHECK_EQ(brood_wait_for(DAY, task_wait_forever, NULL), -ETIMEDOUT);
    CHECK_EQ(brood_now() - began, DAY);
}

static int yield_often(void *done) {
    for (int i = 0; i < 100; i++) CHECK_OK(brood_yield());
    return task_count(done);
}

SEEDS_TEST(the_clock_stands_still_until_every_task_waits, 100) {
    atomic_int done = 0;
    const brood_time began = brood_now();
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 5; i++) SPAWN(&group, yield_often, &done);
    CHECK_OK(brood_sleep(1));
    CHECK_EQ(done, 5);
    CHECK_EQ(brood_now() - began, 1);
    CHECK_OK(brood_group_join(&group, 0));
}

static int sleep_then_count(void *counter) {
    CHECK_OK(brood_sleep(BROOD_MS(1)));
    return task_count(counter);
}

static int spin_until_cancelled(void *unused) {
    (void)unused;
    int result = 0;
    while (result == 0) result = brood_check();
    return result;
}

SEEDS_TEST(a_task_that_never_waits_does_not_stop_time, 3) {
    atomic_int woken = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, sleep_then_count, &woken);
    while (woken == 0) CHECK_OK(brood_yield());
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(brood_wait_for(BROOD_MS(1), spin_until_cancelled, NULL), -ETIMEDOUT);
}

static int wait_for_a_signal(void *watch) {
    return brood_signals_wait(watch);
}

SEEDS_TEST(waiting_for_a_signal_does_not_slow_the_clock, 10) {
    brood_signals *watch = NULL;
    REQUIRE_OK(brood_signals_open(&watch, &(int){SIGUSR1}, 1));
    CHECK_EQ(brood_wait_for(DAY, wait_for_a_signal, watch), -ETIMEDOUT);
    CHECK_OK(raise(SIGUSR1));
    CHECK_EQ(brood_wait_for(DAY, wait_for_a_signal, watch), SIGUSR1);
    brood_signals_close(watch);
}

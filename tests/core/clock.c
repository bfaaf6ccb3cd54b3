// The clock and sleeping.
#include "tasks.h"
#include <time.h>

PLAIN_TEST(clock_is_clock_monotonic) {
    struct timespec now;
    const brood_time before = brood_now();
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &now));
    CHECK_LE(before, BROOD_SEC(now.tv_sec) + now.tv_nsec);
    CHECK_GE(brood_now(), BROOD_SEC(now.tv_sec) + now.tv_nsec);
}

PLAIN_TEST(sums_of_time_saturate) {
    CHECK_EQ(brood_after(BROOD_FOREVER), BROOD_FOREVER);
    CHECK_EQ(brood_after(BROOD_FOREVER - 1), BROOD_FOREVER);
    const brood_time past = brood_after(INT64_MIN);
    CHECK_LE(past, brood_now());
    CHECK_EQ(BROOD_SEC(1.5), BROOD_MS(1500));
    CHECK_EQ(BROOD_MS(3000), BROOD_US(3000000));
}

static int sleep_and_measure(void *microseconds) {
    const brood_time duration = BROOD_US(AS_INT(microseconds));
    const brood_time start = brood_now();
    CHECK_OK(brood_sleep(duration));
    CHECK_GE(brood_now(), start + duration);
    CHECK_OK(brood_sleep_until(start + 2 * duration));
    CHECK_GE(brood_now(), start + 2 * duration);
    return 0;
}

TASK_TEST(sleep_never_ends_early) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int us = 1; us < 40000; us += us / 8 + 1) SPAWN(&group, sleep_and_measure, AS_ARG(us));
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(sleep_after_computing_counts_from_the_call) {
    hog_for(BROOD_MS(5));
    sleep_and_measure(AS_ARG(2000));
}

TASK_TEST(sleep_of_zero_or_less_only_yields) {
    atomic_int ran = 0;
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, task_count, &ran);
    while (!ran) CHECK_OK(brood_sleep(0));
    CHECK_OK(brood_sleep(INT64_MIN));
    CHECK_OK(brood_sleep_until(0));
    CHECK_OK(brood_sleep_until(INT64_MIN));
    CHECK_OK(brood_group_join(&group, 0));
}

static int sleep_for_power_of_two(void *exponent) {
    const brood_time duration = (brood_time)((UINT64_C(1) << AS_INT(exponent)) - 1);
    CHECK_EQ(brood_sleep(duration), -ECANCELED);
    return 0;
}

TASK_TEST(distant_timers_do_not_wrap_around) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int exponent = 37; exponent <= 63; exponent++)
        SPAWN(&group, sleep_for_power_of_two, AS_ARG(exponent));
    CHECK_OK(brood_sleep(BROOD_MS(10)));
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
}

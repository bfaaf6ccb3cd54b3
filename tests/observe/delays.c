// The histograms of brood_stats. A loaded machine adds delay, so only lower bounds are checked.
#include "tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEASURED .config.measure_delays = true
#define HOLD BROOD_MS(20)
enum { HOLD_BUCKET = 14 }; // from 8.2 ms

static brood_stats stats_of(unsigned worker) {
    brood_stats stats;
    REQUIRE_OK(brood_runtime_stats(brood_runtime_current(), worker, &stats));
    return stats;
}

static uint64_t count_from(brood_histogram histogram, unsigned first) {
    uint64_t count = 0;
    for (unsigned i = first; i < BROOD_HISTOGRAM_BUCKETS; i++) count += histogram.buckets[i];
    return count;
}

// Holds the caller's worker, while the group's one task is ready there.
static void check_delayed_by_a_hold(brood_group *group) {
    const brood_stats before = stats_of(0);
    hog_for(HOLD);
    CHECK_OK(brood_group_join(group, 0));
    const brood_stats after = stats_of(0);
    CHECK_GE(count_from(after.delays, HOLD_BUCKET), count_from(before.delays, HOLD_BUCKET) + 1);
    CHECK_GE(after.delays.total, before.delays.total + HOLD / 2);
}

TASK_TEST(a_new_task_is_delayed_from_its_spawn, .workers = 1, MEASURED) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_return, NULL);
    check_delayed_by_a_hold(&group);
}

TASK_TEST(a_woken_task_is_delayed_from_its_wake, .workers = 1, MEASURED) {
    brood_event event = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_wait_event, &event);
    settle();
    brood_event_set(&event);
    check_delayed_by_a_hold(&group);
}

static void *set_event(void *event) {
    brood_event_set(event);
    return NULL;
}

TASK_TEST(a_wake_from_another_thread_counts_from_its_sending, .workers = 1, MEASURED) {
    brood_event event = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_wait_event, &event);
    settle();
    test_thread_join(test_thread_start(set_event, &event));
    check_delayed_by_a_hold(&group);
}

static int nap_beside_a_hog(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_MS(5));
}

static int hog(void *unused) {
    (void)unused;
    hog_for(2 * HOLD);
    return 0;
}

TASK_TEST(a_sleeper_is_delayed_from_its_deadline, .workers = 1, MEASURED) {
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, nap_beside_a_hog, NULL);
    SPAWN(&group, hog, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_GE(count_from(stats_of(0).delays, HOLD_BUCKET), 1);
}

TASK_TEST(waiting_is_no_delay, .workers = 1, MEASURED) {
    brood_histogram before, after;
    brood_time began;
    do { // a turn that ends as the sleep begins is a second delay, and a real one
        before = stats_of(0).delays;
        began = brood_now();
        CHECK_OK(brood_sleep(HOLD));
        after = stats_of(0).delays;
    } while (count_from(after, 0) > count_from(before, 0) + 1);
    CHECK_LE(after.total - before.total, brood_now() - began - HOLD);
}

TASK_TEST(a_long_turn_is_counted_on_its_worker, .min_workers = 2, MEASURED) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, hog, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    while (count_from(stats_of(1).turns, HOLD_BUCKET) == 0) CHECK_OK(brood_sleep(BROOD_MS(1)));
    while (stats_of(1).turns.total < 2 * HOLD) CHECK_OK(brood_sleep(BROOD_MS(1)));
    CHECK_EQ(count_from(stats_of(1).delays, 0), 1);
}

TASK_TEST(each_start_is_counted_once_and_the_sum_fits_the_buckets, MEASURED) {
    enum { TASKS = 1000 };
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < TASKS; i++) SPAWN(&group, task_return, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    const brood_histogram delays = stats_of(BROOD_ALL_WORKERS).delays;
    CHECK_GE(count_from(delays, 0), TASKS + 1);
    CHECK_LE(count_from(delays, 0), TASKS + 2); // the main task's start, and perhaps its join
    brood_time least = 0;
    brood_time most = 0;
    for (unsigned i = 0; i < BROOD_HISTOGRAM_BUCKETS; i++) {
        least += i ? (brood_time)delays.buckets[i] * (BROOD_US(1) << (i - 1)) : 0;
        most += (brood_time)delays.buckets[i] * (BROOD_US(1) << i);
    }
    CHECK_GE(delays.total, least);
    if (!delays.buckets[BROOD_HISTOGRAM_BUCKETS - 1]) CHECK_LE(delays.total, most);
}

static int wander(void *unused) {
    (void)unused;
    int result = 0;
    for (unsigned i = 0; i < 100 && result == 0; i++) result = brood_move(i % brood_worker_count());
    return result;
}

TASK_TEST(a_task_that_moves_is_counted_where_it_arrives, .workers = 2, MEASURED) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, wander, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_GE(count_from(stats_of(1).delays, 0), 50);
}

TASK_TEST(unless_asked_for_there_are_only_counters, .workers = 2) {
    CHECK_OK(brood_sleep(BROOD_US(1)));
    const brood_stats stats = stats_of(BROOD_ALL_WORKERS);
    CHECK_EQ(count_from(stats.delays, 0) + count_from(stats.turns, 0), 0);

    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    CHECK_OK(brood_runtime_metrics(brood_runtime_current(), stream));
    CHECK_CONTAINS(text, "# TYPE brood_tasks_started_total counter\n"
                         "brood_tasks_started_total{worker=\"0\"} 1\n"
                         "brood_tasks_started_total{worker=\"1\"} 0\n");
    CHECK(!strstr(text, "histogram"));
    fclose(stream);
    free(text);
}

TASK_TEST(metrics_that_cannot_be_written_are_an_error, .workers = 1) {
    FILE *const stream = fopen("/dev/full", "we");
    REQUIRE(stream);
    CHECK_EQ(brood_runtime_metrics(brood_runtime_current(), stream), -ENOSPC);
    fclose(stream);
}

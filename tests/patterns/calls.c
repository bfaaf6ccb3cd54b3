// BROOD_WITHIN(), BROOD_SHIELDED(), brood_wait_for(), brood_gather() and brood_race().
#include "tasks.h"

#include <limits.h>

#define CALL(function, argument)                                                                   \
    { .fn = (function), .arg = (argument) }

static const brood_time HOUR = BROOD_SEC(3600);

TASK_TEST(wait_for_passes_results_through) {
    CHECK_EQ(brood_wait_for(HOUR, task_return, AS_ARG(7)), 7);
    CHECK_EQ(brood_wait_for(HOUR, task_fail, AS_ARG(-EIO)), -EIO);
}

TASK_TEST(wait_for_times_out_and_never_early) {
    const brood_time started = brood_now();
    CHECK_EQ(brood_wait_for(BROOD_MS(2), task_wait_forever, NULL), -ETIMEDOUT);
    CHECK_GE(brood_now() - started, BROOD_MS(2));
    CHECK_OK(brood_check());
}

TASK_TEST(wait_for_leaves_an_outer_cancel_as_it_is) {
    BROOD_AUTO_SCOPE(outer, BROOD_FOREVER);
    brood_scope_cancel(&outer);
    CHECK_EQ(brood_wait_for(0, task_wait_forever, NULL), -ECANCELED);
}

TASK_TEST(within_limits_one_call_and_evaluates_its_arguments_once) {
    int evaluations = 0;
    CHECK_EQ(BROOD_WITHIN(HOUR + evaluations++, task_return(AS_ARG(evaluations++))), 1);
    CHECK_EQ(evaluations, 2);
    CHECK_EQ(BROOD_WITHIN(BROOD_MS(1), BROOD_WITHIN(HOUR, brood_sleep(HOUR))), -ETIMEDOUT);
    CHECK_OK(brood_check());
}

TASK_TEST(shielded_call_takes_effect_in_a_cancelled_task) {
    const char *const path = test_write_file("temporary", "", 0);
    BROOD_AUTO_SCOPE(cancelled, 0);
    CHECK_EQ(BROOD_WITHIN(HOUR, brood_unlink(path)), -ECANCELED);
    BROOD_SHIELDED(HOUR, brood_unlink(path));
    CHECK_EQ(BROOD_SHIELDED(HOUR, brood_unlink(path)), -ENOENT);
    CHECK_EQ(BROOD_SHIELDED(BROOD_MS(1), brood_sleep(HOUR)), -ETIMEDOUT);
    CHECK_EQ(brood_check(), -ECANCELED);
}

TASK_TEST(gather_runs_calls_together_and_collects_each_result) {
    brood_event event = {0};
    brood_call calls[] = {CALL(task_wait_event, &event), CALL(task_return, AS_ARG(5)),
                          CALL(task_set_event, &event)};
    CHECK_OK(brood_gather(calls, TEST_LENGTH(calls), NULL));
    CHECK_EQ(calls[0].result, 0);
    CHECK_EQ(calls[1].result, 5);
    CHECK(calls[2].started);
    CHECK_OK(brood_gather(NULL, 0, NULL));
}

TASK_TEST(gather_cancels_the_rest_on_a_failure) {
    brood_call calls[] = {CALL(task_wait_forever, NULL), CALL(task_fail, AS_ARG(-EIO))};
    CHECK_EQ(brood_gather(calls, TEST_LENGTH(calls), NULL), -EIO);
    CHECK_EQ(calls[0].result, -ECANCELED);
    CHECK_EQ(count_errors(0), 1);
}

static int sleep_then_return(void *result) {
    const int slept = brood_sleep(BROOD_MS(2));
    return slept < 0 ? slept : AS_INT(result);
}

TASK_TEST(gather_can_collect_every_failure) {
    brood_call calls[] = {CALL(task_fail, AS_ARG(-EIO)), CALL(sleep_then_return, AS_ARG(3)),
                          CALL(task_fail, AS_ARG(-EIO))};
    CHECK_EQ(brood_gather(calls, 3, &(brood_gather_options){.collect_all = true}), -EIO);
    CHECK_EQ(calls[1].result, 3);
    CHECK_EQ(count_errors(-EIO), 2);
}

TASK_TEST(gather_under_a_limit_marks_what_never_started) {
    brood_call calls[] = {CALL(task_wait_forever, NULL), CALL(task_return, AS_ARG(1))};
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(2));
    const int result = brood_gather(calls, 2, &(brood_gather_options){.limit = 1});
    CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
    CHECK(!calls[1].started);
    CHECK_EQ(calls[1].result, -ECANCELED);
}

static int return_worker(void *unused) {
    (void)unused;
    hog_for(BROOD_US(200));
    return (int)brood_worker_index();
}

TASK_TEST(gather_can_keep_calls_on_one_worker, .min_workers = 2) {
    brood_call calls[16];
    for (size_t i = 0; i < TEST_LENGTH(calls); i++)
        calls[i] = (brood_call)CALL(return_worker, NULL);
    CHECK_OK(brood_gather(calls, TEST_LENGTH(calls), &(brood_gather_options){.same_worker = true}));
    for (size_t i = 0; i < TEST_LENGTH(calls); i++) CHECK_EQ(calls[i].result, brood_worker_index());
}

TASK_TEST(race_names_the_winner_and_cancels_the_rest) {
    brood_call calls[] = {CALL(task_wait_forever, NULL), CALL(task_fail, AS_ARG(-EIO)),
                          CALL(sleep_then_return, AS_ARG(9))};
    CHECK_EQ(brood_race(calls, TEST_LENGTH(calls), NULL), 2);
    CHECK_EQ(calls[0].result, -ECANCELED);
    CHECK_EQ(calls[2].result, 9);
}

TASK_TEST(race_without_a_winner_lists_every_failure) {
    brood_call calls[] = {CALL(task_fail, AS_ARG(-EIO)), CALL(task_fail, AS_ARG(-EPERM))};
    CHECK_EQ(brood_race(calls, 2, &(brood_race_options){.stagger = HOUR, .same_worker = true}),
             -EIO);
    CHECK_EQ(count_errors(-EIO), 1);
    CHECK_EQ(count_errors(-EPERM), 1);
}

static void add_result(void *total, const brood_call *call) {
    *(int *)total += call->result;
}

TASK_TEST(race_hands_every_other_success_to_discard) {
    for (int round = 0; round < TEST_ROUNDS(200); round++) {
        brood_call calls[] = {CALL(task_return, AS_ARG(1)), CALL(task_return, AS_ARG(10)),
                              CALL(task_wait_forever, NULL), CALL(task_return, AS_ARG(100))};
        int discarded = 0;
        const int winner = brood_race(
            calls, 4, &(brood_race_options){.discard = add_result, .context = &discarded});
        REQUIRE(winner >= 0);
        CHECK_EQ(discarded + calls[winner].result, 111);
    }
}

TASK_TEST(race_returns_its_winner_even_when_cancelled) {
    BROOD_AUTO_SCOPE(outer, 0);
    brood_call calls[] = {CALL(task_wait_forever, NULL), CALL(task_return, AS_ARG(4))};
    CHECK_EQ(brood_race(calls, 2, NULL), 1);
    CHECK_EQ(brood_race(calls, 1, NULL), -ECANCELED);
}

TASK_TEST(staggered_race_waits_between_starts) {
    brood_call calls[] = {CALL(task_wait_forever, NULL), CALL(task_wait_forever, NULL),
                          CALL(task_return, NULL)};
    const brood_time started = brood_now();
    CHECK_EQ(brood_race(calls, 3, &(brood_race_options){.stagger = BROOD_MS(3)}), 2);
    CHECK_GE(brood_now() - started, BROOD_MS(6));
}

TASK_TEST(staggered_race_starts_the_next_on_a_failure_and_none_after_a_win) {
    brood_call calls[] = {CALL(task_fail, AS_ARG(-EIO)), CALL(task_return, NULL),
                          CALL(task_return, NULL)};
    CHECK_EQ(brood_race(calls, 3, &(brood_race_options){.stagger = HOUR}), 1);
    CHECK(!calls[2].started);
}

TASK_TEST(race_refuses_impossible_counts, .workers = 1) {
    CHECK_EQ(brood_race(NULL, 0, NULL), -EINVAL);
    CHECK_EQ(brood_race(NULL, (size_t)INT_MAX + 1, NULL), -EINVAL);
}

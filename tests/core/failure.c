// Rules 11, 12 and 13: what a failure is, the four policies, and what a join reports.
#include "tasks.h"
#include <stdio.h>
#include <string.h>

static int fail_once_cancelled(void *code) {
    CHECK_EQ(task_wait_forever(NULL), -ECANCELED);
    return task_fail(code);
}

static int swallow_cancellation(void *unused) {
    CHECK_EQ(task_wait_forever(unused), -ECANCELED);
    return 0;
}

static int finish_undisturbed(void *counter) {
    CHECK_OK(brood_sleep(BROOD_MS(2)));
    return task_count(counter);
}

// Spawns a child on another worker, if there is one, and waits until it has ended.
static void run_child(brood_group *group, brood_fn fn, void *arg) {
    brood_task *task;
    brood_scope shield;
    SPAWN_WITH(group, fn, arg, .handle = &task,
               .worker = BROOD_ON_WORKER(brood_worker_count() - 1));
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&shield, brood_task_wait(task, NULL)));
    brood_task_release(task);
    brood_errors_clear();
}

TASK_TEST(bare_errno_is_a_failure_with_the_errnos_description) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_return, AS_ARG(-ENOENT));
    SPAWN(&group, task_return, AS_ARG(1));
    CHECK_EQ(brood_group_join(&group, 0), -ENOENT);
    REQUIRE(count_errors(0) == 1);
    CHECK_EQ(brood_errors()->code, -ENOENT);
    CHECK_CONTAINS(brood_errors()->message, strerror(ENOENT));
}

TASK_TEST(ecanceled_from_a_task_that_was_not_cancelled_is_a_failure) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, task_return, AS_ARG(-ECANCELED));
    CHECK_EQ(brood_group_join(&group, task_wait_forever(NULL)), -ECANCELED);
    CHECK_EQ(count_errors(-ECANCELED), 1);
}

TASK_TEST(ecanceled_from_an_opener_that_was_not_cancelled_is_a_failure) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, task_wait_forever, NULL);
    CHECK_EQ(brood_group_join(&group, -ECANCELED), -ECANCELED);
    CHECK_EQ(count_errors(-ECANCELED), 1);
}

TASK_TEST(groups_own_cancel_is_no_failure) {
    const int given[] = {-ECANCELED, 0, 5};
    const int returned[] = {0, 0, 5};
    for (size_t i = 0; i < TEST_LENGTH(given); i++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN_ON(1, &group, task_wait_forever, NULL);
        brood_group_cancel(&group);
        CHECK_EQ(brood_yield(), -ECANCELED);
        CHECK_EQ(brood_group_join(&group, given[i]), returned[i]);
        CHECK(brood_errors() == NULL);
    }
}

TASK_TEST(fail_fast_cancels_the_other_members_and_reports_the_first) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(0, &group, task_wait_forever, NULL);
    SPAWN_ON(1, &group, fail_once_cancelled, AS_ARG(-EBADF));
    SPAWN_ON(2, &group, task_fail, AS_ARG(-EIO));
    CHECK_EQ(brood_group_join(&group, fail_once_cancelled(AS_ARG(-EPIPE))), -EIO);
    REQUIRE(count_errors(0) == 3);
    CHECK_STR(brood_errors()->message, "failed with -5");
    CHECK_EQ(count_errors(-EBADF), 1);
    CHECK_EQ(count_errors(-EPIPE), 1);
    CHECK_OK(brood_check());
}

TASK_TEST(openers_failure_cancels_the_children) {
    const brood_policy policies[] = {BROOD_FAIL_FAST, BROOD_SUPERVISE};
    for (size_t i = 0; i < TEST_LENGTH(policies); i++) {
        brood_group group;
        OPEN(&group, .policy = policies[i]);
        SPAWN_ON(1, &group, task_wait_forever, NULL);
        CHECK_EQ(brood_group_join(&group, brood_fail(-EIO, "the opener")), -EIO);
        CHECK_EQ(count_errors(0), 1);
        CHECK_STR(brood_error_message(-EIO), "the opener");
    }
}

TASK_TEST(collect_all_cancels_nothing_and_lists_failures_in_order) {
    atomic_int finished = 0;
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    run_child(&group, task_fail, AS_ARG(-1));
    SPAWN_ON(0, &group, task_fail, AS_ARG(-2));
    settle();
    run_child(&group, task_fail, AS_ARG(-3));
    SPAWN(&group, finish_undisturbed, &finished);
    CHECK_OK(brood_check());
    CHECK_EQ(brood_group_join(&group, task_fail(AS_ARG(-4))), -1);
    CHECK_EQ(finished, 1);
    int expected = 0;
    for (const brood_error *error = brood_errors(); error; error = error->next)
        CHECK_EQ(error->code, --expected);
    CHECK_EQ(expected, -4);
}

static void count_failure(void *counter, const brood_error *errors) {
    CHECK_STR(errors->message, "failed with -5");
    CHECK_STR(brood_task_name(), "failing");
    task_count(counter);
}

TASK_TEST(supervised_failures_go_to_the_callback_alone) {
    atomic_int failures = 0;
    atomic_int finished = 0;
    brood_group group;
    OPEN(&group, .policy = BROOD_SUPERVISE, .on_failure = count_failure, .context = &failures);
    SPAWN(&group, finish_undisturbed, &finished);
    for (int i = 0; i < 20; i++) SPAWN_WITH(&group, task_fail, AS_ARG(-EIO), .name = "failing");
    CHECK_EQ(brood_group_join(&group, 6), 6);
    CHECK_EQ(failures, 20);
    CHECK_EQ(finished, 1);
    CHECK(brood_errors() == NULL);
    CHECK_EQ(test_logged(""), 0);
}

TASK_TEST(supervised_failures_are_logged_by_default) {
    brood_group group;
    OPEN(&group, .policy = BROOD_SUPERVISE);
    SPAWN_WITH(&group, fail_once_cancelled, AS_ARG(-EIO), .name = "flusher");
    SPAWN(&group, task_wait_forever, NULL);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(test_logged(""), 1);
    CHECK_EQ(test_logged("failed with -5"), 1);
    CHECK_EQ(test_logged("flusher"), 1);
}

TASK_TEST(first_success_cancels_the_rest_and_erases_their_failures) {
    brood_group group;
    OPEN(&group, .policy = BROOD_FIRST_SUCCESS);
    run_child(&group, task_fail, AS_ARG(-EIO));
    CHECK_OK(brood_check());
    SPAWN_ON(0, &group, fail_once_cancelled, AS_ARG(-EBADF));
    SPAWN_ON(1, &group, swallow_cancellation, NULL); // a second success
    SPAWN_ON(2, &group, task_return, AS_ARG(4));
    CHECK_OK(brood_group_join(&group, fail_once_cancelled(AS_ARG(-EPIPE))));
    CHECK(brood_errors() == NULL);
}

TASK_TEST(first_success_without_one_fails) {
    brood_group group;
    OPEN(&group, .policy = BROOD_FIRST_SUCCESS);
    run_child(&group, task_fail, AS_ARG(-EIO));
    SPAWN(&group, task_fail, AS_ARG(-EBADF));
    CHECK_EQ(brood_group_join(&group, 0), -EIO);
    CHECK_EQ(count_errors(0), 2);

    OPEN(&group, .policy = BROOD_FIRST_SUCCESS);
    CHECK_EQ(brood_group_join(&group, 0), -ECHILD);

    OPEN(&group, .policy = BROOD_FIRST_SUCCESS);
    SPAWN(&group, task_wait_forever, NULL);
    brood_group_cancel(&group);
    CHECK_EQ(brood_group_join(&group, 0), -ECANCELED);
}

static int fail_twice_in_a_group(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_fail, AS_ARG(-EIO));
    SPAWN_ON(1, &group, fail_once_cancelled, AS_ARG(-EBADF));
    return brood_group_join(&group, 0);
}

TASK_TEST(join_lists_the_failures_of_nested_groups) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, fail_twice_in_a_group, NULL);
    SPAWN_ON(2, &group, fail_twice_in_a_group, NULL);
    CHECK_LE(brood_group_join(&group, fail_twice_in_a_group(NULL)), -EIO);
    CHECK_EQ(count_errors(-EIO), 3);
    CHECK_EQ(count_errors(-EBADF), 3);
    CHECK_EQ(count_errors(0), 6);
}

TASK_TEST(half_a_batch_never_reports_success) {
    for (int policy = BROOD_FAIL_FAST; policy <= BROOD_SUPERVISE; policy++) {
        for (int in_opener = 0; in_opener <= 1; in_opener++) {
            brood_scope scope;
            brood_group group;
            brood_scope_enter(&scope, BROOD_US(200));
            OPEN(&group, .policy = (brood_policy)policy);
            SPAWN_ON(1, &group, in_opener ? task_return : swallow_cancellation, NULL);
            const int result = brood_group_join(&group, in_opener ? swallow_cancellation(NULL) : 0);
            CHECK_EQ(result, -ECANCELED);
            CHECK(brood_errors() == NULL);
            CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
        }
    }
}

static int swallow_in_nested_group(void *unused) {
    brood_group group;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    SPAWN_ON(2, &group, swallow_cancellation, unused);
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -ECANCELED);
    return 0;
}

TASK_TEST(call_cut_short_deep_inside_a_member_still_counts) {
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_MS(1));
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, swallow_in_nested_group, NULL);
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -ETIMEDOUT);
}

TASK_TEST(whole_batch_reports_success_even_in_a_cancelled_scope) {
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, 0);
    CHECK_EQ(brood_yield(), -ECANCELED); // before the open, so not a member's call
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, task_return, NULL);
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 8)), 8);
}

static int time_out_and_go_on(void *unused) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_US(100));
    CHECK_EQ(brood_scope_exit(&scope, task_wait_forever(unused)), -ETIMEDOUT);
    return 0;
}

TASK_TEST(members_own_timeout_is_not_an_outer_cancellation) {
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    run_child(&group, time_out_and_go_on, NULL);
    time_out_and_go_on(NULL);
    brood_scope_cancel(&scope);
    CHECK_OK(brood_scope_exit(&scope, brood_group_join(&group, 0)));
}

TASK_TEST(failure_outranks_an_outer_cancellation) {
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, 0);
    brood_group_open(&group, NULL);
    SPAWN(&group, task_wait_forever, NULL);
    SPAWN_ON(1, &group, fail_once_cancelled, AS_ARG(-EIO));
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -EIO);
}

TASK_TEST(join_without_failures_leaves_the_list_alone) {
    brood_fail(-EIO, "kept");
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_wait_forever, NULL);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_STR(brood_error_message(-EIO), "kept");
}

static int leave_a_handled_error_behind(void *result) {
    CHECK(brood_errors() == NULL);
    brood_fail(-EBADF, "handled");
    return AS_INT(result);
}

TASK_TEST(list_reaches_the_group_only_if_it_holds_the_code_returned) {
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    for (int i = 0; i < 3; i++) SPAWN(&group, leave_a_handled_error_behind, AS_ARG(0));
    SPAWN(&group, leave_a_handled_error_behind, AS_ARG(-EIO));
    CHECK_EQ(brood_group_join(&group, leave_a_handled_error_behind(AS_ARG(-EIO))), -EIO);
    CHECK_EQ(count_errors(-EIO), 2);
    CHECK_EQ(count_errors(-EBADF), 0);
}

TASK_TEST(long_lived_group_keeps_a_bounded_list_and_counts_the_rest) {
    enum { FAILURES = 5000 };
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    for (int i = 0; i < FAILURES; i++) SPAWN(&group, task_fail, AS_ARG(-EIO));
    CHECK_EQ(brood_group_join(&group, 0), -EIO);
    const unsigned kept = count_errors(0) - 1;
    CHECK_LE(kept, FAILURES / 4);
    const brood_error *last = brood_errors();
    REQUIRE(last != NULL);
    while (last->next) last = last->next;
    char rest[16];
    (void)snprintf(rest, sizeof rest, "%u ", FAILURES - kept);
    CHECK_CONTAINS(last->message, rest);
}

TASK_TEST(handling_an_inner_failure_leaves_the_outer_one_in_force) {
    brood_group outer;
    brood_group inner;
    OPEN(&outer, .same_worker = true);
    OPEN(&inner, .same_worker = true);
    SPAWN(&outer, task_fail, AS_ARG(-EIO));
    SPAWN(&inner, task_fail, AS_ARG(-EBADF));
    settle();
    CHECK_EQ(brood_group_join(&inner, brood_yield()), -EBADF);
    CHECK_OK(brood_errors_drop(-EBADF));
    CHECK_EQ(brood_group_join(&outer, task_wait_forever(NULL)), -EIO);
    CHECK_EQ(count_errors(0), 1);
}

static int clean_up_past_the_deadline(void *scope) {
    const int result = task_wait_forever(NULL);
    brood_scope_set_deadline(scope, brood_after(BROOD_MS(1)));
    sleep_shielded(BROOD_MS(3));
    return result;
}

TASK_TEST(outer_deadline_during_slow_cleanup_is_not_lost) {
    brood_scope outer;
    brood_group group;
    brood_scope_enter(&outer, BROOD_SEC(1000));
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, clean_up_past_the_deadline, &outer);
    brood_group_cancel(&group);
    CHECK_EQ(brood_scope_exit(&outer, brood_group_join(&group, 0)), -ETIMEDOUT);
    CHECK(brood_scope_expired(&outer));
}

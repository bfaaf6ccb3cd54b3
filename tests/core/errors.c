// Error lists and the log.
#include "tasks.h"
#include <string.h>

static void collect(int first, int second, int third) {
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL, .same_worker = true, .limit = 1);
    const int codes[] = {first, second, third};
    for (size_t i = 0; i < TEST_LENGTH(codes); i++) SPAWN(&group, task_fail, AS_ARG(codes[i]));
    CHECK_EQ(brood_group_join(&group, 0), first);
}

TASK_TEST(fail_replaces_the_list_with_one_error) {
    collect(-1, -2, -3);
    CHECK_EQ(brood_fail(-EIO, "item %d of %s", 3, "five"), -EIO);
    REQUIRE(count_errors(0) == 1);
    CHECK_EQ(brood_errors()->code, -EIO);
    CHECK_STR(brood_errors()->message, "item 3 of five");
    brood_errors_clear();
    CHECK(brood_errors() == NULL);
}

PLAIN_TEST(new_message_may_quote_the_one_it_replaces) {
    brood_fail(-EIO, "first");
    brood_fail(-EBADF, "after %s", brood_error_message(-EIO));
    brood_errors_wrap(-EBADF, "%s", brood_error_message(-EBADF));
    CHECK_STR(brood_error_message(-EBADF), "after first: after first");
}

PLAIN_TEST(long_message_is_kept_whole) {
    brood_fail(-EIO, "%5000s", "end");
    brood_errors_wrap(-EIO, "%3000s", "context");
    CHECK_EQ(strlen(brood_error_message(-EIO)), 8002);
}

PLAIN_TEST(message_of_a_timeout_blames_no_connection) {
    CHECK_STR(brood_error_message(-ETIMEDOUT), "Timed out");
}

PLAIN_TEST(message_of_an_unlisted_code_is_the_errnos_description) {
    brood_fail(-EIO, "listed");
    CHECK_STR(brood_error_message(-ENOENT), strerror(ENOENT));
    CHECK(brood_error_message(-100000) != NULL);
    CHECK(brood_error_message(INT32_MIN) != NULL);
}

TASK_TEST(wrap_puts_context_before_every_message) {
    collect(-1, -2, -3);
    CHECK_EQ(brood_errors_wrap(-2, "in %s", "job"), -2);
    CHECK_EQ(count_errors(0), 3);
    CHECK_STR(brood_error_message(-1), "in job: failed with -1");
    CHECK_STR(brood_error_message(-3), "in job: failed with -3");
}

PLAIN_TEST(wrap_replaces_a_list_that_lacks_the_code) {
    brood_fail(-EIO, "stale");
    CHECK_EQ(brood_errors_wrap(-ENOENT, "100%% of %s", "%s"), -ENOENT);
    CHECK_EQ(count_errors(0), 1);
    CHECK_STR(brood_error_message(-ENOENT), "100% of %s: No such file or directory");
}

PLAIN_TEST(wrap_passes_success_through) {
    brood_fail(-EIO, "kept");
    CHECK_EQ(brood_errors_wrap(0, "unused"), 0);
    CHECK_EQ(brood_errors_wrap(12, "unused"), 12);
    CHECK_STR(brood_error_message(-EIO), "kept");
}

TASK_TEST(drop_removes_one_code_and_returns_the_first_left) {
    collect(-1, -2, -1);
    CHECK_EQ(brood_errors_drop(-9), -1);
    CHECK_EQ(brood_errors_drop(-1), -2);
    CHECK_EQ(count_errors(0), 1);
    CHECK_OK(brood_errors_drop(-2));
    CHECK(brood_errors() == NULL);
    CHECK_OK(brood_errors_drop(-2));
}

static int keep_own_error(void *code) {
    task_fail(code);
    const brood_error *error = brood_errors();
    settle();
    CHECK(brood_errors() == error);
    CHECK_EQ(error->code, AS_INT(code));
    return 0;
}

TASK_TEST(each_task_has_its_own_list) {
    brood_group group;
    OPEN(&group, .same_worker = true);
    for (int code = 1; code <= 4; code++) SPAWN(&group, keep_own_error, AS_ARG(-code));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK(brood_errors() == NULL);
}

static void *fail_and_end_thread(void *unused) {
    CHECK(brood_errors() == NULL);
    brood_fail(-EBADF, "freed with its thread");
    return unused;
}

PLAIN_TEST(each_plain_thread_has_its_own_list) {
    brood_fail(-EIO, "mine");
    test_thread_join(test_thread_start(fail_and_end_thread, NULL));
    CHECK_EQ(count_errors(0), 1);
    CHECK_STR(brood_error_message(-EIO), "mine");
}

THREAD_TEST(run_hands_the_main_tasks_result_and_errors_to_its_caller) {
    CHECK_EQ(brood_run(test_config(), task_return, AS_ARG(9)), 9);
    CHECK_EQ(brood_run(test_config(), task_fail, AS_ARG(-EIO)), -EIO);
    CHECK_EQ(count_errors(0), 1);
    CHECK_STR(brood_error_message(-EIO), "failed with -5");
    CHECK_EQ(test_logged(""), 0);
}

TASK_TEST(log_sends_one_formatted_line_to_the_sink) {
    brood_log("%d bottles", 99);
    CHECK_EQ(test_logged("99 bottles"), 1);
    CHECK_EQ(test_logged("\n"), 0);
}

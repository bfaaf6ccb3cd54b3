// Spawn options, handles and task-local values.
#include "tasks.h"
#include <string.h>

static brood_task *spawn_handled(brood_group *group, brood_fn fn, void *arg) {
    brood_task *task = NULL;
    SPAWN_WITH(group, fn, arg, .handle = &task,
               .worker = BROOD_ON_WORKER(brood_worker_count() - 1));
    return task;
}

static int wait_and_release(brood_task *task) {
    int result = 1234;
    CHECK_OK(brood_task_wait(task, &result));
    CHECK(brood_task_done(task));
    brood_task_release(task);
    return result;
}

static int expect_name(void *name) {
    CHECK(brood_in_task());
    CHECK_STR(brood_task_name(), name);
    return 0;
}

TASK_TEST(name_is_copied_up_to_47_bytes) {
    char name[] = "0123456789012345678901234567890123456789012345678901234567890123";
    char kept[] = "01234567890123456789012345678901234567890123456";
    char none[] = "";
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN_WITH(&group, expect_name, kept, .name = name);
    memset(name, 'x', sizeof name - 1);
    settle();
    SPAWN(&group, expect_name, none);
    CHECK_OK(brood_spawn_with(&group, expect_name, none, NULL));
    CHECK_OK(brood_group_join(&group, 0));
}

static int use_stack(void *kibibytes) {
    volatile char *bytes = __builtin_alloca((size_t)AS_INT(kibibytes) << 10);
    for (int i = 0; i < AS_INT(kibibytes); i++) bytes[i << 10] = (char)i;
    CHECK_OK(brood_yield());
    for (int i = 0; i < AS_INT(kibibytes); i++) CHECK_EQ(bytes[i << 10], (char)i);
    return 0;
}

TASK_TEST(task_gets_the_stack_it_asked_for) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 3; i++) {
        SPAWN(&group, use_stack, AS_ARG(224));
        SPAWN_WITH(&group, task_return, NULL, .stack_size = 1);
        SPAWN_WITH(&group, use_stack, AS_ARG(1000), .stack_size = (1 << 20) + 1);
        SPAWN_WITH(&group, use_stack, AS_ARG(32), .stack_size = 64 << 10);
    }
    SPAWN_WITH(&group, use_stack, AS_ARG(32), .stack_size = 1 << 30);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(config_sets_the_default_stack_size, .config.stack_size = 2 << 20) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, use_stack, AS_ARG(2000));
    CHECK_OK(brood_group_join(&group, use_stack(AS_ARG(2000))));
}

TASK_TEST(impossible_options_are_refused) {
    atomic_int ran = 0;
    const brood_spawn_options refused[] = {{.stack_size = (1 << 30) + 1},
                                           {.stack_size = SIZE_MAX},
                                           {.worker = BROOD_ON_WORKER(brood_worker_count())}};
    brood_group group;
    OPEN(&group, .limit = 1);
    for (size_t i = 0; i < TEST_LENGTH(refused); i++)
        CHECK_EQ(brood_spawn_with(&group, task_count, &ran, &refused[i]), -EINVAL);
    SPAWN(&group, task_count, &ran);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(ran, 1);
}

static int expect_worker(void *index) {
    CHECK_EQ(brood_worker_index(), AS_INT(index));
    return 0;
}

TASK_TEST(task_runs_on_the_worker_it_was_given) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 200; i++)
        SPAWN_ON(i, &group, expect_worker, AS_ARG(i % brood_worker_count()));
    hog_for(BROOD_MS(2));
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(spawn_timeout_makes_the_task_fail) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, task_wait_forever, NULL, .timeout = BROOD_MS(1));
    SPAWN_WITH(&group, task_wait_forever, NULL, .timeout = BROOD_SEC(1000));
    CHECK_EQ(brood_group_join(&group, 0), -ETIMEDOUT);
    CHECK_EQ(count_errors(0), 1);
}

static int expect_deadline_after(void *earliest) {
    CHECK_GE(brood_deadline(), *(const brood_time *)earliest);
    CHECK(brood_deadline() != BROOD_FOREVER);
    return 0;
}

TASK_TEST(spawn_timeout_counts_from_the_start) {
    brood_time earliest;
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN_WITH(&group, expect_deadline_after, &earliest, .timeout = BROOD_SEC(10));
    hog_for(BROOD_MS(2));
    earliest = brood_after(BROOD_SEC(10));
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(handle_outlives_the_group) {
    brood_group group;
    brood_group_open(&group, NULL);
    brood_task *task = spawn_handled(&group, task_return, AS_ARG(21));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK(brood_task_done(task));
    brood_task_cancel(task);
    CHECK_OK(brood_task_wait(task, NULL));
    CHECK_EQ(wait_and_release(task), 21);
    brood_task_release(NULL);
}

TASK_TEST(released_or_abandoned_handle_leaves_the_task_running) {
    brood_event release = {0};
    brood_group group;
    brood_scope scope;
    brood_group_open(&group, NULL);
    brood_task *task = spawn_handled(&group, task_wait_event, &release);
    brood_task_release(spawn_handled(&group, task_wait_event, &release));
    brood_scope_enter(&scope, BROOD_MS(1));
    CHECK_EQ(brood_scope_exit(&scope, brood_task_wait(task, NULL)), -ETIMEDOUT);
    CHECK(!brood_task_done(task));
    brood_event_set(&release);
    CHECK_OK(brood_group_join(&group, wait_and_release(task)));
}

static int wait_with_descendants(void *unused) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 3; i++) SPAWN_ON(i, &group, task_wait_forever, unused);
    return brood_group_join(&group, 0);
}

TASK_TEST(cancel_through_a_handle_reaches_one_subtree_and_is_no_failure) {
    brood_event release = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    brood_task *sibling = spawn_handled(&group, task_wait_event, &release);
    for (int round = 0; round < TEST_ROUNDS(100); round++) {
        brood_task *task = spawn_handled(&group, wait_with_descendants, NULL);
        if (round % 2) CHECK_OK(brood_sleep(BROOD_US(round)));
        brood_task_cancel(task);
        CHECK_EQ(wait_and_release(task), -ECANCELED);
    }
    brood_event_set(&release);
    CHECK_OK(brood_group_join(&group, wait_and_release(sibling)));
    CHECK(brood_errors() == NULL);
}

static int expect_failure_of(void *task) {
    int result = 0;
    CHECK_OK(brood_task_wait(task, &result));
    CHECK_EQ(result, -EIO);
    CHECK_STR(brood_error_message(-EIO), "failed with -5");
    return 0;
}

static void *expect_failure_in_thread(void *task) {
    expect_failure_of(task);
    return NULL;
}

TASK_TEST(every_waiter_and_the_group_get_a_tasks_errors) {
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    brood_task *task = spawn_handled(&group, task_fail, AS_ARG(-EIO));
    const pthread_t thread = test_thread_start(expect_failure_in_thread, task);
    for (unsigned i = 0; i < 8; i++) SPAWN_ON(i, &group, expect_failure_of, task);
    CHECK_EQ(brood_group_join(&group, 0), -EIO);
    CHECK_STR(brood_error_message(-EIO), "failed with -5");
    test_thread_join(thread);
    brood_task_release(task);
}

static const char request_key, user_key;

static int expect_request(void *expected) {
    CHECK(brood_local_get(&request_key) == expected);
    CHECK_OK(brood_local_set(&request_key, AS_ARG(-1)));
    CHECK_EQ(AS_INT(brood_local_get(&request_key)), -1);
    return 0;
}

TASK_TEST(child_inherits_the_locals_as_they_were_at_its_spawn) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, expect_request, NULL);
    for (int request = 1; request <= 50; request++) {
        CHECK_OK(brood_local_set(&request_key, AS_ARG(request)));
        SPAWN(&group, expect_request, AS_ARG(request));
        SPAWN_ON(request, &group, expect_request, AS_ARG(request));
    }
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(AS_INT(brood_local_get(&request_key)), 50);
    CHECK(brood_local_get(&user_key) == NULL);
}

static int set_local_and_spawn_sibling(void *group) {
    CHECK_EQ(AS_INT(brood_local_get(&user_key)), 3);
    CHECK_OK(brood_local_set(&request_key, AS_ARG(4)));
    CHECK_EQ(AS_INT(brood_local_get(&user_key)), 3);
    return brood_spawn(group, expect_request, AS_ARG(4));
}

TASK_TEST(inherited_locals_outlive_the_task_that_set_them) {
    brood_group group;
    brood_group_open(&group, NULL);
    CHECK_OK(brood_local_set(&user_key, AS_ARG(3)));
    for (unsigned i = 0; i < 8; i++) SPAWN_ON(i, &group, set_local_and_spawn_sibling, &group);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(task_may_have_many_locals) {
    static char keys[200];
    for (size_t i = 0; i < sizeof keys; i++) CHECK_OK(brood_local_set(&keys[i], AS_ARG(i)));
    CHECK_OK(brood_local_set(&keys[7], NULL));
    for (size_t i = 0; i < sizeof keys; i++)
        CHECK_EQ(AS_INT(brood_local_get(&keys[i])), i == 7 ? 0 : i);
}

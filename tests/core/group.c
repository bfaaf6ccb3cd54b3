// Rules 1 and 2: every task belongs to a group, and runs exactly once.
#include "tasks.h"

static int count_after_slow_cleanup(void *counter) {
    const int result = brood_sleep(BROOD_FOREVER);
    sleep_shielded(BROOD_MS(2));
    task_count(counter);
    return result;
}

TASK_TEST(empty_group_returns_the_openers_result) {
    brood_group group;
    brood_group_open(&group, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    brood_group_open(&group, NULL);
    CHECK_EQ(brood_group_join(&group, 42), 42);
}

static int count_after_sleep(void *counter) {
    CHECK_OK(brood_sleep(BROOD_MS(1)));
    return task_count(counter);
}

TASK_TEST(join_waits_for_every_child) {
    atomic_int ended = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 50; i++) SPAWN(&group, i % 2 ? count_after_sleep : task_count, &ended);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(ended, 50);
}

TASK_TEST(cancelled_joiner_still_waits_for_every_child) {
    atomic_int ended = 0;
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_MS(1));
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 10; i++) SPAWN_ON(i, &group, count_after_slow_cleanup, &ended);
    const int result = brood_group_join(&group, 0);
    CHECK_EQ(ended, 10);
    CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
}

struct chain {
    brood_group group;
    atomic_int links;
};

static int spawn_next_link(void *arg) {
    struct chain *chain = arg;
    const int link = atomic_fetch_add(&chain->links, 1) + 1;
    if (link % 3 == 0) CHECK_OK(brood_yield());
    if (link == 200) return 0;
    if (link % 2) return brood_spawn(&chain->group, spawn_next_link, chain);
    SPAWN_ON(link / 2, &chain->group, spawn_next_link, chain);
    return 0;
}

TASK_TEST(child_may_spawn_into_its_group_during_the_join) {
    struct chain chain = {0};
    brood_group_open(&chain.group, NULL);
    SPAWN(&chain.group, spawn_next_link, &chain);
    CHECK_OK(brood_group_join(&chain.group, 0));
    CHECK_EQ(chain.links, 200);
}

static int expect_no_scope(void *unused) {
    (void)unused;
    CHECK_EQ(brood_deadline(), BROOD_FOREVER);
    CHECK_OK(brood_sleep(BROOD_US(100)));
    return 0;
}

TASK_TEST(children_ignore_the_scopes_around_the_spawn) {
    brood_group group;
    brood_scope around_spawn;
    brood_group_open(&group, NULL);
    brood_scope_enter(&around_spawn, 0);
    SPAWN(&group, expect_no_scope, NULL);
    SPAWN_ON(1, &group, expect_no_scope, NULL);
    CHECK_OK(brood_scope_exit(&around_spawn, 0));
    CHECK_OK(brood_group_join(&group, 0));
}

static int count_if_cancelled(void *counter) {
    if (brood_check() == -ECANCELED) task_count(counter);
    return 0;
}

TASK_TEST(children_inherit_the_scopes_around_the_open) {
    atomic_int cancelled = 0;
    brood_scope around_open;
    brood_scope shield;
    brood_group group;
    brood_scope_enter(&around_open, 0);
    brood_group_open(&group, NULL);
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    SPAWN(&group, count_if_cancelled, &cancelled);
    SPAWN_ON(1, &group, count_if_cancelled, &cancelled);
    CHECK_OK(brood_scope_exit(&shield, 0));
    CHECK_EQ(brood_scope_exit(&around_open, brood_group_join(&group, 0)), -ETIMEDOUT);
    CHECK_EQ(cancelled, 2);
}

TASK_TEST(task_cancelled_before_it_starts_runs_exactly_once) {
    static atomic_int runs[2000];
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < TEST_LENGTH(runs); i++) SPAWN(&group, task_count, &runs[i]);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    for (size_t i = 0; i < TEST_LENGTH(runs); i++) CHECK_EQ(atomic_exchange(&runs[i], 0), 1);
}

TASK_TEST(child_spawned_into_a_cancelled_group_starts_cancelled) {
    atomic_int cancelled = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    brood_group_cancel(&group);
    for (unsigned i = 0; i < 8; i++) {
        SPAWN(&group, count_if_cancelled, &cancelled);
        SPAWN_ON(i, &group, count_if_cancelled, &cancelled);
    }
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(cancelled, 16);
}

TASK_TEST(spawn_below_the_limit_never_switches) {
    atomic_int ran = 0;
    brood_group group;
    OPEN(&group, .same_worker = true);
    for (int i = 0; i < 5000; i++) SPAWN(&group, task_count, &ran);
    CHECK_EQ(ran, 0);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(ran, 5000);
}

struct limited {
    brood_group group;
    int limit;
    atomic_int running, ended;
};

static int run_within_limit(void *arg) {
    struct limited *limited = arg;
    CHECK_LE(atomic_fetch_add(&limited->running, 1) + 1, limited->limit);
    sleep_shielded(0);
    atomic_fetch_sub(&limited->running, 1);
    return task_count(&limited->ended);
}

TASK_TEST(opener_waits_at_the_limit) {
    struct limited limited = {.limit = 3};
    OPEN(&limited.group, .limit = 3);
    for (int spawned = 1; spawned <= 300; spawned++) {
        SPAWN(&limited.group, run_within_limit, &limited);
        CHECK_GE(limited.ended, spawned - 3);
    }
    CHECK_OK(brood_group_join(&limited.group, 0));
    CHECK_EQ(limited.ended, 300);
}

static int meet_three_others(void *arrived) {
    task_count(arrived);
    yield_until(arrived, 4);
    return 0;
}

TASK_TEST(as_many_children_as_the_limit_run_at_once) {
    atomic_int arrived = 0;
    brood_group group;
    OPEN(&group, .limit = 4);
    for (int i = 0; i < 4; i++) SPAWN(&group, meet_three_others, &arrived);
    CHECK_OK(brood_group_join(&group, 0));
}

TASK_TEST(cancelled_spawn_at_the_limit_starts_nothing) {
    atomic_int ran = 0;
    brood_event release = {0};
    brood_group group;
    brood_scope scope;
    OPEN(&group, .limit = 1);
    SPAWN(&group, task_wait_event, &release);
    brood_scope_enter(&scope, BROOD_MS(1));
    CHECK_EQ(brood_scope_exit(&scope, brood_spawn(&group, task_count, &ran)), -ETIMEDOUT);
    brood_event_set(&release);
    SPAWN(&group, task_count, &ran); // the cancelled spawn kept no place
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(ran, 1);
}

static int spawn_twenty_then_run(void *arg) {
    struct limited *limited = arg;
    for (unsigned i = 0; i < 10; i++) {
        SPAWN(&limited->group, run_within_limit, limited);
        SPAWN_ON(i, &limited->group, run_within_limit, limited);
    }
    return run_within_limit(limited);
}

TASK_TEST(descendant_never_waits_at_the_limit) {
    for (int limit = 1; limit <= 3; limit++) {
        struct limited limited = {.limit = limit};
        OPEN(&limited.group, .limit = (unsigned)limit);
        for (int i = 0; i < 10; i++) SPAWN(&limited.group, spawn_twenty_then_run, &limited);
        CHECK_OK(brood_group_join(&limited.group, 0));
        CHECK_EQ(limited.ended, 210);
    }
}

static int spawn_twenty_then_fail(void *limited) {
    spawn_twenty_then_run(limited);
    return -EIO;
}

TASK_TEST(held_children_run_after_the_group_is_cancelled) {
    struct limited limited = {.limit = 1};
    OPEN(&limited.group, .limit = 1);
    SPAWN(&limited.group, spawn_twenty_then_fail, &limited);
    CHECK_EQ(brood_group_join(&limited.group, 0), -EIO);
    CHECK_EQ(limited.ended, 21);
}

struct shared {
    brood_group group;
    unsigned worker;
    int plain_counter;
};

static int add_without_a_lock(void *arg) {
    struct shared *shared = arg;
    CHECK_EQ(brood_worker_index(), shared->worker);
    shared->plain_counter++;
    return brood_yield();
}

static int open_same_worker_group(void *unused) {
    (void)unused;
    struct shared shared = {.worker = brood_worker_index()};
    OPEN(&shared.group, .same_worker = true);
    for (int i = 0; i < 100; i++) SPAWN(&shared.group, add_without_a_lock, &shared);
    hog_for(BROOD_MS(2)); // idle workers would steal now, if they could
    CHECK_OK(brood_group_join(&shared.group, 0));
    CHECK_EQ(shared.plain_counter, 100);
    return 0;
}

TASK_TEST(same_worker_children_share_state_without_locks) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, open_same_worker_group, NULL);
    CHECK_OK(brood_group_join(&group, 0));
}

static int spawn_into_shared(void *arg) {
    struct shared *shared = arg;
    return brood_spawn(&shared->group, add_without_a_lock, shared);
}

TASK_TEST(same_worker_holds_for_a_spawn_from_another_worker) {
    struct shared shared = {.worker = brood_worker_index()};
    brood_group inner;
    OPEN(&shared.group, .same_worker = true);
    brood_group_open(&inner, NULL);
    for (unsigned i = 0; i < 16; i++) SPAWN_ON(i, &inner, spawn_into_shared, &shared);
    CHECK_OK(brood_group_join(&shared.group, brood_group_join(&inner, 0)));
    CHECK_EQ(shared.plain_counter, 16);
}

struct subtree {
    int depth, leaves;
};

static int count_leaves(void *arg) {
    struct subtree *tree = arg;
    tree->leaves = 1;
    if (tree->depth == 0) return 0;
    struct subtree left = {.depth = tree->depth - 1};
    struct subtree right = left;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, count_leaves, &left);
    SPAWN(&group, count_leaves, &right);
    const int result = brood_group_join(&group, 0);
    tree->leaves = left.leaves + right.leaves;
    return result;
}

TASK_TEST(join_sees_what_the_children_wrote) {
    struct subtree tree = {.depth = TEST_SANITIZED ? 9 : 15};
    CHECK_OK(count_leaves(&tree));
    CHECK_EQ(tree.leaves, 1 << tree.depth);
}

static int return_early_from_group(atomic_int *ended) {
    BROOD_AUTO_GROUP(group, &(brood_group_options){.policy = BROOD_COLLECT_ALL});
    for (unsigned i = 0; i < 4; i++) SPAWN_ON(i, &group, count_after_slow_cleanup, ended);
    SPAWN(&group, task_fail, AS_ARG(-EIO));
    return 7;
}

TASK_TEST(auto_group_cancels_joins_and_logs_on_early_return) {
    atomic_int ended = 0;
    CHECK_EQ(return_early_from_group(&ended), 7);
    CHECK_EQ(ended, 4);
    CHECK_EQ(test_logged("failed with -5"), 1);
    CHECK_OK(brood_check());
}

TASK_TEST(auto_group_may_be_joined_by_hand) {
    atomic_int ended = 0;
    {
        BROOD_AUTO_GROUP(group, NULL);
        SPAWN(&group, count_after_sleep, &ended);
        SPAWN(&group, task_return, AS_ARG(5));
        CHECK_OK(brood_group_join(&group, 0));
    }
    CHECK_EQ(ended, 1);
    CHECK_EQ(test_logged(""), 0);
}

TASK_TEST(group_deadline_that_cuts_a_member_short_is_a_timeout) {
    const brood_time deadline = brood_after(BROOD_MS(2));
    brood_group group;
    brood_group_open(&group, NULL);
    brood_group_set_deadline(&group, deadline);
    for (unsigned i = 0; i < 4; i++) SPAWN_ON(i, &group, task_wait_forever, NULL);
    CHECK_EQ(brood_group_join(&group, 0), -ETIMEDOUT);
    CHECK_GE(brood_now(), deadline);
}

TASK_TEST(group_deadline_that_cuts_nobody_short_changes_nothing) {
    brood_group group;
    brood_group_open(&group, NULL);
    brood_group_set_deadline(&group, brood_now());
    SPAWN_ON(1, &group, task_return, NULL);
    hog_for(BROOD_MS(2));
    CHECK_EQ(brood_group_join(&group, 3), 3);
}

static int set_group_deadline(void *group) {
    brood_group_set_deadline(group, brood_after(BROOD_MS(1)));
    return 0;
}

static int cancel_group(void *group) {
    brood_group_cancel(group);
    return 0;
}

TASK_TEST(child_on_any_worker_may_cancel_its_group_or_set_its_deadline) {
    for (int by_deadline = 0; by_deadline <= 1; by_deadline++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN_ON(2, &group, task_wait_forever, NULL);
        SPAWN_ON(1, &group, by_deadline ? set_group_deadline : cancel_group, &group);
        CHECK_EQ(brood_group_join(&group, task_wait_forever(NULL)), by_deadline ? -ETIMEDOUT : 0);
    }
}

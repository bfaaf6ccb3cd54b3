// Rules 8, 9 and 10: shields, what a scope's exit returns, and who may change a scope.
#include "tasks.h"

TASK_TEST(own_deadline_turns_cancellation_into_a_timeout) {
    const brood_time deadline = brood_after(BROOD_MS(2));
    brood_scope scope;
    brood_scope_enter_until(&scope, deadline);
    CHECK_EQ(brood_scope_exit(&scope, task_wait_forever(NULL)), -ETIMEDOUT);
    CHECK_GE(brood_now(), deadline);
    CHECK(brood_scope_expired(&scope));
    CHECK(!brood_scope_cancelled(&scope));
    CHECK_OK(brood_check());
}

TASK_TEST(own_cancel_passes_through) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_SEC(100));
    brood_scope_cancel(&scope);
    brood_scope_cancel(&scope);
    CHECK_EQ(brood_scope_exit(&scope, task_wait_forever(NULL)), -ECANCELED);
    CHECK(brood_scope_cancelled(&scope));
    CHECK(!brood_scope_expired(&scope));
    CHECK_OK(brood_check());
}

TASK_TEST(other_results_pass_through_an_expired_scope) {
    const int results[] = {0, 17, -EIO, -ETIMEDOUT};
    for (size_t i = 0; i < TEST_LENGTH(results); i++) {
        brood_scope scope;
        brood_scope_enter(&scope, 0);
        CHECK_EQ(brood_yield(), -ECANCELED);
        CHECK_EQ(brood_scope_exit(&scope, results[i]), results[i]);
        CHECK(brood_scope_expired(&scope));
    }
}

TASK_TEST(live_scope_changes_no_result) {
    const int results[] = {-ETIMEDOUT, -ECANCELED};
    for (size_t i = 0; i < TEST_LENGTH(results); i++) {
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_FOREVER - 1);
        CHECK_OK(brood_yield());
        CHECK_EQ(brood_scope_exit(&scope, results[i]), results[i]);
        CHECK(!brood_scope_expired(&scope));
        CHECK(!brood_scope_cancelled(&scope));
    }
}

TASK_TEST(deadline_that_cut_no_call_short_is_not_an_expiry) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_US(100));
    sleep_shielded(BROOD_MS(2));
    CHECK_OK(brood_scope_exit(&scope, 0));
    CHECK(!brood_scope_expired(&scope));
}

TASK_TEST(outer_deadline_is_reported_by_the_outer_scope) {
    brood_scope outer;
    brood_scope inner;
    brood_scope_enter(&outer, BROOD_MS(1));
    brood_scope_enter(&inner, BROOD_SEC(100));
    CHECK_EQ(brood_scope_exit(&inner, task_wait_forever(NULL)), -ECANCELED);
    CHECK_EQ(brood_scope_exit(&outer, -ECANCELED), -ETIMEDOUT);
    CHECK(!brood_scope_expired(&inner));
    CHECK(brood_scope_expired(&outer));
}

TASK_TEST(inner_deadline_leaves_the_outer_scope_alive) {
    brood_scope outer;
    brood_scope inner;
    brood_scope_enter(&outer, BROOD_SEC(100));
    brood_scope_enter(&inner, BROOD_MS(1));
    CHECK_EQ(brood_scope_exit(&inner, task_wait_forever(NULL)), -ETIMEDOUT);
    CHECK_OK(brood_scope_exit(&outer, brood_yield()));
    CHECK(!brood_scope_expired(&outer));
}

TASK_TEST(outer_cancellation_outranks_an_inner_deadline) {
    for (int by_deadline = 0; by_deadline <= 1; by_deadline++) {
        brood_scope outer;
        brood_scope inner;
        brood_scope_enter(&outer, BROOD_FOREVER);
        brood_scope_enter(&inner, BROOD_US(100));
        const int result = task_wait_forever(NULL);
        if (by_deadline)
            brood_scope_set_deadline(&outer, brood_now());
        else
            brood_scope_cancel(&outer);
        CHECK_EQ(brood_scope_exit(&inner, result), -ECANCELED);
        CHECK_EQ(brood_scope_exit(&outer, result), by_deadline ? -ETIMEDOUT : -ECANCELED);
    }
}

struct errand {
    brood_scope *scope;
    atomic_int go, done;
};

static int cancel_on_go(void *arg) {
    struct errand *errand = arg;
    hog_until(&errand->go, 1);
    brood_scope_cancel(errand->scope);
    return task_count(&errand->done);
}

TASK_TEST(outer_cancel_from_another_worker_outranks_an_inner_deadline, .min_workers = 2) {
    brood_scope outer;
    brood_scope inner;
    brood_group group;
    struct errand errand = {.scope = &outer};
    brood_scope_enter(&outer, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, cancel_on_go, &errand);
    brood_scope_enter(&inner, 0);
    const int result = brood_yield();
    errand.go = 1;
    hog_until(&errand.done, 1);
    CHECK_EQ(brood_scope_exit(&inner, result), -ECANCELED);
    CHECK_EQ(brood_scope_exit(&outer, brood_group_join(&group, -ECANCELED)), -ECANCELED);
}

TASK_TEST(shield_hides_outer_cancellation_until_it_is_left) {
    brood_scope outer;
    brood_scope shield;
    brood_scope_enter(&outer, 0);
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    CHECK_EQ(brood_deadline(), BROOD_FOREVER);
    CHECK_OK(brood_check());
    CHECK_OK(brood_scope_exit(&shield, brood_sleep(BROOD_MS(1))));
    CHECK_EQ(brood_scope_exit(&outer, brood_yield()), -ETIMEDOUT);
}

TASK_TEST(shield_has_its_own_deadline_and_cancel) {
    brood_scope outer;
    brood_scope shield;
    brood_scope_enter(&outer, 0);
    brood_scope_enter_shielded(&shield, BROOD_MS(1));
    CHECK_EQ(brood_scope_exit(&shield, task_wait_forever(NULL)), -ETIMEDOUT);
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    brood_scope_cancel(&shield);
    CHECK_EQ(brood_scope_exit(&shield, task_wait_forever(NULL)), -ECANCELED);
    CHECK_OK(brood_scope_exit(&outer, 0));
    CHECK(!brood_scope_expired(&outer));
}

static int sleep_undisturbed(void *unused) {
    (void)unused;
    CHECK_OK(brood_sleep(BROOD_MS(3)));
    return 0;
}

TASK_TEST(shield_covers_the_children_opened_inside_it) {
    brood_scope outer;
    brood_scope shield;
    brood_scope inner;
    brood_group group;
    brood_scope_enter(&outer, BROOD_MS(1));
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 3; i++) SPAWN_ON(i, &group, sleep_undisturbed, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    brood_scope_enter(&inner, 0); // it cannot see the outer scope, so the timeout is its own
    CHECK_EQ(brood_scope_exit(&inner, brood_yield()), -ETIMEDOUT);
    CHECK_OK(brood_scope_exit(&outer, brood_scope_exit(&shield, 0)));
}

TASK_TEST(visible_deadline_is_the_earliest_one) {
    const brood_time early = brood_after(BROOD_SEC(100));
    brood_scope outer;
    brood_scope inner;
    CHECK_EQ(brood_deadline(), BROOD_FOREVER);
    brood_scope_enter_until(&outer, early);
    brood_scope_enter_until(&inner, early + 5);
    CHECK_EQ(brood_deadline(), early);
    brood_scope_set_deadline(&outer, early + 9);
    CHECK_EQ(brood_deadline(), early + 5);
    brood_scope_set_deadline(&outer, early - 1);
    CHECK_EQ(brood_deadline(), early - 1);
    brood_scope_cancel(&outer);
    CHECK_EQ(brood_deadline(), 0);
    CHECK_OK(brood_scope_exit(&outer, brood_scope_exit(&inner, 0)));
}

TASK_TEST(timeout_counts_from_the_entry_however_long_the_task_has_run) {
    CHECK_OK(brood_yield());
    hog_for(BROOD_MS(5));
    const brood_time start = brood_now();
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(3));
    CHECK_EQ(brood_scope_exit(&scope, task_wait_forever(NULL)), -ETIMEDOUT);
    CHECK_GE(brood_now(), start + BROOD_MS(3));
}

struct move {
    brood_scope *scope;
    brood_time to;
    bool in_time; // the move was made before the old deadline
};

static int move_deadline(void *arg) {
    struct move *move = arg;
    const brood_time old = brood_deadline();
    brood_scope_set_deadline(move->scope, move->to);
    move->in_time = brood_now() < old;
    return 0;
}

static void wait_while_child_moves_deadline(brood_time first, brood_time second) {
    brood_scope scope;
    brood_group group;
    struct move move = {.scope = &scope, .to = brood_after(second)};
    brood_scope_enter(&scope, first);
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, move_deadline, &move);
    const int result = task_wait_forever(NULL);
    const brood_time woken = brood_now();
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, result)), -ETIMEDOUT);
    if (move.in_time) CHECK_GE(woken, move.to);
}

TASK_TEST(descendant_may_move_a_deadline_earlier) {
    wait_while_child_moves_deadline(BROOD_SEC(1000), BROOD_MS(2));
    wait_while_child_moves_deadline(BROOD_FOREVER, BROOD_MS(2));
    wait_while_child_moves_deadline(BROOD_FOREVER, -1);
}

TASK_TEST(deadline_moved_later_does_not_fire_early) {
    wait_while_child_moves_deadline(BROOD_MS(10), BROOD_MS(20));
}

TASK_TEST(expiry_is_final) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_US(100));
    CHECK_EQ(task_wait_forever(NULL), -ECANCELED);
    brood_scope_set_deadline(&scope, BROOD_FOREVER);
    CHECK_EQ(brood_scope_exit(&scope, brood_yield()), -ETIMEDOUT);
}

TASK_TEST(exited_scope_leaves_no_timer_behind) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(1));
    (void)brood_sleep(BROOD_US(1));
    CHECK_OK(brood_scope_exit(&scope, 0));
    brood_scope_enter(&scope, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&scope, brood_sleep(BROOD_MS(3))));
}

struct descent {
    brood_scope *top;
    int levels;
};

static int descend_then_cancel_top(void *arg) {
    struct descent below = *(const struct descent *)arg;
    if (below.levels-- == 0) {
        brood_scope_cancel(below.top);
        CHECK_EQ(brood_check(), -ECANCELED);
        return 0;
    }
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(below.levels, &group, descend_then_cancel_top, &below);
    SPAWN(&group, task_wait_forever, NULL);
    return brood_group_join(&group, task_wait_forever(NULL));
}

TASK_TEST(distant_descendant_may_cancel_a_scope) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    const int result = descend_then_cancel_top(&(struct descent){&scope, 40});
    CHECK_EQ(brood_scope_exit(&scope, result), -ECANCELED);
    CHECK(brood_scope_cancelled(&scope));
}

TASK_TEST(cancellation_crosses_a_hundred_thousand_nested_scopes, .workers = 2) {
    enum { DEPTH = 100000 };
    brood_scope *scopes = brood_allocate(DEPTH * sizeof *scopes);
    REQUIRE(scopes != NULL);
    for (int i = 0; i < DEPTH; i++) brood_scope_enter(&scopes[i], BROOD_SEC(1000));
    brood_scope_set_deadline(&scopes[0], brood_after(BROOD_MS(1)));
    int result = task_wait_forever(NULL);
    for (int i = DEPTH - 1; i > 0; i--) result = brood_scope_exit(&scopes[i], result);
    CHECK_EQ(result, -ECANCELED);
    CHECK_EQ(brood_scope_exit(&scopes[0], result), -ETIMEDOUT);
    brood_release(scopes, DEPTH * sizeof *scopes);
}

static int return_early_from_scope(bool by_hand) {
    BROOD_AUTO_SCOPE(scope, 0);
    return by_hand ? brood_scope_exit(&scope, brood_yield()) : brood_yield();
}

TASK_TEST(auto_scope_is_exited_once_on_every_path) {
    CHECK_EQ(return_early_from_scope(false), -ECANCELED);
    CHECK_EQ(return_early_from_scope(true), -ETIMEDOUT);
    CHECK_OK(brood_check());
}

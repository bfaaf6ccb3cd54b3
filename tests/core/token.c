// Rule 10: anyone but a scope's own tasks cancels it through a token.
#include "tasks.h"

static brood_token *new_token(void) {
    brood_token *token = NULL;
    REQUIRE_OK(brood_token_create(&token));
    return token;
}

static int wait_for_token(void *token) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_scope_attach(&scope, token);
    CHECK_EQ(brood_scope_exit(&scope, task_wait_forever(NULL)), -ECANCELED);
    CHECK(brood_scope_cancelled(&scope));
    CHECK(!brood_scope_expired(&scope));
    return 0;
}

// Takes over one reference.
static void *cancel_and_release(void *token) {
    brood_token_cancel(token);
    brood_token_release(token);
    return NULL;
}

PLAIN_TEST(token_is_counted_and_needs_no_runtime) {
    brood_token *token = new_token();
    CHECK(!brood_token_cancelled(token));
    CHECK(brood_token_retain(token) == token);
    cancel_and_release(token);
    CHECK(brood_token_cancelled(token));
    cancel_and_release(token);
    brood_token_release(NULL);
}

TASK_TEST(token_cancels_scopes_attached_before_and_after) {
    brood_token *token = new_token();
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 20; i++) SPAWN_ON(i, &group, wait_for_token, token);
    settle();
    brood_token_cancel(token);
    CHECK_OK(brood_group_join(&group, wait_for_token(token)));
    brood_token_release(token);
}

TASK_TEST(token_cancel_is_seen_by_the_very_next_call) {
    brood_token *token = new_token();
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_scope_attach(&scope, token);
    CHECK_OK(brood_check());
    test_thread_join(test_thread_start(cancel_and_release, token)); // the scope holds the last one
    CHECK_EQ(brood_scope_exit(&scope, brood_mutex_lock(&(brood_mutex){0})), -ECANCELED);
}

TASK_TEST(token_does_not_reach_a_scope_that_was_exited) {
    brood_token *token = new_token();
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_scope_attach(&scope, token);
    CHECK_OK(brood_scope_exit(&scope, 0));
    brood_scope_enter(&scope, BROOD_FOREVER);
    cancel_and_release(token);
    CHECK_OK(brood_scope_exit(&scope, brood_sleep(BROOD_MS(1))));
    CHECK(!brood_scope_cancelled(&scope));
}

TASK_TEST(token_reaches_a_shield_and_the_children_inside_it) {
    brood_token *token = new_token();
    brood_scope shield;
    brood_group group;
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    brood_scope_attach(&shield, token);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 8; i++) SPAWN_ON(i, &group, task_wait_forever, NULL);
    const pthread_t thread = test_thread_start(cancel_and_release, token);
    CHECK_EQ(brood_scope_exit(&shield, brood_group_join(&group, 0)), -ECANCELED);
    test_thread_join(thread);
}

static int attach_and_exit_until_cancelled(void *token) {
    while (!brood_token_cancelled(token)) {
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_FOREVER);
        brood_scope_attach(&scope, token);
        CHECK_OK(brood_scope_exit(&scope, 0));
        CHECK_OK(brood_yield());
    }
    return 0;
}

TASK_TEST(cancel_from_a_thread_races_attach_and_exit) {
    for (int round = 0; round < TEST_ROUNDS(50); round++) {
        brood_token *token = new_token();
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN(&group, attach_and_exit_until_cancelled, token);
        SPAWN_ON(1, &group, wait_for_token, token);
        const pthread_t thread = test_thread_start(cancel_and_release, brood_token_retain(token));
        CHECK_OK(brood_group_join(&group, attach_and_exit_until_cancelled(token)));
        brood_token_release(token);
        test_thread_join(thread);
    }
}

// Groups and scopes across workers. Each group is freed as soon as its join returns.
#include "core/atomic.h"
#include "steps.h"

static brood_group *open_group(brood_group_options options) {
    brood_group *const group = brood_allocate(sizeof *group);
    brood_group_open(group, &options);
    return group;
}

static int join_and_free(brood_group *group) {
    const int result = brood_group_join(group, 0);
    brood_release(group, sizeof *group);
    return result;
}

TASK_SCENARIO(join_waits_for_children_on_two_other_workers, 1, 3) {
    int runs[2] = {0, 0};
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(1, group, count_run, &runs[0]);
    spawn_on(2, group, count_run, &runs[1]);
    EXPECT(join_and_free(group) == 0);
    EXPECT(runs[0] == 1 && runs[1] == 1);
}

TASK_SCENARIO(children_run_once_whoever_gets_to_them, 2, 2) {
    int runs[2] = {0, 0};
    brood_group *const group = open_group((brood_group_options){0});
    for (int i = 0; i < 2; i++) EXPECT(brood_spawn(group, count_run, &runs[i]) == 0);
    EXPECT(join_and_free(group) == 0);
    EXPECT(runs[0] == 1 && runs[1] == 1);
}

struct family {
    brood_group *group;
    int runs[2];
};

static int spawn_siblings(void *arg) {
    struct family *const family = arg;
    spawn_on(0, family->group, count_run, &family->runs[0]);
    spawn_on(1, family->group, count_run, &family->runs[1]);
    return 0;
}

static void join_siblings(unsigned limit) {
    struct family family = {.group = open_group((brood_group_options){.limit = limit})};
    spawn_on(1, family.group, spawn_siblings, &family);
    EXPECT(join_and_free(family.group) == 0);
    EXPECT(family.runs[0] == 1 && family.runs[1] == 1);
}

TASK_SCENARIO(join_waits_for_what_a_distant_child_spawns, 2, 2) {
    join_siblings(0);
}

TASK_SCENARIO(held_children_of_a_distant_spawner_all_run, 1, 2) {
    join_siblings(1);
}

static int fail(void *unused) {
    (void)unused;
    return brood_fail(-EIO, "failed");
}

TASK_SCENARIO(failures_on_two_workers_are_both_kept, 2, 2) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(0, group, fail, NULL);
    spawn_on(1, group, fail, NULL);
    EXPECT(join_and_free(group) == -EIO);
    EXPECT(brood_errors()->next && !brood_errors()->next->next);
}

TASK_SCENARIO(failure_cancels_a_sibling_that_is_just_starting, 2, 2) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(1, group, wait_for_cancel, NULL);
    spawn_on(0, group, fail, NULL);
    EXPECT(join_and_free(group) == -EIO);
}

static int cancel_and_check(void *group) {
    brood_group_cancel(group);
    EXPECT(brood_check() == -ECANCELED);
    return 0;
}

TASK_SCENARIO(two_workers_cancel_one_group, 1, 3) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(1, group, cancel_and_check, group);
    spawn_on(2, group, cancel_and_check, group);
    EXPECT(wait_for_cancel(NULL) == -ECANCELED);
    EXPECT(join_and_free(group) == 0);
}

struct relay {
    brood_group *group;
    _Atomic bool cancelled;
};

static int cancel_and_tell(void *arg) {
    struct relay *const relay = arg;
    brood_group_cancel(relay->group);
    store_release(&relay->cancelled, true);
    return 0;
}

static int cancel_group(void *group) {
    brood_group_cancel(group);
    return 0;
}

TASK_SCENARIO(second_cancel_returns_only_once_the_first_can_be_seen, 1, 3) {
    struct relay relay = {.group = open_group((brood_group_options){0})};
    explorer_focus(false);
    spawn_on(1, relay.group, cancel_group, relay.group);
    spawn_on(2, relay.group, cancel_and_tell, &relay);
    explorer_focus(true);
    for (unsigned spins = 0; !load_acquire(&relay.cancelled);) await_other_thread(&spins);
    EXPECT(brood_check() == -ECANCELED);
    explorer_focus(false);
    EXPECT(join_and_free(relay.group) == 0);
}

static int nest_back_home(void *unused) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(0, group, wait_for_cancel, unused);
    return join_and_free(group);
}

TASK_SCENARIO(deadline_reaches_a_grandchild_through_another_worker, 1, 2) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_US(300));
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(1, group, nest_back_home, NULL);
    EXPECT(brood_scope_exit(&scope, join_and_free(group)) == -ETIMEDOUT);
}

static int set_deadline_and_wait(void *group) {
    brood_group_set_deadline(group, brood_after(BROOD_US(100)));
    return wait_for_cancel(NULL);
}

TASK_SCENARIO(deadline_set_from_afar_reaches_every_child, 1, 2) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(0, group, wait_for_cancel, NULL);
    spawn_on(1, group, set_deadline_and_wait, group);
    EXPECT(join_and_free(group) == -ETIMEDOUT);
}

TASK_SCENARIO(next_group_at_the_same_address_gets_a_fresh_shadow, 1, 2) {
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_on(1, &group, wait_for_cancel, NULL);
    brood_group_cancel(&group);
    EXPECT(brood_group_join(&group, 0) == 0);
    brood_group_open(&group, NULL);
    spawn_on(1, &group, wait_for_cancel, NULL);
    brood_group_cancel(&group);
    EXPECT(brood_group_join(&group, 0) == 0);
}

static int move_and_wait(void *unused) {
    const int result = brood_move(1);
    return result < 0 ? result : wait_for_cancel(unused);
}

TASK_SCENARIO(cancel_follows_a_task_that_moves, 2, 2) {
    brood_group *const group = open_group((brood_group_options){0});
    spawn_on(0, group, move_and_wait, NULL);
    spawn_on(1, group, cancel_group, group);
    EXPECT(join_and_free(group) == 0);
}

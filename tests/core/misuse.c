// Rule 19: a bug in the caller stops the process with a message that names the task.
#include "tasks.h"

static void run_culprit(brood_fn fn, void *arg) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, fn, arg, .name = "culprit",
               .worker = BROOD_ON_WORKER(brood_worker_count() - 1));
    CHECK_OK(brood_group_join(&group, 0));
}

// Defines a case whose body is the task "culprit", which must stop the process.
#define CULPRIT_TEST(name)                                                                         \
    static void name##_body(void);                                                                 \
    static int name##_task(void *unused) {                                                         \
        (void)unused;                                                                              \
        name##_body();                                                                             \
        return 0;                                                                                  \
    }                                                                                              \
    TASK_TEST(name, .aborts_with = "culprit") {                                                    \
        run_culprit(name##_task, NULL);                                                            \
    }                                                                                              \
    static void name##_body(void)

__attribute__((noinline)) static int recurse(int depth) {
    volatile char frame[500];
    frame[0] = (char)depth;
    if (depth == INT32_MAX) return 0;
    const int below = recurse(depth + 1);
    return below + frame[0];
}

CULPRIT_TEST(stack_overflow) {
    CHECK_OK(recurse(0));
}

CULPRIT_TEST(frame_larger_than_the_guard) {
    volatile char frame[4 << 20];
    __asm__ volatile("" : : "r"(frame)); // or clang keeps only the byte that is used
    frame[0] = 0;
    CHECK_OK(frame[0]);
}

static brood_scope outer, inner;
static brood_group group;
static brood_mutex mutex;

CULPRIT_TEST(scope_left_open) {
    brood_scope_enter(&outer, BROOD_FOREVER);
}

CULPRIT_TEST(group_left_open) {
    brood_group_open(&group, NULL);
}

CULPRIT_TEST(scopes_exited_out_of_order) {
    brood_scope_enter(&outer, BROOD_FOREVER);
    brood_scope_enter(&inner, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&inner, brood_scope_exit(&outer, 0)));
}

CULPRIT_TEST(scope_exited_twice) {
    brood_scope_enter(&outer, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&outer, brood_scope_exit(&outer, 0)));
}

CULPRIT_TEST(scope_exited_around_an_open_group) {
    brood_scope_enter(&outer, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    CHECK_OK(brood_group_join(&group, brood_scope_exit(&outer, 0)));
}

CULPRIT_TEST(group_joined_inside_an_open_scope) {
    brood_group_open(&group, NULL);
    brood_scope_enter(&inner, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&inner, brood_group_join(&group, 0)));
}

CULPRIT_TEST(group_joined_twice) {
    brood_group_open(&group, NULL);
    CHECK_OK(brood_group_join(&group, brood_group_join(&group, 0)));
}

CULPRIT_TEST(spawn_into_a_joined_group) {
    brood_group_open(&group, NULL);
    CHECK_OK(brood_group_join(&group, 0));
    SPAWN(&group, task_return, NULL);
}

CULPRIT_TEST(free_mutex_unlocked) {
    brood_mutex_unlock(&mutex);
}

CULPRIT_TEST(condition_wait_without_the_mutex) {
    CHECK_OK(brood_condition_wait(&(brood_condition){0}, &mutex));
}

CULPRIT_TEST(run_inside_a_task) {
    CHECK_OK(brood_run(NULL, task_return, NULL));
}

static int unlock(void *held) {
    brood_mutex_unlock(held);
    return 0;
}

TASK_TEST(another_tasks_mutex_unlocked, .aborts_with = "culprit") {
    REQUIRE_OK(brood_mutex_lock(&mutex));
    run_culprit(unlock, &mutex);
}

static int join_parents_group(void *parents) {
    return brood_group_join(parents, 0);
}

TASK_TEST(group_joined_by_its_child, .aborts_with = "culprit") {
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, join_parents_group, &group, .name = "culprit");
    CHECK_OK(brood_group_join(&group, 0));
}

#define OUTSIDE_TEST(function, ...)                                                                \
    PLAIN_TEST(function##_outside_a_task, .aborts_with = #function) {                              \
        CHECK(!brood_in_task());                                                                   \
        __VA_ARGS__;                                                                               \
    }

OUTSIDE_TEST(brood_yield, brood_yield())
OUTSIDE_TEST(brood_check, brood_check())
OUTSIDE_TEST(brood_sleep, brood_sleep(1))
OUTSIDE_TEST(brood_sleep_until, brood_sleep_until(1))
OUTSIDE_TEST(brood_worker_index, brood_worker_index())
OUTSIDE_TEST(brood_worker_count, brood_worker_count())
OUTSIDE_TEST(brood_task_name, brood_task_name())
OUTSIDE_TEST(brood_move, CHECK_OK(brood_move(0)))
OUTSIDE_TEST(brood_local_get, brood_local_get(&group))
OUTSIDE_TEST(brood_local_set, CHECK_OK(brood_local_set(&group, NULL)))
OUTSIDE_TEST(brood_log, brood_log("line"))
OUTSIDE_TEST(brood_deadline, brood_deadline())
OUTSIDE_TEST(brood_scope_enter, brood_scope_enter(&outer, 1))
OUTSIDE_TEST(brood_scope_exit, CHECK_OK(brood_scope_exit(&outer, 0)))
OUTSIDE_TEST(brood_group_open, brood_group_open(&group, NULL))
OUTSIDE_TEST(brood_group_join, CHECK_OK(brood_group_join(&group, 0)))
OUTSIDE_TEST(brood_spawn, CHECK_OK(brood_spawn(&group, task_return, NULL)))
OUTSIDE_TEST(brood_mutex_lock, CHECK_OK(brood_mutex_lock(&mutex)))
OUTSIDE_TEST(brood_mutex_unlock, brood_mutex_unlock(&mutex))

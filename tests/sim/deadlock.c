// Runs in which every task waits for ever. The harness has a thread of its own, so each takes a
// second to be sure of.
#include "simulated.h"

struct knot {
    brood_mutex mutexes[2];
    brood_queue *queue;
    int ends[2];
    int cleaned_up;
};

static int lock_both(struct knot *knot, int first) {
    CHECK_OK(brood_mutex_lock(&knot->mutexes[first]));
    CHECK_OK(brood_sleep(BROOD_MS(1)));
    const int result = brood_mutex_lock(&knot->mutexes[!first]);
    if (result == 0) brood_mutex_unlock(&knot->mutexes[!first]);
    brood_mutex_unlock(&knot->mutexes[first]);
    knot->cleaned_up++;
    return result;
}

static int lock_up(void *knot) {
    return lock_both(knot, 0);
}

static int lock_down(void *knot) {
    return lock_both(knot, 1);
}

static int get_behind_shield(void *arg) {
    struct knot *knot = arg;
    brood_scope shield;
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    const int result = brood_scope_exit(&shield, brood_queue_get(knot->queue, &(int){0}));
    knot->cleaned_up++;
    return result;
}

static int receive(void *arg) {
    struct knot *knot = arg;
    const int result = brood_recv(knot->ends[0], &(char){0}, 1, 0);
    knot->cleaned_up++;
    return result;
}

static int tie_knot(void *arg) {
    struct knot *knot = arg;
    connect_pair(knot->ends);
    brood_group group;
    brood_group_open(&group, NULL);
    // The idle stacks that these leave would start a real worker's timer for giving them back.
    for (int i = 0; i < 200; i++) SPAWN(&group, task_return, NULL);
    SPAWN_WITH(&group, lock_up, knot, .name = "up");
    SPAWN_WITH(&group, lock_down, knot, .name = "down");
    SPAWN_WITH(&group, get_behind_shield, knot, .name = "getter");
    SPAWN_WITH(&group, receive, knot, .name = "receiver");
    const int result = brood_group_join(&group, 0);
    CHECK_EQ(brood_now(), BROOD_SEC(1000) + BROOD_MS(1));
    close_pair(knot->ends);
    return result;
}

PLAIN_TEST(a_deadlock_is_reported_and_its_tasks_clean_up) {
    struct knot knot = {.queue = int_queue(1)};
    CHECK_EQ(run_seed(9, tie_knot, &knot), -EDEADLK);
    CHECK_CONTAINS(brood_error_message(-EDEADLK), "deadlock");
    CHECK_EQ(knot.cleaned_up, 4);
    CHECK_EQ(test_logged("deadlock with seed 9"), 1);
    static const char *const names[] = {"\"main\"", "\"up\"", "\"down\"", "getter", "receiver"};
    for (size_t i = 0; i < TEST_LENGTH(names); i++) CHECK_GE(test_logged(names[i]), 1);
    CHECK_EQ(test_logged("waiting on mutex"), 2);
    CHECK_EQ(test_logged("held by task"), 2);
    CHECK_EQ(test_logged("waiting on an item from a queue"), 1);
    CHECK_EQ(test_logged("waiting on recv"), 1);
    brood_queue_destroy(knot.queue);
}

static int wait_again_and_again(void *unused) {
    for (;;) {
        brood_scope shield;
        brood_scope_enter_shielded(&shield, BROOD_FOREVER);
        if (brood_scope_exit(&shield, task_wait_forever(unused)) == 0) return 0;
    }
}

PLAIN_TEST(a_deadlock_that_cancelling_cannot_end_stops_the_process,
           .aborts_with = "deadlock with seed 4, which cancelling") {
    run_seed(4, wait_again_and_again, NULL);
}

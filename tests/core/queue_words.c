// Queues of pointer-sized items that one worker has long had to itself, which take a shorter path.
#include "tasks.h"

#include <stdint.h>

enum { USES_TO_SETTLE = 2000 };

static brood_queue *settled_queue(size_t capacity) {
    brood_queue *queue = NULL;
    REQUIRE_OK(brood_queue_create(&queue, capacity, sizeof(intptr_t)));
    for (intptr_t item = 0; item < USES_TO_SETTLE; item++) {
        CHECK_OK(brood_queue_put(queue, &item));
        CHECK_OK(brood_queue_get(queue, &item));
    }
    return queue;
}

static int put(brood_queue *queue, intptr_t item) {
    return brood_queue_put(queue, &item);
}

// Returns the item, or the error.
static intptr_t get(brood_queue *queue) {
    intptr_t item = 0;
    const int result = brood_queue_get(queue, &item);
    return result < 0 ? result : item;
}

struct call {
    brood_queue *queue;
    intptr_t item; // to put, or the outcome of a get
};

static int task_get(void *arg) {
    struct call *const call = arg;
    call->item = get(call->queue);
    return 0;
}

static int task_put(void *arg) {
    const struct call *const call = arg;
    return put(call->queue, call->item);
}

TASK_TEST(closed_queue_drains_and_makes_nobody_wait, .workers = 1) {
    brood_queue *const queue = settled_queue(2);
    CHECK_OK(put(queue, 1));
    brood_queue_close(queue);
    CHECK_EQ(get(queue), 1);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(get(queue), -EPIPE);
        CHECK_EQ(put(queue, 2), -EPIPE);
    }
    brood_queue_destroy(queue);
}

TASK_TEST(unbounded_queue_grows_and_keeps_its_order, .workers = 1) {
    enum { ITEMS = 10000 };
    brood_queue *const queue = settled_queue(BROOD_UNBOUNDED);
    for (intptr_t item = 0; item < ITEMS; item++) CHECK_OK(put(queue, item));
    for (intptr_t item = 0; item < ITEMS; item++) CHECK_EQ(get(queue), item);
    CHECK_EQ(BROOD_WITHIN(BROOD_MS(1), (int)get(queue)), -ETIMEDOUT);
    brood_queue_destroy(queue);
}

static void check_order_of_waiters(void) {
    brood_queue *const queue = settled_queue(1);
    struct call calls[] = {{queue, 0}, {queue, 0}, {queue, 11}, {queue, 12}};
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < 2; i++) {
        SPAWN(&group, task_get, &calls[i]);
        settle();
    }
    for (intptr_t item = 8; item <= 10; item++) CHECK_OK(put(queue, item));
    for (size_t i = 2; i < 4; i++) {
        SPAWN(&group, task_put, &calls[i]);
        settle();
    }
    for (intptr_t item = 10; item <= 12; item++) CHECK_EQ(get(queue), item);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(calls[0].item, 8);
    CHECK_EQ(calls[1].item, 9);
    brood_queue_destroy(queue);
}

TASK_TEST(waiters_go_in_order, .workers = 1) {
    check_order_of_waiters();
}

TASK_TEST(measured_waiters_go_in_order, .workers = 1, .config.measure_delays = true) {
    check_order_of_waiters();
}

TASK_TEST(cancelled_getter_that_is_still_in_line_takes_nothing, .workers = 1) {
    struct call call = {settled_queue(1), 0};
    brood_group group;
    brood_group_open(&group, NULL);
    brood_task *handle = NULL;
    SPAWN_WITH(&group, task_get, &call, .handle = &handle);
    settle();
    brood_task_cancel(handle);
    CHECK_OK(put(call.queue, 7));
    CHECK_OK(brood_group_join(&group, 0));
    brood_task_release(handle);
    CHECK_EQ(call.item, -ECANCELED);
    CHECK_EQ(brood_queue_length(call.queue), 1);
    brood_queue_destroy(call.queue);
}

static int task_select_first(void *cases) {
    CHECK_EQ(brood_select(cases, 2), 0);
    return 0;
}

TASK_TEST(select_takes_from_one_of_two_queues, .workers = 1) {
    intptr_t items[2] = {0};
    brood_select_case cases[] = {{.queue = settled_queue(1), .get = &items[0]},
                                 {.queue = settled_queue(1), .get = &items[1]}};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, task_select_first, cases);
    settle();
    for (size_t i = 0; i < 2; i++) CHECK_OK(put(cases[i].queue, 7));
    CHECK_OK(brood_group_join(&group, 0));
    for (size_t i = 0; i < 2; i++) {
        CHECK_EQ(items[i], i == 0 ? 7 : 0);
        CHECK_EQ(brood_queue_length(cases[i].queue), i);
        brood_queue_destroy(cases[i].queue);
    }
}

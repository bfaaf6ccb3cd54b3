// Rule 14, one step at a time: capacity, order, close and join.
#include "tasks.h"
#include <string.h>

static void expect_item(brood_queue *queue, int expected) {
    int item = -1;
    CHECK_OK(brood_queue_get(queue, &item));
    CHECK_EQ(item, expected);
}

PLAIN_TEST(impossible_capacity_is_refused) {
    brood_queue *queue = NULL;
    CHECK_EQ(brood_queue_create(&queue, 0, 4), -EINVAL);
    CHECK_EQ(brood_queue_create(&queue, SIZE_MAX / 2, 4), -EINVAL);
    CHECK_EQ(brood_queue_create(&queue, SIZE_MAX - 1, 2), -EINVAL);
    CHECK_EQ(brood_queue_create(&queue, 2, SIZE_MAX), -EINVAL);
    brood_queue_destroy(NULL);
}

static void fill_and_drain(void) {
    const int capacities[] = {1, 2, 3, 7, 64, 1000};
    for (size_t i = 0; i < TEST_LENGTH(capacities); i++) {
        const int capacity = capacities[i];
        brood_queue *queue = int_queue((size_t)capacity);
        int next = 0;
        CHECK_EQ(brood_queue_try_get(queue, &next), -EAGAIN);
        for (; next < capacity; next++) CHECK_OK(brood_queue_try_put(queue, &next));
        for (; next < 4 * capacity + 1; next++) {
            CHECK_EQ(brood_queue_length(queue), capacity);
            CHECK_EQ(brood_queue_try_put(queue, &next), -EAGAIN);
            expect_item(queue, next - capacity);
            CHECK_OK(brood_queue_put(queue, &next));
        }
        for (int left = capacity; left > 0; left--) expect_item(queue, next - left);
        CHECK_EQ(brood_queue_length(queue), 0);
        brood_queue_destroy(queue);
    }
}

TASK_TEST(queue_holds_exactly_its_capacity_in_order) {
    fill_and_drain();
}

PLAIN_TEST(queue_works_without_a_runtime) {
    fill_and_drain();
}

TASK_TEST(items_of_any_size_are_copied_exactly) {
    enum { LARGEST = 5000 };
    const size_t sizes[] = {0, 1, 2, 3, 4, 7, 8, 9, 12, 16, 24, 33, 64, 65, LARGEST};
    for (size_t i = 0; i < 2 * TEST_LENGTH(sizes); i++) {
        const size_t size = sizes[i / 2];
        unsigned char item[LARGEST + 1];
        brood_queue *queue = NULL;
        REQUIRE_OK(brood_queue_create(&queue, i % 2 ? 3 : BROOD_UNBOUNDED, size));
        for (int fill = 1; fill <= 3; fill++)
            CHECK_OK(brood_queue_put(queue, memset(item, fill, sizeof item)));
        for (int fill = 1; fill <= 3; fill++) {
            CHECK_OK(brood_queue_get(queue, memset(item, 0, sizeof item)));
            for (size_t at = 0; at <= size; at++) CHECK_EQ(item[at], at < size ? fill : 0);
        }
        brood_queue_destroy(queue);
    }
}

TASK_TEST(unbounded_queue_grows_and_keeps_order) {
    brood_queue *queue = int_queue(BROOD_UNBOUNDED);
    int taken = 0;
    for (int put = 0; put < 30000; put++) {
        CHECK_OK(brood_queue_try_put(queue, &put));
        if (put % 3 == 0) expect_item(queue, taken++);
    }
    CHECK_EQ(brood_queue_length(queue), 20000);
    while (taken < 20000) expect_item(queue, taken++);
    brood_queue_destroy(queue); // with items in it
}

static int put_two(void *queue) {
    return brood_queue_put(queue, &(int){2});
}

static int get_anything(void *queue) {
    int item;
    return brood_queue_get(queue, &item);
}

TASK_TEST(put_waits_for_room) {
    brood_queue *queue = int_queue(1);
    brood_task *putter;
    brood_group group;
    CHECK_OK(brood_queue_put(queue, &(int){1}));
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, put_two, queue, .handle = &putter);
    CHECK_OK(brood_sleep(BROOD_MS(1)));
    CHECK(!brood_task_done(putter));
    CHECK_EQ(brood_queue_length(queue), 1);
    expect_item(queue, 1);
    expect_item(queue, 2);
    CHECK_OK(brood_group_join(&group, 0));
    brood_task_release(putter);
    brood_queue_destroy(queue);
}

TASK_TEST(closed_queue_refuses_puts_and_drains) {
    const size_t capacities[] = {2, 5, BROOD_UNBOUNDED};
    for (size_t i = 0; i < TEST_LENGTH(capacities); i++) {
        brood_queue *queue = int_queue(capacities[i]);
        int item = 0;
        for (; item < 2; item++) CHECK_OK(brood_queue_put(queue, &item));
        brood_queue_close(queue);
        brood_queue_close(queue);
        CHECK_EQ(brood_queue_put(queue, &item), -EPIPE);
        CHECK_EQ(brood_queue_try_put(queue, &item), -EPIPE);
        CHECK_EQ(brood_queue_length(queue), 2);
        expect_item(queue, 0);
        CHECK_OK(brood_queue_try_get(queue, &item));
        CHECK_EQ(brood_queue_get(queue, &item), -EPIPE);
        CHECK_EQ(brood_queue_try_get(queue, &item), -EPIPE);
        brood_queue_destroy(queue);
    }
}

TASK_TEST(close_wakes_every_waiter) {
    for (int full = 0; full <= 1; full++) {
        brood_queue *queue = int_queue(1);
        brood_group group;
        if (full) CHECK_OK(put_two(queue));
        OPEN(&group, .policy = BROOD_COLLECT_ALL);
        for (unsigned i = 0; i < 10; i++) SPAWN_ON(i, &group, full ? put_two : get_anything, queue);
        CHECK_OK(brood_sleep(BROOD_MS(1)));
        brood_queue_close(queue);
        CHECK_EQ(brood_group_join(&group, 0), -EPIPE);
        CHECK_EQ(count_errors(-EPIPE), 10);
        CHECK_EQ(brood_queue_length(queue), full);
        brood_queue_destroy(queue);
    }
}

struct work {
    brood_queue *queue;
    atomic_int done;
};

static int join_and_expect_three(void *arg) {
    struct work *work = arg;
    CHECK_OK(brood_queue_join(work->queue));
    CHECK_EQ(work->done, 3);
    return 0;
}

static void *join_in_thread(void *work) {
    join_and_expect_three(work);
    return NULL;
}

TASK_TEST(queue_join_waits_for_every_task_done) {
    struct work work = {.queue = int_queue(3)};
    CHECK_OK(brood_queue_join(work.queue));
    CHECK_EQ(brood_queue_task_done(work.queue), -EINVAL);
    for (int i = 0; i < 3; i++) CHECK_OK(brood_queue_put(work.queue, &i));
    CHECK_EQ(brood_queue_try_put(work.queue, &(int){0}), -EAGAIN); // and so is not counted
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 4; i++) SPAWN_ON(i, &group, join_and_expect_three, &work);
    const pthread_t thread = test_thread_start(join_in_thread, &work);
    brood_queue_close(work.queue);
    for (int i = 0; i < 3; i++) {
        expect_item(work.queue, i);
        CHECK_OK(brood_sleep(BROOD_US(300)));
        work.done++;
        CHECK_OK(brood_queue_task_done(work.queue));
    }
    CHECK_OK(brood_group_join(&group, 0));
    test_thread_join(thread);
    CHECK_EQ(brood_queue_task_done(work.queue), -EINVAL);
    brood_queue_destroy(work.queue);
}

static int get_and_finish(void *queue) {
    const int result = get_anything(queue);
    return result < 0 ? result : brood_queue_task_done(queue);
}

TASK_TEST(item_handed_straight_to_a_waiter_counts_for_join) {
    brood_queue *queue = int_queue(1);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(0, &group, get_and_finish, queue);
    settle();
    CHECK_OK(put_two(queue));
    CHECK_OK(brood_queue_join(queue));
    CHECK_EQ(brood_queue_task_done(queue), -EINVAL);
    CHECK_OK(brood_group_join(&group, 0));
    brood_queue_destroy(queue);
}

TASK_TEST(waiting_getters_do_not_add_to_the_capacity) {
    brood_queue *queue = int_queue(2);
    brood_group group;
    OPEN(&group, .same_worker = true);
    for (int i = 0; i < 3; i++) SPAWN(&group, get_anything, queue);
    settle();
    size_t accepted = 0;
    while (brood_queue_try_put(queue, &(int){0}) == 0) accepted++;
    CHECK_GE(accepted, 2);
    CHECK_LE(accepted, 2 + 3);
    CHECK_EQ(brood_queue_length(queue), 2);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_LE(brood_queue_length(queue), 2);
    brood_queue_destroy(queue);
}

// Rules 6 and 14 under load: tasks on every worker and plain threads share a queue.
#include "tasks.h"
#include <semaphore.h>

enum { PRODUCERS = 4, CONSUMERS = 4, ITEMS = TEST_ROUNDS(1500) };

struct traffic {
    brood_queue *queue;
    bool impatient; // tasks give every call a tiny deadline, and retry
    bool selecting; // every other call is a select
    atomic_int producers, finished;
    atomic_int seen[PRODUCERS * ITEMS];
};

static int transfer_once(const struct traffic *traffic, brood_select_case *step, int turn) {
    if (traffic->selecting && turn % 2) {
        const int chosen = brood_select(step, 1);
        return chosen < 0 ? chosen : step->result;
    }
    return step->put ? brood_queue_put(step->queue, step->put)
                     : brood_queue_get(step->queue, step->get);
}

static int transfer(const struct traffic *traffic, brood_select_case step, int turn) {
    step.queue = traffic->queue;
    if (!traffic->impatient || !brood_in_task()) return transfer_once(traffic, &step, turn);
    for (brood_time patience = 200 + turn % 7 * 500;; patience *= 2) {
        brood_scope scope;
        brood_scope_enter(&scope, patience);
        const int result = brood_scope_exit(&scope, transfer_once(traffic, &step, turn));
        if (result != -ETIMEDOUT) return result;
    }
}

static int produce(void *arg) {
    struct traffic *traffic = arg;
    const int first = atomic_fetch_add(&traffic->producers, 1) * ITEMS;
    for (int item = first; item < first + ITEMS; item++)
        CHECK_OK(transfer(traffic, (brood_select_case){.put = &item}, item));
    if (atomic_fetch_add(&traffic->finished, 1) + 1 < PRODUCERS) return 0;
    CHECK_OK(brood_queue_join(traffic->queue));
    for (int item = 0; item < PRODUCERS * ITEMS; item++) CHECK_EQ(traffic->seen[item], 1);
    brood_queue_close(traffic->queue);
    return 0;
}

static int consume(void *arg) {
    struct traffic *traffic = arg;
    int least[PRODUCERS] = {0};
    int item = 0;
    int result;
    while ((result = transfer(traffic, (brood_select_case){.get = &item}, item)) == 0) {
        REQUIRE(item >= 0 && item < PRODUCERS * ITEMS);
        CHECK_GE(item, least[item / ITEMS]);
        least[item / ITEMS] = item + 1;
        atomic_fetch_add_explicit(&traffic->seen[item], 1, memory_order_relaxed);
        CHECK_OK(brood_queue_task_done(traffic->queue));
    }
    CHECK_EQ(result, -EPIPE);
    return 0;
}

static void *produce_in_thread(void *traffic) {
    produce(traffic);
    return NULL;
}

static void *consume_in_thread(void *traffic) {
    consume(traffic);
    return NULL;
}

static void run_traffic(bool impatient, bool selecting, bool with_threads) {
    const size_t capacities[] = {1, 5, BROOD_UNBOUNDED};
    for (size_t i = 0; i < TEST_LENGTH(capacities); i++) {
        struct traffic traffic = {
            .queue = int_queue(capacities[i]), .impatient = impatient, .selecting = selecting};
        pthread_t threads[2];
        brood_group group;
        brood_group_open(&group, NULL);
        for (unsigned n = with_threads; n < PRODUCERS; n++) SPAWN_ON(n, &group, produce, &traffic);
        for (unsigned n = with_threads; n < CONSUMERS; n++)
            SPAWN_ON(3 * n, &group, consume, &traffic);
        if (with_threads) {
            threads[0] = test_thread_start(produce_in_thread, &traffic);
            threads[1] = test_thread_start(consume_in_thread, &traffic);
        }
        CHECK_OK(brood_group_join(&group, 0));
        for (int n = 0; with_threads && n < 2; n++) test_thread_join(threads[n]);
        brood_queue_destroy(traffic.queue);
    }
}

TASK_TEST(every_item_arrives_once_and_in_its_producers_order) {
    run_traffic(false, false, false);
}

TASK_TEST(plain_threads_share_a_queue_with_tasks) {
    run_traffic(false, false, true);
}

TASK_TEST(no_item_is_lost_or_doubled_by_timeouts) {
    run_traffic(true, false, false);
}

TASK_TEST(no_item_is_lost_among_selects_timeouts_and_threads) {
    run_traffic(true, true, true);
}

enum { POSTERS = 10 };

struct posted {
    brood_queue *queue;
    sem_t items, room;
};

static void *put_then_post(void *arg) {
    struct posted *posted = arg;
    for (int i = 0; i < ITEMS; i++) {
        CHECK_OK(sem_wait(&posted->room));
        CHECK_OK(brood_queue_try_put(posted->queue, &i));
        CHECK_OK(sem_post(&posted->items));
    }
    return NULL;
}

static void *wait_then_get(void *arg) {
    struct posted *posted = arg;
    for (int i = 0; i < POSTERS * ITEMS / 2; i++) {
        int item;
        CHECK_OK(sem_wait(&posted->items));
        CHECK_OK(brood_queue_try_get(posted->queue, &item));
        CHECK_OK(sem_post(&posted->room));
    }
    return NULL;
}

PLAIN_TEST(try_calls_never_report_empty_or_full_falsely) {
    enum { CAPACITY = 13 };
    for (int bounded = 0; bounded <= 1; bounded++) {
        struct posted posted = {.queue = int_queue(bounded ? CAPACITY : BROOD_UNBOUNDED)};
        pthread_t threads[POSTERS + 2];
        CHECK_OK(sem_init(&posted.items, 0, 0));
        CHECK_OK(sem_init(&posted.room, 0, CAPACITY));
        for (size_t i = 0; i < TEST_LENGTH(threads); i++)
            threads[i] = test_thread_start(i < POSTERS ? put_then_post : wait_then_get, &posted);
        for (size_t i = 0; i < TEST_LENGTH(threads); i++) test_thread_join(threads[i]);
        brood_queue_destroy(posted.queue);
    }
}

struct closing {
    brood_queue *queue;
    atomic_int put, taken;
};

static int put_until_closed(void *arg) {
    struct closing *closing = arg;
    while (brood_queue_put(closing->queue, &(int){0}) == 0) closing->put++;
    return 0;
}

static int get_until_closed(void *arg) {
    struct closing *closing = arg;
    for (int item; brood_queue_get(closing->queue, &item) == 0;) closing->taken++;
    return 0;
}

TASK_TEST(put_that_races_a_close_is_either_refused_or_delivered) {
    for (int round = 0; round < TEST_ROUNDS(100); round++) {
        struct closing closing = {.queue = int_queue(round % 4 ? round % 4 : 1000)};
        brood_group group;
        brood_group_open(&group, NULL);
        for (unsigned i = 0; i < 5; i++)
            SPAWN_ON(i, &group, i < 3 ? put_until_closed : get_until_closed, &closing);
        CHECK_OK(brood_sleep(BROOD_US(round)));
        brood_queue_close(closing.queue);
        CHECK_OK(brood_group_join(&group, 0));
        CHECK_EQ(closing.taken, closing.put);
        brood_queue_destroy(closing.queue);
    }
}

static void *put_and_get(void *queue) {
    int item = 5;
    CHECK_OK(brood_queue_get(queue, &item));
    CHECK_EQ(item, 1);
    CHECK_OK(brood_queue_put(queue, &(int){2}));
    return NULL;
}

TASK_TEST(queue_stays_usable_while_its_only_user_hogs_the_worker) {
    brood_queue *queue = int_queue(1);
    int item = 1;
    for (int i = 0; i < 1000; i++) {
        CHECK_OK(brood_queue_put(queue, &item));
        CHECK_OK(brood_queue_get(queue, &item));
    }
    CHECK_OK(brood_queue_put(queue, &item));
    test_thread_join(test_thread_start(put_and_get, queue));
    CHECK_OK(brood_queue_try_get(queue, &item));
    CHECK_EQ(item, 2);
    brood_queue_destroy(queue);
}

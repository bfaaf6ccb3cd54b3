// Select: of several queue operations, exactly one takes effect.
#include "tasks.h"

struct pair {
    brood_queue *queues[2];
    int items[2];
    brood_select_case gets[2];
};

static void open_pair(struct pair *pair, size_t capacity) {
    for (int i = 0; i < 2; i++) {
        pair->queues[i] = int_queue(capacity);
        pair->items[i] = -1;
        pair->gets[i] = (brood_select_case){.queue = pair->queues[i], .get = &pair->items[i]};
    }
}

static void close_pair(struct pair *pair) {
    for (int i = 0; i < 2; i++) brood_queue_destroy(pair->queues[i]);
}

static int put_seven(void *queue) {
    return brood_queue_put(queue, &(int){7});
}

TASK_TEST(select_does_only_the_ready_case) {
    struct pair pair;
    open_pair(&pair, 1);
    CHECK_EQ(brood_try_select(pair.gets, 2), -EAGAIN);
    CHECK_OK(put_seven(pair.queues[1]));
    CHECK_EQ(brood_select(pair.gets, 2), 1);
    CHECK_OK(pair.gets[1].result);
    CHECK_EQ(pair.items[0], -1);
    CHECK_EQ(pair.items[1], 7);
    close_pair(&pair);
}

TASK_TEST(select_takes_turns_among_ready_cases) {
    struct pair pair;
    open_pair(&pair, 100);
    for (int i = 0; i < 200; i++) CHECK_OK(put_seven(pair.queues[i % 2]));
    for (int i = 0; i < 100; i++) CHECK_GE(brood_select(pair.gets, 2), 0);
    CHECK_EQ(brood_queue_length(pair.queues[0]) + brood_queue_length(pair.queues[1]), 100);
    CHECK_LE(brood_queue_length(pair.queues[0]), 80);
    CHECK_LE(brood_queue_length(pair.queues[1]), 80);
    close_pair(&pair);
}

TASK_TEST(alternating_selects_each_take_turns) {
    struct pair pairs[2];
    for (int i = 0; i < 2; i++) open_pair(&pairs[i], 100);
    for (int i = 0; i < 400; i++) CHECK_OK(put_seven(pairs[i / 200].queues[i % 2]));
    for (int i = 0; i < 200; i++) CHECK_GE(brood_select(pairs[i % 2].gets, 2), 0);
    for (int i = 0; i < 4; i++) CHECK_LE(brood_queue_length(pairs[i / 2].queues[i % 2]), 80);
    for (int i = 0; i < 2; i++) close_pair(&pairs[i]);
}

TASK_TEST(select_reports_a_closed_queue_in_its_case) {
    struct pair pair;
    open_pair(&pair, 1);
    brood_queue_close(pair.queues[1]);
    CHECK_EQ(brood_select(pair.gets, 2), 1);
    CHECK_EQ(pair.gets[1].result, -EPIPE);
    pair.gets[1] = (brood_select_case){.queue = pair.queues[1], .put = pair.items};
    CHECK_EQ(brood_try_select(pair.gets, 2), 1);
    CHECK_EQ(pair.gets[1].result, -EPIPE);
    pair.gets[1].queue = NULL;
    CHECK_EQ(brood_try_select(pair.gets, 2), -EAGAIN);
    close_pair(&pair);
}

TASK_TEST(select_takes_from_one_case_up_to_the_most) {
    static brood_select_case cases[BROOD_SELECT_MAX + 1];
    struct pair pair;
    open_pair(&pair, 1);
    CHECK_EQ(brood_select(pair.gets, 0), -EINVAL);
    CHECK_EQ(brood_select(&(brood_select_case){0}, 1), -EINVAL);
    for (size_t i = 0; i < TEST_LENGTH(cases); i++) cases[i] = pair.gets[i == 1000];
    CHECK_EQ(brood_select(cases, BROOD_SELECT_MAX + 1), -EINVAL);
    CHECK_EQ(brood_try_select(cases, BROOD_SELECT_MAX + 1), -EINVAL);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(0, &group, put_seven, pair.queues[1]);
    CHECK_EQ(brood_select(cases, BROOD_SELECT_MAX), 1000);
    CHECK_OK(brood_group_join(&group, 0));
    close_pair(&pair);
}

static int select_once(void *arg) {
    struct pair *pair = arg;
    return brood_select(pair->gets, 2);
}

static int get_one(void *queue) {
    int item;
    return brood_queue_get(queue, &item);
}

TASK_TEST(select_woken_by_two_queues_passes_one_wake_up_on) {
    struct pair pair;
    brood_group group;
    open_pair(&pair, 1);
    OPEN(&group, .same_worker = true);
    SPAWN(&group, select_once, &pair);
    settle();
    for (int i = 0; i < 2; i++) SPAWN(&group, get_one, pair.queues[i]);
    settle();
    for (int i = 0; i < 2; i++) CHECK_OK(put_seven(pair.queues[i]));
    settle();
    CHECK_EQ(brood_queue_length(pair.queues[0]) + brood_queue_length(pair.queues[1]), 0);
    CHECK_LE((pair.items[0] == 7) + (pair.items[1] == 7), 1);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    close_pair(&pair);
}

enum { EXCHANGES = TEST_ROUNDS(2000) };

struct exchange {
    struct pair pair;
    atomic_int balance[2];
};

static void select_repeatedly(struct exchange *exchange, bool putting) {
    for (int i = 0; i < EXCHANGES; i++) {
        int items[2] = {putting ? 0 : -1, putting ? 1 : -1};
        brood_select_case cases[2];
        for (int n = 0; n < 2; n++)
            cases[n] = (brood_select_case){.queue = exchange->pair.queues[n],
                                           .get = putting ? NULL : &items[n],
                                           .put = putting ? &items[n] : NULL};
        const int chosen = brood_select(cases, 2);
        REQUIRE(chosen == 0 || chosen == 1);
        CHECK_EQ(items[chosen], chosen);
        if (!putting) CHECK_EQ(items[!chosen], -1);
        exchange->balance[chosen] += putting ? 1 : -1;
    }
}

static int select_puts(void *exchange) {
    select_repeatedly(exchange, true);
    return 0;
}

static int select_gets(void *exchange) {
    select_repeatedly(exchange, false);
    return 0;
}

static void *select_gets_in_thread(void *exchange) {
    select_gets(exchange);
    return NULL;
}

TASK_TEST(selects_on_both_sides_each_do_exactly_one_operation) {
    struct exchange exchange = {0};
    brood_group group;
    open_pair(&exchange.pair, 1);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 5; i++)
        SPAWN_ON(i, &group, i < 3 ? select_puts : select_gets, &exchange);
    const pthread_t thread = test_thread_start(select_gets_in_thread, &exchange);
    CHECK_OK(brood_group_join(&group, 0));
    test_thread_join(thread);
    CHECK_EQ(exchange.balance[0], 0);
    CHECK_EQ(exchange.balance[1], 0);
    close_pair(&exchange.pair);
}

// The batch helper: bounds, order, placement and stopping. ledger_run() checks every run as well.
#include "ledger.h"

static int yield_by_item(struct ledger *ledger, int item) {
    (void)ledger;
    int result = 0;
    for (int i = 0; i < item % 4 && result == 0; i++) result = brood_yield();
    return result;
}

static int wait_forever(struct ledger *ledger, int item) {
    (void)ledger, (void)item;
    return task_wait_forever(NULL);
}

TASK_TEST(every_item_reaches_the_sink_in_any_shape) {
    static const unsigned sizes[] = {1, 3, 64};
    for (unsigned shape = 0; shape < 36; shape++) {
        struct ledger ledger = {
            .count = shape % 9 == 8 ? TEST_ROUNDS(5000) : 60,
            .work = shape / 9 % 2 ? yield_by_item : NULL,
            .options = {.concurrency = sizes[shape % 3],
                        .capacity = sizes[shape / 3 % 3],
                        .ordered = shape / 18},
        };
        CHECK_OK(ledger_run(&ledger));
        CHECK_EQ(ledger.summary.succeeded, ledger.count);
    }
}

TASK_TEST(empty_input_succeeds) {
    CHECK_OK(ledger_run(&(struct ledger){.count = 0}));
}

static int put_three(void *context, brood_batch *batch) {
    (void)context;
    int result = 0;
    for (int i = 0; i < 3 && result == 0; i++) result = brood_batch_put(batch, NULL);
    return result;
}

static int count_item(void *counter, void *item, void *result) {
    (void)item, (void)result;
    return task_count(counter);
}

TASK_TEST(only_produce_and_process_are_needed) {
    atomic_int count = 0;
    const brood_batch_options options = {
        .produce = put_three, .process = count_item, .context = &count};
    CHECK_OK(brood_batch_run(&options, NULL));
    CHECK_EQ(count, 3);
}

TASK_TEST(impossible_options_are_refused, .workers = 1) {
    CHECK_EQ(brood_batch_run(NULL, NULL), -EINVAL);
    brood_batch_options options = {.produce = put_three, .process = count_item};
    options.capacity = BROOD_UNBOUNDED;
    CHECK_EQ(brood_batch_run(&options, NULL), -EINVAL);
    CHECK_CONTAINS(brood_error_message(-EINVAL), "capacity");
    options.capacity = 1;
    options.item_size = SIZE_MAX;
    CHECK_EQ(brood_batch_run(&options, NULL), -EINVAL);
    options.item_size = 0;
    options.retry.backoff = -1;
    CHECK_EQ(brood_batch_run(&options, NULL), -EINVAL);
}

static int meet_the_others(struct ledger *ledger, int item) {
    (void)item;
    if (++ledger->counter == (int)ledger->options.concurrency) brood_event_set(&ledger->event);
    return brood_event_wait(&ledger->event);
}

TASK_TEST(the_whole_concurrency_is_used) {
    for (unsigned concurrency = 1; concurrency < 40; concurrency += 3) {
        struct ledger ledger = {.count = (int)concurrency,
                                .work = meet_the_others,
                                .options = {.concurrency = concurrency, .capacity = 1}};
        CHECK_OK(ledger_run(&ledger));
        CHECK_EQ(ledger.most_working, concurrency);
    }
}

// The last items hold their threads until there is one on every worker.
static int hog_at_the_end(struct ledger *ledger, int item) {
    const int workers = (int)brood_worker_count();
    if (item < ledger->count - workers) return 0;
    ledger->counter++;
    hog_until(&ledger->counter, workers);
    return 0;
}

TASK_TEST(heavy_items_reach_every_worker, .min_workers = 2) {
    CHECK_OK(
        ledger_run(&(struct ledger){.count = (int)brood_worker_count(), .work = hog_at_the_end}));
}

TASK_TEST(heavy_items_after_tiny_ones_reach_every_worker, .min_workers = 2) {
    struct ledger ledger = {.count = 20000, .work = hog_at_the_end, .options.capacity = 20000};
    CHECK_OK(ledger_run(&ledger));
}

static int compute_until_neighbour_runs(struct ledger *ledger, int item) {
    (void)item;
    ledger->counter++;
    hog_for(BROOD_US(20));
    return brood_event_is_set(&ledger->event) ? -EINTR : 0;
}

static int interrupt_from_every_worker(void *arg) {
    struct ledger *ledger = arg;
    while (ledger->counter < 100) CHECK_OK(brood_yield());
    for (unsigned i = 0; i < brood_worker_count(); i++) CHECK_OK(brood_move(i));
    return task_set_event(&ledger->event);
}

TASK_TEST(items_that_never_wait_leave_room_for_other_tasks) {
    struct ledger ledger = {
        .count = 200000, .work = compute_until_neighbour_runs, .options.capacity = 200000};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, interrupt_from_every_worker, &ledger);
    CHECK_EQ(ledger_run(&ledger), -EINTR);
    CHECK_LE(ledger.counter, ledger.count / 2);
    CHECK_OK(brood_group_join(&group, 0));
}

// Each item outlasts a turn, so a task that keeps yielding sees them one by one.
static int outlast_a_turn(struct ledger *ledger, int item) {
    (void)item;
    CHECK_LE(++ledger->counter, 2);
    hog_for(BROOD_US(250));
    return 0;
}

static int keep_resetting(void *counter) {
    int result;
    while ((result = brood_yield()) == 0) atomic_store((atomic_int *)counter, 0);
    return result;
}

TASK_TEST(runners_give_way_after_every_turn, .workers = 1) {
    struct ledger ledger = {.count = 200, .work = outlast_a_turn};
    BROOD_AUTO_GROUP(group, NULL);
    SPAWN(&group, keep_resetting, &ledger.counter);
    settle();
    CHECK_OK(ledger_run(&ledger));
}

static int first_waits_for_event(struct ledger *ledger, int item) {
    return item == 0 ? brood_event_wait(&ledger->event) : 0;
}

static int set_event_after_five(struct ledger *ledger, int item) {
    (void)item;
    if (ledger->sunk == 4) brood_event_set(&ledger->event);
    return 0;
}

TASK_TEST(unordered_results_overtake_a_slow_item) {
    struct ledger ledger = {.count = 6,
                            .work = first_waits_for_event,
                            .on_outcome = set_event_after_five,
                            .options = {.concurrency = 2, .capacity = 1}};
    CHECK_OK(ledger_run(&ledger));
    CHECK_EQ(ledger.items[0].turn, 5);
}

// The first item ends once the window behind it is full, and has stayed so for a while.
static int first_outlasts_the_window(struct ledger *ledger, int item) {
    if (item > 0) return task_count(&ledger->counter);
    yield_until(&ledger->counter, 6);
    sleep_shielded(BROOD_MS(2));
    CHECK_EQ(ledger->counter, 6);
    return 0;
}

TASK_TEST(ordered_results_behind_a_slow_item_are_bounded) {
    struct ledger ledger = {.count = 100,
                            .work = first_outlasts_the_window,
                            .options = {.concurrency = 3, .capacity = 4, .ordered = true}};
    CHECK_OK(ledger_run(&ledger));
    CHECK_EQ(ledger.most_alive, 8);
}

static int dawdle(struct ledger *ledger, int item) {
    (void)ledger;
    return item == 20 ? brood_fail(-ENOSPC, "sink is full") : brood_sleep(BROOD_US(100));
}

TASK_TEST(slow_sink_holds_back_an_endless_input_and_its_error_stops_it) {
    struct ledger ledger = {.count = LEDGER_ENDLESS,
                            .on_outcome = dawdle,
                            .options = {.concurrency = 4, .capacity = 2, .ordered = true}};
    CHECK_EQ(ledger_run(&ledger), -ENOSPC);
    CHECK_STR(brood_error_message(-ENOSPC), "sink is full");
    CHECK_EQ(ledger.sunk, 21);
}

static int second_fails(struct ledger *ledger, int item) {
    if (item == 1) return brood_fail(-EIO, "item %d is bad", item);
    return ledger->options.on_failure == BROOD_BATCH_STOP ? task_wait_forever(NULL) : item;
}

TASK_TEST(failure_stops_the_batch_by_default) {
    struct ledger ledger = {.count = LEDGER_ENDLESS, .work = second_fails, .options.ordered = true};
    CHECK_EQ(ledger_run(&ledger), -EIO);
    CHECK_STR(brood_error_message(-EIO), "item 1 is bad");
    CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_CANCELLED);
    CHECK_EQ(ledger.items[1].outcome.status, BROOD_ITEM_FAILED);
    CHECK_STR(ledger.items[1].message, "item 1 is bad");
    CHECK_EQ(ledger.sunk, 0);
}

TASK_TEST(failure_can_be_reported_instead) {
    struct ledger ledger = {
        .count = 5, .work = second_fails, .options.on_failure = BROOD_BATCH_REPORT};
    CHECK_OK(ledger_run(&ledger));
    CHECK_EQ(ledger.summary.failed, 1);
    CHECK_EQ(ledger.items[1].outcome.code, -EIO);
    CHECK_STR(ledger.items[1].message, "item 1 is bad");
    CHECK_EQ(ledger.items[4].outcome.code, 4);
    CHECK_STR(ledger.items[4].message, "");
}

static int fail_after_three(void *context, brood_batch *batch) {
    const int result = put_three(context, batch);
    return result < 0 ? result : brood_fail(-EBADMSG, "bad input");
}

TASK_TEST(producer_failure_stops_the_batch) {
    atomic_int count = 0;
    brood_batch_summary summary;
    const brood_batch_options options = {
        .produce = fail_after_three, .process = count_item, .context = &count};
    CHECK_EQ(brood_batch_run(&options, &summary), -EBADMSG);
    CHECK_EQ(summary.succeeded + summary.discarded, 3);
}

TASK_TEST(cancelled_batch_fails_even_if_the_producer_ignores_it) {
    BROOD_AUTO_SCOPE(scope, BROOD_MS(2));
    struct ledger ledger = {.count = 50,
                            .work = wait_forever,
                            .deaf_producer = true,
                            .options = {.concurrency = 2, .capacity = 2}};
    CHECK_EQ(ledger_run(&ledger), -ECANCELED);
    CHECK_EQ(ledger.discarded, 50);
    CHECK(!ledger.summary.expired);
}

TASK_TEST(cancel_at_any_moment_loses_no_item) {
    for (int round = 0; round < TEST_ROUNDS(100); round++) {
        BROOD_AUTO_SCOPE(scope, BROOD_US(10 * round));
        struct ledger ledger = {.count = LEDGER_ENDLESS,
                                .work = yield_by_item,
                                .options = {.concurrency = 5, .capacity = 3, .ordered = round % 2}};
        CHECK_EQ(ledger_run(&ledger), -ECANCELED);
    }
}

static int run_inner_batch(struct ledger *ledger, int item) {
    (void)ledger;
    return ledger_run(&(struct ledger){.count = item, .work = yield_by_item});
}

TASK_TEST(batches_nest) {
    CHECK_OK(ledger_run(&(struct ledger){.count = 20, .work = run_inner_batch}));
}

static int use_a_deep_stack(struct ledger *ledger, int item) {
    (void)ledger;
    volatile char frame[1 << 20];
    frame[item] = 1;
    return frame[item];
}

TASK_TEST(items_can_have_larger_stacks) {
    struct ledger ledger = {.count = 4, .work = use_a_deep_stack, .options.stack_size = 4 << 20};
    CHECK_OK(ledger_run(&ledger));
}

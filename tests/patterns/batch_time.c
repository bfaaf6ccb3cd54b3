// The batch helper: deadlines and retries.
#include "ledger.h"

static const brood_time HOUR = BROOD_SEC(3600);

static int second_hangs(struct ledger *ledger, int item) {
    (void)ledger;
    return item == 1 ? task_wait_forever(NULL) : 0;
}

TASK_TEST(item_timeout_is_reported_and_the_batch_goes_on) {
    struct ledger ledger = {.count = 4,
                            .work = second_hangs,
                            .options = {.concurrency = 1, .item_timeout = BROOD_MS(2)}};
    CHECK_OK(ledger_run(&ledger));
    CHECK_EQ(ledger.items[1].outcome.status, BROOD_ITEM_TIMED_OUT);
    CHECK_EQ(ledger.items[1].outcome.code, -ETIMEDOUT);
    CHECK_EQ(ledger.summary.timed_out, 1);
    CHECK_EQ(ledger.summary.succeeded, 3);
}

// With one runner, the previous item's end is a time when this one was still in the queue.
static int check_deadline_is_fresh(struct ledger *ledger, int item) {
    static brood_time previous_end;
    if (item > 0) CHECK_GE(brood_deadline(), previous_end + ledger->options.item_timeout);
    CHECK_LE(brood_deadline(), brood_after(ledger->options.item_timeout));
    const int result = brood_sleep(BROOD_MS(1));
    previous_end = brood_now();
    return result;
}

TASK_TEST(item_deadline_starts_when_it_leaves_the_queue) {
    struct ledger ledger = {.count = 4,
                            .work = check_deadline_is_fresh,
                            .options = {.concurrency = 1, .capacity = 4, .item_timeout = HOUR}};
    CHECK_OK(ledger_run(&ledger));
}

static int return_counter(struct ledger *ledger, int item) {
    (void)item;
    return ledger->counter;
}

TASK_TEST(own_timeout_or_cancel_is_a_failure) {
    static const int codes[] = {-ETIMEDOUT, -ECANCELED};
    for (size_t i = 0; i < TEST_LENGTH(codes); i++) {
        struct ledger ledger = {.count = 1,
                                .work = return_counter,
                                .counter = codes[i],
                                .options = {.item_timeout = HOUR, .timeout = HOUR}};
        CHECK_EQ(ledger_run(&ledger), codes[i]);
        CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_FAILED);
        CHECK(!ledger.summary.expired);
    }
}

static int hang(struct ledger *ledger, int item) {
    (void)ledger, (void)item;
    return task_wait_forever(NULL);
}

TASK_TEST(batch_timeout_is_not_an_item_timeout) {
    struct ledger ledger = {.count = LEDGER_ENDLESS,
                            .work = hang,
                            .options = {.item_timeout = HOUR, .timeout = BROOD_MS(3)}};
    CHECK_EQ(ledger_run(&ledger), -ETIMEDOUT);
    CHECK(ledger.summary.expired);
    CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_CANCELLED);
    CHECK_EQ(ledger.sunk, 0);
}

TASK_TEST(batch_timeout_ends_items_that_never_wait) {
    struct ledger ledger = {.count = LEDGER_ENDLESS, .options.timeout = BROOD_MS(3)};
    CHECK_EQ(ledger_run(&ledger), -ETIMEDOUT);
}

static int succeed_third_time(struct ledger *ledger, int item) {
    (void)item;
    const int attempt = ++ledger->counter;
    return attempt < 3 ? brood_fail(-ECONNRESET, "attempt %d failed", attempt) : 0;
}

// One item, whose failure is reported.
static int run_with_retries(struct ledger *ledger, brood_retry_options retry) {
    ledger->count = 1;
    ledger->options.on_failure = BROOD_BATCH_REPORT;
    ledger->options.retry = retry;
    return ledger_run(ledger);
}

TASK_TEST(nothing_is_retried_by_default) {
    struct ledger ledger = {.work = succeed_third_time};
    CHECK_OK(run_with_retries(&ledger, (brood_retry_options){0}));
    CHECK_EQ(ledger.counter, 1);
}

TASK_TEST(retries_back_off_until_a_success) {
    struct ledger ledger = {.work = succeed_third_time};
    const brood_time started = brood_now();
    CHECK_OK(run_with_retries(&ledger,
                              (brood_retry_options){.max_attempts = 9, .backoff = BROOD_MS(2)}));
    CHECK_GE(brood_now() - started, BROOD_MS(1 + 2));
    CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_SUCCEEDED);
    CHECK_EQ(ledger.items[0].outcome.attempts, 3);
    CHECK_EQ(ledger.summary.retries, 2);
}

TASK_TEST(retries_end_at_the_most_attempts_with_the_last_failure) {
    struct ledger ledger = {.work = succeed_third_time};
    const brood_retry_options retry = {.max_attempts = 2, .backoff = HOUR, .max_backoff = 1000};
    CHECK_OK(run_with_retries(&ledger, retry));
    CHECK_STR(ledger.items[0].message, "attempt 2 failed");
}

static bool only_timeouts(void *context, const brood_outcome *outcome) {
    (void)context;
    if (outcome->status == BROOD_ITEM_FAILED) CHECK_STR(outcome->message, "attempt 1 failed");
    return outcome->status == BROOD_ITEM_TIMED_OUT;
}

TASK_TEST(caller_says_what_is_retryable) {
    const brood_retry_options retry = {.max_attempts = 3, .backoff = 1, .retryable = only_timeouts};
    struct ledger failing = {.work = succeed_third_time};
    CHECK_OK(run_with_retries(&failing, retry));
    CHECK_EQ(failing.items[0].outcome.attempts, 1);

    struct ledger hanging = {.work = hang, .options.item_timeout = BROOD_US(500)};
    CHECK_OK(run_with_retries(&hanging, retry));
    CHECK_EQ(hanging.items[0].outcome.attempts, 3);
    CHECK_EQ(hanging.items[0].outcome.status, BROOD_ITEM_TIMED_OUT);
}

TASK_TEST(total_deadline_cuts_an_attempt_short) {
    struct ledger ledger = {.work = hang};
    CHECK_OK(run_with_retries(&ledger,
                              (brood_retry_options){.max_attempts = 9, .timeout = BROOD_MS(2)}));
    CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_TIMED_OUT);
    CHECK_EQ(ledger.items[0].outcome.attempts, 1);
}

TASK_TEST(backoff_past_the_total_deadline_is_not_begun) {
    struct ledger ledger = {.work = succeed_third_time};
    const brood_retry_options retry = {.max_attempts = 9, .backoff = 4 * HOUR, .timeout = HOUR};
    CHECK_OK(run_with_retries(&ledger, retry));
    CHECK_STR(ledger.items[0].message, "attempt 1 failed");
}

TASK_TEST(cancel_ends_a_backoff) {
    struct ledger ledger = {.work = succeed_third_time, .options.timeout = BROOD_MS(3)};
    const brood_retry_options retry = {.max_attempts = 9, .backoff = BROOD_FOREVER / 2};
    CHECK_EQ(run_with_retries(&ledger, retry), -ETIMEDOUT);
    CHECK_EQ(ledger.items[0].outcome.status, BROOD_ITEM_CANCELLED);
}

static int count_and_fail(struct ledger *ledger, int item) {
    (void)item;
    ledger->counter++;
    return -EIO;
}

static int stop_once_all_have_tried(struct ledger *ledger, int item) {
    (void)item;
    yield_until(&ledger->counter, ledger->count);
    return -EINTR;
}

// A wait of one to two hours either fits in an hour and a half, or the item gives up at once.
TASK_TEST(backoff_is_jittered, .workers = 1) {
    struct ledger ledger = {
        .count = LEDGER_REMEMBERED,
        .work = count_and_fail,
        .on_outcome = stop_once_all_have_tried,
        .options = {.concurrency = 64,
                    .on_failure = BROOD_BATCH_REPORT,
                    .retry = {.max_attempts = 2, .backoff = 2 * HOUR, .timeout = 3 * HOUR / 2}},
    };
    CHECK_EQ(ledger_run(&ledger), -EINTR);
    int waiting = 0;
    for (int i = 0; i < LEDGER_REMEMBERED; i++) {
        waiting += ledger.items[i].outcome.status == BROOD_ITEM_CANCELLED;
    }
    CHECK_GE(waiting, 1);
}

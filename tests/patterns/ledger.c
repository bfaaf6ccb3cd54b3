#include "ledger.h"

#include <stdio.h>

static uint64_t hash(int item) {
    const uint64_t bits = ((uint64_t)item + 1) * 0x9e3779b97f4a7c15;
    return bits ^ bits >> 29;
}

static int produce(void *context, brood_batch *batch) {
    struct ledger *ledger = context;
    CHECK_EQ(brood_worker_index(), ledger->home);
    while (ledger->produced != ledger->count) {
        const int item = ledger->produced++;
        ledger->unaccounted += hash(item);
        const int alive = ledger->produced - ledger->sunk - ledger->discarded;
        if (alive > ledger->most_alive) ledger->most_alive = alive;
        const int result = brood_batch_put(batch, &item);
        if (result < 0 && !ledger->deaf_producer) return result;
    }
    return 0;
}

static int process(void *context, void *item, void *result) {
    struct ledger *ledger = context;
    const int working = atomic_fetch_add_explicit(&ledger->working, 1, memory_order_relaxed) + 1;
    int most = atomic_load_explicit(&ledger->most_working, memory_order_relaxed);
    while (most < working && !atomic_compare_exchange_weak(&ledger->most_working, &most, working)) {
    }
    if (*(uint64_t *)result != 0) CHECK_EQ(*(uint64_t *)result, 0);
    *(uint64_t *)result = hash(*(int *)item);
    const int code = ledger->work != NULL ? ledger->work(ledger, *(int *)item) : 0;
    atomic_fetch_sub_explicit(&ledger->working, 1, memory_order_relaxed);
    return code;
}

static int account_for(struct ledger *ledger, const brood_outcome *outcome, int turn) {
    const int item = *(const int *)outcome->item;
    ledger->unaccounted -= hash(item);
    CHECK_EQ(outcome->index, item);
    CHECK_EQ(*(const uint64_t *)outcome->result, outcome->attempts > 0 ? hash(item) : 0);
    CHECK_EQ(brood_worker_index(), ledger->home);
    if (item < LEDGER_REMEMBERED) {
        ledger->items[item].outcome = *outcome;
        ledger->items[item].turn = turn;
        snprintf(ledger->items[item].message, sizeof ledger->items->message, "%s",
                 outcome->message);
    }
    return item;
}

static int sink(void *context, const brood_outcome *outcome) {
    struct ledger *ledger = context;
    const int item = account_for(ledger, outcome, ledger->sunk);
    CHECK(outcome->status != BROOD_ITEM_CANCELLED);
    if (ledger->options.ordered) CHECK_EQ(item, ledger->sunk);
    const int result = ledger->on_outcome != NULL ? ledger->on_outcome(ledger, item) : 0;
    ledger->sunk++;
    return result;
}

static void discard(void *context, const brood_outcome *outcome) {
    struct ledger *ledger = context;
    account_for(ledger, outcome, -1);
    ledger->discarded++;
}

int ledger_run(struct ledger *ledger) {
    brood_batch_options *options = &ledger->options;
    options->produce = produce;
    options->process = process;
    options->sink = sink;
    options->discard = discard;
    options->context = ledger;
    options->item_size = sizeof(int);
    options->result_size = sizeof(uint64_t);
    ledger->home = brood_worker_index();
    const int result = brood_batch_run(options, &ledger->summary);

    const brood_batch_summary *summary = &ledger->summary;
    CHECK_EQ(ledger->unaccounted, 0);
    CHECK_EQ(ledger->sunk + ledger->discarded, ledger->produced);
    CHECK_EQ(summary->produced, ledger->produced);
    CHECK_EQ(summary->succeeded + summary->failed + summary->timed_out, ledger->sunk);
    CHECK_EQ(summary->discarded, ledger->discarded);
    CHECK_EQ(ledger->working, 0);
    if (result == 0) CHECK_EQ(ledger->sunk, ledger->count);
    if (options->concurrency > 0) CHECK_LE(ledger->most_working, options->concurrency);
    if (options->concurrency > 0 && options->capacity > 0) {
        CHECK_LE(ledger->most_alive, options->capacity + options->concurrency + 1);
    }
    return result;
}

// One item of a batch: its attempts, its deadlines and the record of how it ended.
#include "batch_state.h"

#include <brood/memory.h>
#include <brood/scope.h>

#include <errno.h>
#include <string.h>

static const char *describe(const struct batch_slot *slot) {
    switch (slot->status) {
    case BROOD_ITEM_SUCCEEDED:
        return "";
    case BROOD_ITEM_TIMED_OUT:
        return "timed out";
    case BROOD_ITEM_CANCELLED:
        return "cancelled";
    case BROOD_ITEM_FAILED:
        break;
    }
    return slot->message != NULL ? slot->message : brood_error_message(slot->code);
}

brood_outcome brood__batch_outcome(const brood_batch *batch, struct batch_slot *slot) {
    return (brood_outcome){
        .item = batch_slot_item(slot),
        .result = batch_slot_result(batch, slot),
        .message = describe(slot),
        .index = slot->index,
        .status = slot->status,
        .code = slot->code,
        .attempts = slot->attempts,
    };
}

// The runner's error list does not outlive its next item. Without memory for a copy, the outcome
// still has its code, and that errno's description.
static void keep_message(struct batch_slot *slot) {
    const char *message = brood_error_message(slot->code);
    const size_t size = strlen(message) + 1;
    slot->message = brood_allocate(size);
    if (slot->message != NULL) memcpy(slot->message, message, size);
}

void brood__batch_forget_message(struct batch_slot *slot) {
    brood_release(slot->message, strlen(slot->message) + 1);
    slot->message = NULL;
}

static void record(struct batch_slot *slot, brood_item_status status, int code) {
    slot->status = status;
    slot->code = code;
}

// Only this function's own scope makes a timeout: the item's own -ETIMEDOUT is a failure.
static void attempt(const brood_batch *batch, struct batch_slot *slot, brood_time timeout) {
    const brood_batch_options *options = &batch->options;
    void *result = batch_slot_result(batch, slot);
    if (options->result_size > 0) memset(result, 0, options->result_size);
    brood_errors_clear();
    slot->attempts++;

    brood_scope scope;
    const bool limited = timeout != BROOD_FOREVER;
    if (limited) brood_scope_enter(&scope, timeout);
    const int returned = options->process(options->context, batch_slot_item(slot), result);
    const int code = limited ? brood_scope_exit(&scope, returned) : returned;

    if (code >= 0) {
        record(slot, BROOD_ITEM_SUCCEEDED, code);
    } else if (code != returned) {
        record(slot, BROOD_ITEM_TIMED_OUT, code);
    } else if (code == -ECANCELED && brood_check() < 0) {
        record(slot, BROOD_ITEM_CANCELLED, code);
    } else {
        record(slot, BROOD_ITEM_FAILED, code);
    }
}

static brood_time shorter(brood_time left, brood_time right) {
    return left < right ? left : right;
}

// Draws from the upper half of `span`. The clock is the only entropy, so a simulation replays.
static brood_time jitter(brood_time span, const struct batch_slot *slot) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t bits = (uint64_t)brood_now() + (slot->index + 1) * golden_ratio;
    bits = (bits ^ (bits >> 32)) * golden_ratio;
    bits = (bits ^ (bits >> 29)) * golden_ratio;
    return span - (brood_time)((bits ^ (bits >> 32)) % ((uint64_t)span / 2 + 1));
}

static bool deserves_retry(const brood_batch *batch, struct batch_slot *slot) {
    const brood_retry_options *retry = &batch->options.retry;
    if (slot->status == BROOD_ITEM_SUCCEEDED || slot->status == BROOD_ITEM_CANCELLED) return false;
    if (slot->attempts >= retry->max_attempts) return false;
    if (retry->retryable == NULL) return true;
    const brood_outcome outcome = brood__batch_outcome(batch, slot);
    return retry->retryable(batch->options.context, &outcome);
}

static brood_time time_until(brood_time deadline) {
    return deadline == BROOD_FOREVER ? BROOD_FOREVER : deadline - brood_now();
}

// A wait that would use up the remaining time is not begun, so the last real failure is reported.
static void attempt_with_retries(const brood_batch *batch, struct batch_slot *slot) {
    const brood_retry_options *retry = &batch->options.retry;
    const brood_time deadline = brood_after(retry->timeout);
    brood_time span = shorter(retry->backoff, retry->max_backoff);
    for (;;) {
        attempt(batch, slot, shorter(batch->options.item_timeout, time_until(deadline)));
        if (!deserves_retry(batch, slot)) return;
        const brood_time pause = jitter(span, slot);
        if (pause >= time_until(deadline)) return;
        const int slept = brood_sleep(pause);
        if (slept < 0) {
            record(slot, slept == -ECANCELED ? BROOD_ITEM_CANCELLED : BROOD_ITEM_FAILED, slept);
            return;
        }
        span += shorter(span, retry->max_backoff - span);
    }
}

int brood__batch_work(const brood_batch *batch, struct batch_slot *slot) {
    const brood_batch_options *options = &batch->options;
    if (options->retry.max_attempts > 1) {
        attempt_with_retries(batch, slot);
    } else {
        attempt(batch, slot, shorter(options->item_timeout, options->retry.timeout));
    }
    if (slot->status == BROOD_ITEM_CANCELLED) return -ECANCELED;
    if (slot->status != BROOD_ITEM_FAILED) return 0;
    keep_message(slot);
    return options->on_failure == BROOD_BATCH_STOP ? slot->code : 0;
}

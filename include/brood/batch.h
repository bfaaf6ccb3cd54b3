/// @file
/// Batches: a stream of items worked on by every core, in bounded memory.
///
/// A producer puts items, `process` runs on each, and a sink receives the outcomes. Every item
/// given to brood_batch_put() reaches either `sink` or `discard`, exactly once. `produce`, `sink`
/// and `discard` all run on the caller's worker, so they can share state without a lock.
#pragma once
#include <brood/clock.h>

BROOD_BEGIN_DECLS

/// A running batch, as its producer sees it.
typedef struct brood_batch brood_batch;

/// How an item ended.
typedef enum {
    BROOD_ITEM_SUCCEEDED, ///< `process` returned 0 or more.
    BROOD_ITEM_FAILED,    ///< `process` returned an error, which may be its own -ETIMEDOUT.
    BROOD_ITEM_TIMED_OUT, ///< `item_timeout` or `retry.timeout` cut it short.
    BROOD_ITEM_CANCELLED  ///< The batch stopped first. Only `discard` sees this.
} brood_item_status;

/// An item and what became of it. Its pointers are valid until the callback returns.
typedef struct {
    void *item;               ///< The batch's copy of the item.
    void *result;             ///< What `process` wrote; zeroed before each attempt.
    const char *message;      ///< Why it did not succeed, or "". Never NULL.
    uint64_t index;           ///< Its place in the input, from 0.
    brood_item_status status; ///< How it ended.
    int code;                 ///< What `process` returned, -ETIMEDOUT or -ECANCELED.
    unsigned attempts;        ///< How often `process` ran on it, which may be never.
    uint32_t reserved[5];
} brood_outcome;

/// What an item's failure does to its batch. An item that times out never stops one.
typedef enum {
    BROOD_BATCH_STOP,  ///< The rest are cancelled, and the batch returns the failure.
    BROOD_BATCH_REPORT ///< The sink is told, and the batch goes on.
} brood_batch_policy;

/// When to try an item again. Each wait is drawn from the upper half of a span that starts at
/// `backoff` and doubles up to `max_backoff`. A waiting item counts towards `concurrency`.
typedef struct {
    unsigned max_attempts;  ///< Counting the first. Default: 1, so no retries.
    brood_time backoff;     ///< The span before the second attempt. Default: 100 ms.
    brood_time max_backoff; ///< The longest span. Default: 10 s, or `backoff` if that is longer.
    brood_time timeout;     ///< For all of an item's attempts and waits. Default: none.
    /// Says whether an attempt that failed or timed out is worth another. It runs where `process`
    /// does. Default: all are.
    bool (*retryable)(void *context, const brood_outcome *outcome);
    uint64_t reserved[4];
} brood_retry_options;

/// What a batch does. Only `produce` and `process` must be set.
typedef struct {
    /// Calls brood_batch_put() for each item, in a task of its own. An error stops the batch.
    int (*produce)(void *context, brood_batch *batch);
    /// Works on one item, on any worker. It fails by returning a negative errno.
    int (*process)(void *context, void *item, void *result);
    /// Receives one outcome at a time, in the calling task, and may wait. An error stops the batch;
    /// the item is the sink's either way.
    int (*sink)(void *context, const brood_outcome *outcome);
    /// Receives what a stopped batch did not give to `sink`: an item that brood_batch_put() refuses
    /// at once, and the rest in input order after all work has ended. Some may have succeeded.
    void (*discard)(void *context, const brood_outcome *outcome);
    void *context;        ///< Passed to every callback.
    size_t item_size;     ///< The bytes in an item, which is copied and aligned as malloc.
    size_t result_size;   ///< The bytes in a result, which is aligned as malloc.
    unsigned concurrency; ///< The most items in `process` at once. Default: 16 per worker.
    size_t capacity; ///< Room for more items, queued or waiting for `sink`. Default: `concurrency`.
    bool ordered;    ///< Outcomes reach `sink` in input order. Default: as they come.
    brood_batch_policy on_failure; ///< Default: BROOD_BATCH_STOP.
    brood_time item_timeout;       ///< For each attempt; time in the queue is free. Default: none.
    brood_time timeout;            ///< For the whole batch. Default: none.
    brood_retry_options retry;     ///< Default: no retries.
    size_t stack_size;             ///< For `produce` and `process`. Default: the runtime's.
    uint64_t reserved[8];
} brood_batch_options;

/// What a batch did. `produced` is the sum of the next four counts.
typedef struct {
    uint64_t produced;  ///< Items given to brood_batch_put().
    uint64_t succeeded; ///< Successes given to the sink.
    uint64_t failed;    ///< Failures given to the sink.
    uint64_t timed_out; ///< Timeouts given to the sink.
    uint64_t discarded; ///< Items that did not reach the sink.
    uint64_t retries;   ///< Attempts after an item's first.
    bool expired;       ///< The batch's own `timeout` stopped it.
    uint64_t reserved[8];
} brood_batch_summary;

/// Runs a batch to its end, and fills in `summary` unless that is NULL. At most `capacity` +
/// `concurrency` items and their results exist at once, besides the item being put.
///
/// Returns 0 if every item reached the sink. Otherwise it returns the failure that stopped the
/// batch, which brood_errors() explains; -ETIMEDOUT if `timeout` passed; -ECANCELED; -ENOMEM; or
/// -EINVAL for options that cannot be. No callback is running by then. Tasks only.
BROOD_API BROOD_MUST_USE int brood_batch_run(const brood_batch_options *options,
                                             brood_batch_summary *summary);

/// Copies an item into the batch, waiting for room. Returns 0, or an error for the producer to
/// return, such as -ECANCELED once the batch is stopping. The item is the batch's either way: one
/// that is refused goes to `discard`. For the task that runs `produce`.
BROOD_API BROOD_MUST_USE int brood_batch_put(brood_batch *batch, const void *item);

BROOD_END_DECLS

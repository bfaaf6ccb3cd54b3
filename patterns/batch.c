// The side of a batch that runs on the caller's worker: set-up, puts, the sink and the clean-up.
#include "batch_state.h"

#include <brood/memory.h>
#include <brood/scope.h>

#include <errno.h>
#include <string.h>

enum { CONCURRENCY_PER_WORKER = 16 };

// Keeps every product of a count and a size far from overflow.
static const size_t MOST_SLOTS = (size_t)1 << 24;
static const size_t MOST_BYTES = (size_t)1 << 30;

static brood_time time_or(brood_time given, brood_time fallback) {
    return given != 0 ? given : fallback;
}

static void fill_in_defaults(brood_batch_options *options) {
    if (options->concurrency == 0) {
        options->concurrency = CONCURRENCY_PER_WORKER * brood_worker_count();
    }
    if (options->capacity == 0) options->capacity = options->concurrency;
    options->item_timeout = time_or(options->item_timeout, BROOD_FOREVER);
    options->timeout = time_or(options->timeout, BROOD_FOREVER);

    brood_retry_options *retry = &options->retry;
    retry->timeout = time_or(retry->timeout, BROOD_FOREVER);
    retry->backoff = time_or(retry->backoff, BROOD_MS(100));
    retry->max_backoff = time_or(retry->max_backoff,
                                 retry->backoff > BROOD_SEC(10) ? retry->backoff : BROOD_SEC(10));
}

static int check_options(const brood_batch_options *options) {
    if (options->produce == NULL || options->process == NULL) {
        return brood_fail(-EINVAL, "a batch needs a produce and a process function");
    }
    if (options->capacity > MOST_SLOTS || options->concurrency > MOST_SLOTS) {
        return brood_fail(-EINVAL, "a batch's capacity and concurrency are at most %zu",
                          MOST_SLOTS);
    }
    if (options->item_size > MOST_BYTES || options->result_size > MOST_BYTES) {
        return brood_fail(-EINVAL, "a batch's items and results are at most %zu bytes", MOST_BYTES);
    }
    if (options->retry.backoff < 0 || options->retry.max_backoff < 0) {
        return brood_fail(-EINVAL, "a batch's backoff cannot be negative");
    }
    if (options->on_failure != BROOD_BATCH_STOP && options->on_failure != BROOD_BATCH_REPORT) {
        return brood_fail(-EINVAL, "a batch has no failure policy %d", (int)options->on_failure);
    }
    return 0;
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

// One block holds the crews, the slots and the ring. Slots are touched only when first needed.
static int allocate(brood_batch *batch) {
    const brood_batch_options *options = &batch->options;
    const size_t slots = options->capacity + options->concurrency;
    size_t entries = 1;
    while (entries < slots) entries *= 2;
    const unsigned workers = brood_worker_count();
    batch->crew_count = options->concurrency < workers ? options->concurrency : workers;
    batch->ring_mask = entries - 1;
    batch->result_offset =
        sizeof(struct batch_slot) + round_up(options->item_size, alignof(max_align_t));
    batch->slot_size = round_up(batch->result_offset + options->result_size, BATCH_CACHE_LINE);

    const size_t slots_size = (slots + 1) * batch->slot_size; // one more for a refused item
    batch->memory_size = BATCH_CACHE_LINE + batch->crew_count * sizeof *batch->crews + slots_size +
                         entries * sizeof *batch->ring;
    batch->memory = brood_allocate(batch->memory_size);
    if (batch->memory == NULL) {
        return brood_fail(-ENOMEM, "no memory for a batch of %zu items at once", slots);
    }
    batch->crews = (struct batch_crew *)round_up((uintptr_t)batch->memory, BATCH_CACHE_LINE);
    batch->untouched_slots = (char *)(batch->crews + batch->crew_count);
    batch->ring = (void *)(batch->untouched_slots + slots_size);
    brood_semaphore_init(&batch->room, (unsigned)slots);
    brood__batch_init_crews(batch);
    return 0;
}

// Fills a slot and makes it the newest in use. Until a runner says otherwise it is cancelled.
static struct batch_slot *occupy_slot(brood_batch *batch, const void *item) {
    struct batch_slot *slot = batch->free_slots;
    if (slot != NULL) {
        batch->free_slots = slot->next;
    } else {
        slot = (struct batch_slot *)batch->untouched_slots;
        batch->untouched_slots += batch->slot_size;
    }
    *slot = (struct batch_slot){.older = batch->newest,
                                .index = batch->summary.produced++,
                                .code = -ECANCELED,
                                .status = BROOD_ITEM_CANCELLED};
    if (batch->options.item_size > 0) memcpy(batch_slot_item(slot), item, batch->options.item_size);
    *(batch->newest != NULL ? &batch->newest->newer : &batch->oldest) = slot;
    batch->newest = slot;
    return slot;
}

static void vacate_slot(brood_batch *batch, struct batch_slot *slot) {
    if (slot->attempts > 1) batch->summary.retries += slot->attempts - 1;
    if (slot->message != NULL) brood__batch_forget_message(slot);
    *(slot->older != NULL ? &slot->older->newer : &batch->oldest) = slot->newer;
    *(slot->newer != NULL ? &slot->newer->older : &batch->newest) = slot->older;
    slot->next = batch->free_slots;
    batch->free_slots = slot;
}

static void discard(brood_batch *batch, struct batch_slot *slot) {
    const brood_batch_options *options = &batch->options;
    if (options->discard != NULL) {
        if (slot->attempts == 0) memset(batch_slot_result(batch, slot), 0, options->result_size);
        const brood_outcome outcome = brood__batch_outcome(batch, slot);
        options->discard(options->context, &outcome);
    }
    batch->summary.discarded++;
    vacate_slot(batch, slot);
}

int brood_batch_put(brood_batch *batch, const void *item) {
    if (batch->refusal == 0) batch->refusal = brood_semaphore_acquire(&batch->room);
    struct batch_slot *slot = occupy_slot(batch, item);
    if (batch->refusal < 0) {
        discard(batch, slot);
    } else {
        batch->refusal = brood__batch_publish(batch, slot);
    }
    return batch->refusal;
}

// A producer that was cut short has not ended the input, whatever it returns.
static int run_producer(void *arg) {
    brood_batch *batch = arg;
    const int result = batch->options.produce(batch->options.context, batch);
    if (result < 0) return result;
    if (batch->refusal < 0) return batch->refusal;
    if (brood_check() < 0) return -ECANCELED;
    batch->input_ended = true;
    brood_semaphore_release(&batch->news);
    return 0;
}

static int deliver(brood_batch *batch, struct batch_slot *slot) {
    int result = 0;
    if (batch->options.sink != NULL) {
        const brood_outcome outcome = brood__batch_outcome(batch, slot);
        result = batch->options.sink(batch->options.context, &outcome);
    }
    batch->summary.succeeded += slot->status == BROOD_ITEM_SUCCEEDED;
    batch->summary.failed += slot->status == BROOD_ITEM_FAILED;
    batch->summary.timed_out += slot->status == BROOD_ITEM_TIMED_OUT;
    vacate_slot(batch, slot);
    brood_semaphore_release(&batch->room);
    return result < 0 ? result : 0;
}

// Empties the finished stack, and returns its slots in the order they finished.
static struct batch_slot *collect(brood_batch *batch) {
    // Acquire: pairs with each runner's push.
    struct batch_slot *slot =
        atomic_exchange_explicit(&batch->finished, NULL, memory_order_acquire);
    uint64_t count = atomic_load_explicit(&batch->collected, memory_order_relaxed);
    struct batch_slot *first = NULL;
    for (; slot != NULL; count++) {
        struct batch_slot *earlier = slot->next;
        slot->collected = true;
        slot->next = first;
        first = slot;
        slot = earlier;
    }
    atomic_store_explicit(&batch->collected, count, memory_order_relaxed);
    return first;
}

static int deliver_finished(brood_batch *batch) {
    struct batch_slot *slot = collect(batch);
    int result = 0;
    if (batch->options.ordered) {
        while (result == 0 && batch->oldest != NULL && batch->oldest->collected) {
            result = deliver(batch, batch->oldest);
        }
        return result;
    }
    while (result == 0 && slot != NULL) {
        struct batch_slot *later = slot->next;
        result = deliver(batch, slot);
        slot = later;
    }
    return result;
}

static int run_to_end(brood_batch *batch) {
    const brood_spawn_options producer = {.name = "batch producer",
                                          .stack_size = batch->options.stack_size,
                                          .worker = BROOD_ON_WORKER(brood_worker_index())};
    brood_group_open(&batch->group, NULL);
    int result = brood_spawn_with(&batch->group, run_producer, batch, &producer);
    while (result == 0 && !(batch->input_ended && batch->oldest == NULL)) {
        result = brood_semaphore_acquire(&batch->news);
        if (result == 0) result = deliver_finished(batch);
    }
    const bool complete = result == 0;
    if (complete) brood_group_cancel(&batch->group);
    result = brood_group_join(&batch->group, result);
    // Once the sink has had everything, a cancel can only have met idle runners.
    return complete ? 0 : result;
}

static int run_and_clean_up(brood_batch *batch) {
    brood_scope scope;
    brood_scope_enter(&scope, batch->options.timeout);
    const int joined = run_to_end(batch);
    const int result = brood_scope_exit(&scope, joined);
    batch->summary.expired = result != joined;

    while (batch->oldest != NULL) discard(batch, batch->oldest);
    brood_release(batch->memory, batch->memory_size);
    return batch->summary.expired ? brood_fail(result, "the batch timed out") : result;
}

int brood_batch_run(const brood_batch_options *options, brood_batch_summary *summary) {
    brood_batch batch = {0};
    if (options != NULL) batch.options = *options;
    fill_in_defaults(&batch.options);
    int result = check_options(&batch.options);
    if (result == 0) result = allocate(&batch);
    if (result == 0) result = run_and_clean_up(&batch);
    if (summary != NULL) *summary = batch.summary;
    return result;
}

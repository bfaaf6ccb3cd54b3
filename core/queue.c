#include "core/queue.h"

#include "core/memory.h"
#include "core/runtime.h"

#include <brood/errors.h>

enum { UNBOUNDED_FIRST_BYTES = 1024 };

// After -EAGAIN or -ESTALE in an unbounded queue: moves that end on to a larger ring if that helps.
// Returns 0 to try again.
static NOINLINE int change_ring(struct brood_queue *queue, struct ring *ring, enum ring_end end,
                                int result) {
    if (result == -EAGAIN)
        return end == RING_PUT ? brood__ring_seal(ring, queue->item_size) : -EAGAIN;
    compare_swap(&queue->rings[end], &ring, brood__ring_next(ring));
    return 0;
}

ALWAYS_INLINE int claim_slot(struct brood_queue *queue, enum ring_end end, bool shared,
                             struct ring_claim *claim) {
    for (;;) {
        struct ring *const ring = load_acquire(&queue->rings[end]);
        int result = ring_claim(ring, end, shared, claim);
        if (likely(result == 0) || result == -EPIPE || !queue->unbounded) return result;
        if ((result = change_ring(queue, ring, end, result)) < 0) return result;
    }
}

ALWAYS_INLINE int transfer(struct brood_queue *queue, enum ring_end end, bool shared, void *item) {
    struct ring_claim claim;
    const int result = claim_slot(queue, end, shared, &claim);
    if (likely(result == 0)) ring_complete(claim, end, item, queue->item_size);
    return result;
}

ALWAYS_INLINE int attempt(struct gate *gate, const struct waiter *waiter, bool shared) {
    struct brood_queue *const queue = container_of(gate, struct brood_queue, gate);
    return waiter->line == RING_PUT ? transfer(queue, RING_PUT, shared, waiter->item)
                                    : transfer(queue, RING_GET, shared, waiter->item);
}

static int attempt_shared(struct gate *gate, const struct gate_rules *rules,
                          struct waiter *waiter) {
    (void)rules;
    return attempt(gate, waiter, true);
}

ALWAYS_INLINE int attempt_owned(struct gate *gate, const struct gate_rules *rules,
                                struct waiter *waiter) {
    (void)rules;
    return attempt(gate, waiter, false);
}

static const struct gate_rules shared_rules = {.attempt = attempt_shared,
                                               .offset = offsetof(struct brood_queue, gate)};
static const struct gate_rules owned_rules = {.attempt = attempt_owned};

// Returns true if the caller has the queue to itself, until bias_leave().
static bool enter(struct brood_queue *queue) {
    if (bias_is_shared(&queue->bias)) return false;
    const enum bias_entry entry = brood__bias_enter(&queue->bias, this_worker());
    if (entry == BIAS_REVOKED) { // the owner kept the lines, but had no use for the word
        store_relaxed(&queue->gate.word, gate_has_waiters(&queue->gate) ? GATE_QUEUED : 0);
        bias_share(&queue->bias);
    }
    return entry == BIAS_OWNED;
}

// For the owner: lets through the waiters that now can go, and leaves. They are all its own tasks.
static NOINLINE int serve_and_leave(struct brood_queue *queue) {
    for (bool moved = true; moved;) {
        line_advance(&queue->gate, &owned_rules, RING_GET, false, NULL);
        moved = line_advance(&queue->gate, &owned_rules, RING_PUT, false, NULL);
    }
    bias_leave(&queue->bias);
    return 0;
}

ALWAYS_INLINE void join_line_owned(struct brood_queue *queue, struct waiter *waiter) {
    atomic_init(&waiter->answered, true);
    line_append(&queue->gate, waiter);
}

void brood__queue_join_line(struct brood_queue *queue, struct waiter *waiter) {
    if (enter(queue)) {
        join_line_owned(queue, waiter);
        serve_and_leave(queue);
    } else {
        brood__gate_join(&queue->gate, &shared_rules, waiter);
    }
}

void brood__queue_withdraw(struct brood_queue *queue, struct waiter *waiter) {
    if (enter(queue)) {
        line_remove(&queue->gate, waiter);
        bias_leave(&queue->bias);
    } else {
        brood__gate_withdraw(&queue->gate, &shared_rules, waiter);
    }
}

static const char *waiting_for(enum ring_end end) {
    return end == RING_PUT ? "room in a queue" : "an item from a queue";
}

// For the owner, whose attempt has just failed: leaves, and waits.
static NOINLINE int wait_owned(struct brood_queue *queue, enum ring_end end, void *item,
                               struct task *task) {
    if (unlikely(task->starved)) {
        bias_leave(&queue->bias);
        return may_wait(task);
    }
    struct wait wait;
    wait_init(&wait, task, false);
    struct waiter waiter; // NOLINT(cppcoreguidelines-pro-type-member-init)
    waiter.wait = &wait;
    waiter.item = item;
    waiter.line = (uint8_t)end;
    join_line_owned(queue, &waiter);
    bias_leave(&queue->bias);
    if (likely(wait_finish(&wait, waiting_for(end), queue) == 0)) return waiter.result;
    brood__queue_withdraw(queue, &waiter);
    return -ECANCELED;
}

// For the owner, which has entered. `task` waits if it has to; NULL only tries. The lines need no
// look first: the owner serves them after every change, so whoever is in line could not go either.
ALWAYS_INLINE int operate_owned(struct brood_queue *queue, enum ring_end end, void *item,
                                struct task *task) {
    const int result = transfer(queue, end, false, item);
    if (result == 0 && line_first(&queue->gate, !end)) return serve_and_leave(queue);
    if (result == -EAGAIN && task) return wait_owned(queue, end, item, task);
    bias_leave(&queue->bias);
    return result;
}

// The gate comes first, because once the slot is handed on, only a server may still touch the
// queue: brood_queue_destroy() waits for it.
ALWAYS_INLINE int complete_shared(struct brood_queue *queue, enum ring_end end, void *item,
                                  struct ring_claim claim) {
    struct gate *const gate = &queue->gate;
    const bool serving = load_ordered(&gate->word) && brood__gate_enter(gate, GATE_NEWS_LOOK);
    ring_complete(claim, end, item, queue->item_size);
    if (serving) brood__gate_serve(gate, &shared_rules, GATE_NEWS_LOOK);
    return 0;
}

ALWAYS_INLINE int operate_shared(struct brood_queue *queue, enum ring_end end, void *item,
                                 bool wait) {
    struct gate *const gate = &queue->gate;
    struct task *const task = this_task();
    if (!line_first(gate, end)) {
        struct ring_claim claim;
        int result = claim_slot(queue, end, true, &claim);
        if (result == -EAGAIN && wait && task)
            result = brood__queue_linger(queue, end, task, &claim);
        if (likely(result == 0)) return complete_shared(queue, end, item, claim);
        if (result != -EAGAIN || !wait) return result;
    }
    if (!wait) return brood__gate_try(gate, &shared_rules, end, item);
    return brood__gate_wait(gate, &shared_rules, task, end, item, waiting_for(end));
}

ALWAYS_INLINE int operate(struct brood_queue *queue, enum ring_end end, void *item, bool wait) {
    if (!bias_is_shared(&queue->bias) && enter(queue)) {
        return operate_owned(queue, end, item, wait ? this_task() : NULL);
    }
    return operate_shared(queue, end, item, wait);
}

static NOINLINE int put_unhurried(struct brood_queue *queue, void *item, bool wait) {
    return operate(queue, RING_PUT, item, wait);
}

static NOINLINE int get_unhurried(struct brood_queue *queue, void *item, bool wait) {
    return operate(queue, RING_GET, item, wait);
}

ALWAYS_INLINE int operate_unhurried(struct brood_queue *queue, enum ring_end end, void *item,
                                    bool wait) {
    return end == RING_PUT ? put_unhurried(queue, item, wait) : get_unhurried(queue, item, wait);
}

static NOINLINE int operate_after_checkpoint(struct brood_queue *queue, enum ring_end end,
                                             void *item, struct task *task) {
    return brood__checkpoint(task) < 0 ? -ECANCELED : operate_unhurried(queue, end, item, true);
}

static NOINLINE int put_owned(struct brood_queue *queue, void *item, struct task *task) {
    return operate_owned(queue, RING_PUT, item, task);
}

static NOINLINE int get_owned(struct brood_queue *queue, void *item, struct task *task) {
    return operate_owned(queue, RING_GET, item, task);
}

// For the owner, which has entered: moves a word if the first attempt can.
ALWAYS_INLINE bool move_word(struct brood_queue *queue, enum ring_end end, void *item) {
    struct ring_claim claim;
    if (!ring_claim_quickly(load_relaxed(&queue->rings[end]), end, false, &claim)) return false;
    ring_complete(claim, end, item, sizeof(void *));
    return true;
}

// Is serve_and_leave(), after one word has made way for this line. Once its first waiter has gone,
// the queue is as it was before, when nobody could.
ALWAYS_INLINE int serve_first_and_leave(struct brood_queue *queue, enum ring_end end) {
    struct waiter *const waiter = line_first(&queue->gate, end);
    struct wait *const wait = waiter->wait;
    struct task *const task = wait->task;
    // A select may be granted elsewhere at any moment. Any other wait is open while it is parked.
    if (unlikely(wait->several || task->state != TASK_PARKED ||
                 !move_word(queue, end, waiter->item))) {
        return serve_and_leave(queue);
    }
    line_grant(&queue->gate, waiter, 0);
    wake_local(task);
    bias_leave(&queue->bias);
    return 0;
}

static NOINLINE int serve_getter_and_leave(struct brood_queue *queue) {
    return serve_first_and_leave(queue, RING_GET);
}

static NOINLINE int serve_putter_and_leave(struct brood_queue *queue) {
    return serve_first_and_leave(queue, RING_PUT);
}

// The commonest cases, of words and their owner, save no register.
ALWAYS_INLINE int operate_blocking(struct brood_queue *queue, enum ring_end end, void *item) {
    struct worker *const worker = this_worker();
    struct task *const task = likely(worker) ? worker->current : NULL;
    if (unlikely(!task)) return operate_unhurried(queue, end, item, true);
    if (checkpoint_due(worker, task)) return operate_after_checkpoint(queue, end, item, task);
    if (!bias_try_enter(&queue->bias, worker)) return operate_unhurried(queue, end, item, true);

    if (likely(queue->item_size == sizeof(void *))) {
        if (likely(move_word(queue, end, item))) {
            if (unlikely(line_first(&queue->gate, !end)))
                return end == RING_PUT ? serve_getter_and_leave(queue)
                                       : serve_putter_and_leave(queue);
            bias_leave(&queue->bias);
            return 0;
        }
        const bool grows = end == RING_PUT && queue->unbounded;
        if (!grows && !ring_is_finished(load_relaxed(&queue->rings[end])))
            return wait_owned(queue, end, item, task);
    }
    return end == RING_PUT ? put_owned(queue, item, task) : get_owned(queue, item, task);
}

// A put only reads its item.
static void *as_item(const void *item) {
    return (void *)(uintptr_t)item;
}

int brood_queue_put(brood_queue *queue, const void *item) {
    return operate_blocking(queue, RING_PUT, as_item(item));
}

int brood_queue_get(brood_queue *queue, void *item) {
    return operate_blocking(queue, RING_GET, item);
}

int brood__queue_try(struct brood_queue *queue, enum ring_end end, void *item) {
    return operate_unhurried(queue, end, item, false);
}

int brood_queue_try_put(brood_queue *queue, const void *item) {
    return put_unhurried(queue, as_item(item), false);
}

int brood_queue_try_get(brood_queue *queue, void *item) {
    return get_unhurried(queue, item, false);
}

void brood_queue_close(brood_queue *queue) {
    if (enter(queue)) {
        brood__ring_close(load_acquire(&queue->rings[RING_PUT]));
        serve_and_leave(queue);
        return;
    }
    fetch_add(&queue->visitors, 1);
    brood__ring_close(load_acquire(&queue->rings[RING_PUT]));
    gate_tell(&queue->gate, &shared_rules, GATE_NEWS_LOOK);
    fetch_sub(&queue->visitors, 1);
}

int brood_queue_create(brood_queue **queue, size_t capacity, size_t item_size) {
    *queue = NULL;
    if (capacity == 0) return brood_fail(-EINVAL, "a queue's capacity must be at least 1");
    const bool unbounded = capacity == BROOD_UNBOUNDED;
    if (unbounded)
        capacity =
            item_size < UNBOUNDED_FIRST_BYTES ? UNBOUNDED_FIRST_BYTES / (item_size + 8) + 1 : 1;

    struct ring *ring = NULL;
    const int result = brood__ring_create(&ring, capacity, item_size);
    struct brood_queue *const created = result == 0 ? brood_allocate(sizeof *created) : NULL;
    if (!created) {
        brood__ring_destroy(ring);
        return brood_fail(result < 0 ? result : -ENOMEM, "a queue of %zu items of %zu bytes %s",
                          capacity, item_size,
                          result == -EINVAL ? "overflows the address space"
                                            : "does not fit in memory");
    }
    *created = (struct brood_queue){
        .rings = {ring, ring}, .item_size = item_size, .unbounded = unbounded, .first_ring = ring};
    *queue = created;
    return 0;
}

void brood_queue_destroy(brood_queue *queue) {
    if (!queue) return;
    // Whoever let the last user finish may not have left yet.
    for (unsigned spins = 0;
         load_acquire(&queue->visitors) ||
         (load_acquire(&queue->gate.word) | load_acquire(&queue->joiners.word)) & GATE_SERVED;) {
        await_other_thread(&spins);
    }
    if (gate_has_waiters(&queue->gate) || gate_has_waiters(&queue->joiners)) {
        brood__panic("brood_queue_destroy() on a queue that is being waited on");
    }
    brood__ring_destroy(queue->first_ring);
    brood_release(queue, sizeof *queue);
}

// A worker's unstarted tasks. The owner pushes and pops at the bottom with plain loads and stores;
// thieves take a batch from the top, and pay for the synchronisation of both sides.
//
//   thief:  claim the top n jobs (CAS) -> fence_heavy -> read bottom, copy -> commit (CAS)
//   owner:  lower bottom               -> fence_light -> read the claim
//
// Either the thief sees the lower bottom and takes less, or the owner sees the claim. An owner that
// needs a claimed job voids the claim, and the thief's commit fails. So the owner never waits.
#pragma once
#include "core/atomic.h"

#include <brood/base.h>

struct group;

struct job {
    brood_fn fn; // NULL: `arg` is a struct order
    void *arg;
    struct group *group;
};

// Atomic because a thief whose claim is void may still be reading while the owner writes.
struct job_slot {
    _Atomic(brood_fn) fn;
    _Atomic(void *) arg;
    _Atomic(struct group *) group;
};

struct job_array {
    struct job_array *outgrown; // kept until the deque is destroyed: a thief may be reading it
    uint32_t mask;
    struct job_slot slots[];
};

struct deque {
    _Atomic uint64_t top;       // bits 0-31: the oldest job's index; 32-43: the claim; 44-63: a tag
    _Atomic uint32_t bottom;    // one past the newest job; written by the owner
    _Atomic uint32_t emptyings; // how often the owner has popped the last job
    _Atomic(struct job_array *) array;
    uint32_t mask; // the owner's copy of array->mask
};

enum { DEQUE_STEAL_MAX = 256 };

// `capacity` is a power of two. Returns false if there is no memory.
bool brood__deque_init(struct deque *deque, uint32_t capacity);
void brood__deque_destroy(struct deque *deque);
bool brood__deque_grow(struct deque *deque);
bool brood__deque_contest(struct deque *deque, uint32_t index);

// For the owner: takes the oldest job.
bool brood__deque_pop_oldest(struct deque *deque, struct job *job);

// Moves some of `victim`'s oldest jobs to the caller's empty deque. Returns how many.
uint32_t brood__deque_steal(struct deque *own, struct deque *victim);

ALWAYS_INLINE uint32_t top_index(uint64_t top) {
    return (uint32_t)top;
}

ALWAYS_INLINE int32_t top_claim(uint64_t top) {
    return (int32_t)(top >> 32 & 0xfff);
}

// Any thread. To a thief it is an estimate, and may be -1.
ALWAYS_INLINE int32_t deque_length(const struct deque *deque) {
    return (int32_t)(load_relaxed(&deque->bottom) - top_index(load_relaxed(&deque->top)));
}

ALWAYS_INLINE struct job_slot *deque_slot(const struct deque *deque, uint32_t index) {
    return &load_relaxed(&deque->array)->slots[index & deque->mask];
}

ALWAYS_INLINE struct job slot_read(const struct job_slot *slot) {
    return (struct job){load_relaxed(&slot->fn), load_relaxed(&slot->arg),
                        load_relaxed(&slot->group)};
}

ALWAYS_INLINE void slot_write(struct job_slot *slot, struct job job) {
    store_relaxed(&slot->fn, job.fn);
    store_relaxed(&slot->arg, job.arg);
    store_relaxed(&slot->group, job.group);
}

// Returns false if the deque is full.
ALWAYS_INLINE bool deque_try_push(struct deque *deque, struct job job) {
    const uint32_t bottom = load_relaxed(&deque->bottom);
    // Acquire: a thief has finished copying the slots it freed.
    if (unlikely(bottom - top_index(load_acquire(&deque->top)) > deque->mask)) return false;
    slot_write(deque_slot(deque, bottom), job);
    store_release(&deque->bottom, bottom + 1); // publishes the job, and what its `arg` points to
    return true;
}

// Returns false if the deque is full and cannot grow.
static inline bool deque_push(struct deque *deque, struct job job) {
    return deque_try_push(deque, job) || (brood__deque_grow(deque) && deque_try_push(deque, job));
}

// For the owner: the newest job. It is stale if the deque is empty, which a pop then reports.
ALWAYS_INLINE struct job deque_newest(const struct deque *deque) {
    return slot_read(deque_slot(deque, load_relaxed(&deque->bottom) - 1));
}

// For the owner: removes the job that deque_newest() shows. Returns false if there is none.
ALWAYS_INLINE bool deque_pop(struct deque *deque) {
    const uint32_t index = load_relaxed(&deque->bottom) - 1;
    // Release, because a thief may learn of the older jobs from this store rather than their push.
    store_release(&deque->bottom, index);
    fence_light();
    const uint64_t top = load_relaxed(&deque->top);
    if (likely((int32_t)(index - top_index(top)) > top_claim(top))) return true;
    return brood__deque_contest(deque, index);
}

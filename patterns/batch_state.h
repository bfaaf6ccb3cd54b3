// The state of one batch, shared by batch.c, batch_crew.c and batch_item.c.
//
// An item lives in one of `capacity + concurrency` slots from its put until the sink returns:
//
//     free list --producer--> ring --a runner--> finished stack --sink--> free list
//
// The producer and the sink share the caller's worker, "home", so what only they touch needs no
// atomics. Runners work in crews, one to a worker, and claim from the ring only at the moment they
// can start an item, so nothing is ever assigned to a core that is busy.
#pragma once
#include <brood/batch.h>
#include <brood/group.h>
#include <brood/sync.h>

#include <stdalign.h>
#include <stdatomic.h>

enum { BATCH_CACHE_LINE = 64 };

// The item and its result follow, each aligned as malloc.
struct batch_slot {
    alignas(max_align_t) struct batch_slot *next; // in the free list or the finished stack
    struct batch_slot *older, *newer;             // in the list of slots in use
    char *message;                                // a copy of the failure's, or NULL
    uint64_t index;
    int code;
    unsigned attempts;
    brood_item_status status;
    bool collected; // taken from the finished stack
};

// The runners on one worker. Only `running`, `waiting` and `bell` are touched from other workers.
struct batch_crew {
    alignas(BATCH_CACHE_LINE) atomic_uint running; // items in hand; written by the crew alone
    atomic_bool waiting;                           // whoever clears this must wake the crew
    brood_semaphore bell;
    bool founded; // it has had a runner; guarded by `waiting`

    alignas(BATCH_CACHE_LINE) brood_batch *batch;
    unsigned worker;
    unsigned vacancies;             // runners that may still be spawned
    struct batch_reserve *reserves; // the runner that stepped down last comes first
    bool has_seeker;
    bool quick;   // its recent items were tiny
    bool resting; // it leaves the items to the home crew
    unsigned sample_items;
    brood_time sample_start;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its own cache lines
struct brood_batch {
    // Constant while the batch runs.
    brood_batch_options options; // with the defaults filled in
    size_t slot_size, result_offset;
    _Atomic(struct batch_slot *) *ring;
    uint64_t ring_mask;
    struct batch_crew *crews; // the first is at home
    unsigned crew_count;
    void *memory;
    size_t memory_size;

    // Written at home, read by every runner.
    alignas(BATCH_CACHE_LINE) _Atomic uint64_t published;
    _Atomic uint64_t collected;

    // Written by every runner.
    alignas(BATCH_CACHE_LINE) _Atomic uint64_t claimed;
    alignas(BATCH_CACHE_LINE) _Atomic(struct batch_slot *) finished;
    brood_semaphore news; // a permit each time `finished` stops being empty, and one at the end

    // Written when a crew waits or rests.
    alignas(BATCH_CACHE_LINE) atomic_int waiting_crews;
    atomic_uint active_crews;

    // Home only.
    alignas(BATCH_CACHE_LINE) brood_semaphore room; // a permit for each slot not in use
    struct batch_slot *free_slots;
    char *untouched_slots;
    struct batch_slot *oldest, *newest;
    int refusal; // why a put failed
    bool input_ended;
    brood_batch_summary summary;

    alignas(BATCH_CACHE_LINE) brood_group group; // the producer and every runner
};

static inline void *batch_slot_item(struct batch_slot *slot) {
    return slot + 1;
}

static inline void *batch_slot_result(const brood_batch *batch, struct batch_slot *slot) {
    return (char *)slot + batch->result_offset;
}

// Sets up the crews, which get their first runner when they are first woken.
void brood__batch_init_crews(brood_batch *batch);

// Hands the crews a filled slot. Returns 0 or a spawn's error.
int brood__batch_publish(brood_batch *batch, struct batch_slot *slot);

// Runs an item through all its attempts and records in the slot how it ended. Returns 0 if the
// outcome is for the sink, or else the error that ends the runner.
int brood__batch_work(const brood_batch *batch, struct batch_slot *slot);

// Describes a slot as a callback sees it.
brood_outcome brood__batch_outcome(const brood_batch *batch, struct batch_slot *slot);

// Frees the slot's copy of its message.
void brood__batch_forget_message(struct batch_slot *slot);

// Biased ownership: a structure that only one worker has used needs no atomic read-modify-write.
//
//   owner:    busy = true     -> fence_light -> still the owner? -> ... -> busy = false
//   revoker:  owner = REVOKING -> fence_heavy -> wait for !busy  -> ... -> owner = SHARED
//
// Once shared it stays shared. The heavy fence takes microseconds, which a short-lived structure
// would not earn back, so a new owner is on probation: it pays for a full fence, and a revoker pays
// nothing.
#pragma once
#include "core/atomic.h"

struct worker;

struct bias {
    // A worker, which is only compared and may be gone, or one of the values below.
    _Atomic uintptr_t owner;
    atomic_bool busy; // written only by the owner
    uint16_t uses;    // while on probation
};

enum { BIAS_UNUSED = 0, BIAS_PROBATION = 1, BIAS_REVOKING = 2, BIAS_SHARED = 4 };
enum { BIAS_PROBATION_USES = 512 };

enum bias_entry {
    BIAS_OWNED,   // the caller has it to itself until bias_leave()
    BIAS_REVOKED, // the caller has it to itself until bias_share()
    BIAS_IS_SHARED,
};

// `worker` is the caller's, or NULL.
enum bias_entry brood__bias_enter(struct bias *bias, const struct worker *worker);

// Enters if `worker`, which is not NULL, is the settled owner.
ALWAYS_INLINE bool bias_try_enter(struct bias *bias, const struct worker *worker) {
    if (unlikely(load_relaxed(&bias->owner) != (uintptr_t)worker)) return false;
    store_relaxed(&bias->busy, true);
    fence_light();
    if (likely(load_relaxed(&bias->owner) == (uintptr_t)worker)) return true;
    store_release(&bias->busy, false);
    return false;
}

ALWAYS_INLINE void bias_leave(struct bias *bias) {
    store_release(&bias->busy, false); // hands what the owner wrote to a revoker
}

ALWAYS_INLINE bool bias_is_shared(const struct bias *bias) {
    return load_acquire(&bias->owner) == BIAS_SHARED;
}

static inline void bias_share(struct bias *bias) {
    store_release(&bias->owner, BIAS_SHARED);
}

// A set of a runtime's workers that any thread may change: one bit each, 64 to a word.
#pragma once
#include "core/atomic.h"

#include <brood/runtime.h>

struct worker_set {
    _Atomic uint64_t words[BROOD_WORKERS_MAX / 64];
};

static inline void worker_set_add(struct worker_set *set, unsigned index) {
    fetch_or(&set->words[index / 64], UINT64_C(1) << index % 64);
}

// Returns whether it was a member.
static inline bool worker_set_remove(struct worker_set *set, unsigned index) {
    const uint64_t bit = UINT64_C(1) << index % 64;
    return fetch_and(&set->words[index / 64], ~bit) & bit;
}

// Returns the first member at or after `start`, going round the `count` workers; or -1.
static inline int worker_set_next(const struct worker_set *set, unsigned count, unsigned start) {
    const unsigned words = (count + 63) / 64;
    for (unsigned i = 0; i <= words; i++) {
        const unsigned word = (start / 64 + i) % words;
        uint64_t members = load_ordered(&set->words[word]);
        if (i == 0) members &= UINT64_MAX << start % 64;
        if (members) return (int)(word * 64) + __builtin_ctzll(members);
    }
    return -1;
}

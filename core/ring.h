// The items of a queue: a ring of exact capacity for many putters and getters, after Dmitry
// Vyukov's.
//
// A position is a lap number above an index. A putter claims the tail position with a
// compare-and-swap, copies its item and stamps the slot full; a getter does the same at the head
// and stamps the slot empty for the next lap. A slot whose stamp is not ready means full or empty
// only if the other end agrees; otherwise someone's copy is in progress, and the caller waits for
// it.
//
// With `shared` false the caller has the ring to itself, and the same code uses plain stores.
#pragma once
#include "core/atomic.h"

#include <errno.h>
#include <string.h>

// Flags in `tail`, after which it never changes.
#define RING_CLOSED (UINT64_C(1) << 63)
#define RING_SEALED (UINT64_C(1) << 62) // puts have moved on to `next`
#define RING_FLAGS (RING_CLOSED | RING_SEALED)

enum ring_end { RING_GET, RING_PUT };

struct ring_slot {
    _Atomic uint64_t stamp; // the lap's first position when empty, and one more when full
    unsigned char item[];
};

struct ring {
    uint64_t capacity;
    uint64_t lap; // a power of two above the capacity
    size_t slot_size;
    _Atomic(struct ring *) next; // in an unbounded queue, the larger ring that follows
    _Atomic uint64_t base;       // the items that went through earlier rings
    struct {
        char apart[CACHE_LINE - sizeof(uint64_t)];
        _Atomic uint64_t position;
    } ends[2]; // the head, then the tail
    char apart[CACHE_LINE - sizeof(uint64_t)];
    unsigned char slots[];
};

// A claimed slot, and the stamp that hands it on.
struct ring_claim {
    struct ring_slot *slot;
    uint64_t stamp;
};

// How many items have passed an end that is at `position`.
static inline uint64_t ring_count(const struct ring *ring, uint64_t position) {
    position &= ~RING_FLAGS;
    return load_relaxed(&ring->base) + (position >> __builtin_ctzll(ring->lap)) * ring->capacity +
           (position & (ring->lap - 1));
}

// Whether it is closed or sealed.
ALWAYS_INLINE bool ring_is_finished(const struct ring *ring) {
    return load_relaxed(&ring->ends[RING_PUT].position) & RING_FLAGS;
}

void brood__ring_back_off(unsigned *collisions);

// One attempt at `position`, which the caller has just read from that end.
ALWAYS_INLINE bool ring_claim_at(struct ring *ring, enum ring_end end, bool shared,
                                 uint64_t position, struct ring_claim *claim) {
    const uint64_t index = position & (ring->lap - 1);
    const uint64_t lap = position - index; // with any flag, so that no stamp matches
    claim->slot = (struct ring_slot *)(void *)&ring->slots[index * ring->slot_size];
    if (unlikely(load_acquire(&claim->slot->stamp) != lap + (end == RING_GET))) return false;
    claim->stamp = end == RING_PUT ? lap + 1 : lap + ring->lap;
    const uint64_t next = likely(index + 1 < ring->capacity) ? position + 1 : lap + ring->lap;
    return swap_if_shared(shared, &ring->ends[end].position, position, next);
}

// Claims a slot if the first attempt can. It does not look at the other end, and so cannot say why
// not.
ALWAYS_INLINE bool ring_claim_quickly(struct ring *ring, enum ring_end end, bool shared,
                                      struct ring_claim *claim) {
    return ring_claim_at(ring, end, shared, load_relaxed(&ring->ends[end].position), claim);
}

// Returns 0; -EAGAIN if it is full or empty; -EPIPE if it is closed, and for a get also empty; or
// -ESTALE likewise if it is sealed.
ALWAYS_INLINE int ring_claim(struct ring *ring, enum ring_end end, bool shared,
                             struct ring_claim *claim) {
    _Atomic uint64_t *const own = &ring->ends[end].position;
    for (unsigned spins = 0, collisions = 0;;) {
        const uint64_t position = shared ? load_ordered(own) : load_relaxed(own);
        if (likely(ring_claim_at(ring, end, shared, position, claim))) return 0;
        if (shared && load_relaxed(own) != position) {
            brood__ring_back_off(&collisions);
            continue;
        }

        const uint64_t other = load_ordered(&ring->ends[!end].position);
        const uint64_t tail = end == RING_PUT ? position : other;
        if (end == RING_PUT ? tail & RING_FLAGS || other + ring->lap == tail
                            : (tail & ~RING_FLAGS) == position) {
            if (!(tail & RING_FLAGS)) return -EAGAIN;
            return tail & RING_CLOSED ? -EPIPE : -ESTALE;
        }
        if (shared) await_other_thread(&spins);
    }
}

// Most items are a word or a few, for which a call would cost more than the copy.
ALWAYS_INLINE void copy_item(void *to, const void *from, size_t size) {
    if (likely(size == 8)) {
        memcpy(to, from, 8);
    } else if (size == 4) {
        memcpy(to, from, 4);
    } else if (size == 16) {
        memcpy(to, from, 16);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
}

// Copies the item in or out and hands the slot on, after which the ring may be freed.
ALWAYS_INLINE void ring_complete(struct ring_claim claim, enum ring_end end, void *item,
                                 size_t size) {
    if (end == RING_PUT) {
        copy_item(claim.slot->item, item, size);
    } else {
        copy_item(item, claim.slot->item, size);
    }
    store_release(&claim.slot->stamp, claim.stamp);
}

// Returns 0, -EINVAL if its size overflows, or -ENOMEM.
int brood__ring_create(struct ring **created, size_t capacity, size_t item_size);

// Frees the ring and those that follow it.
void brood__ring_destroy(struct ring *ring);

// Makes puts move on to a ring twice the size, unless it is closed. Returns 0 or -ENOMEM.
int brood__ring_seal(struct ring *ring, size_t item_size);

// Returns the ring that follows a sealed one.
struct ring *brood__ring_next(const struct ring *ring);

// Closes the last ring of the chain.
void brood__ring_close(struct ring *ring);

// How many items have passed one end of the chain that starts at `ring`.
uint64_t brood__ring_total(const struct ring *ring, enum ring_end end);

#include "core/ring.h"

#include "core/memory.h"

static size_t ring_size(const struct ring *ring) {
    return sizeof *ring + ring->capacity * ring->slot_size;
}

int brood__ring_create(struct ring **created, size_t capacity, size_t item_size) {
    const size_t word = sizeof(uint64_t);
    size_t slot_size = 0;
    size_t size = 0;
    if (__builtin_add_overflow(item_size, sizeof(struct ring_slot) + word - 1, &slot_size) ||
        __builtin_mul_overflow(capacity, slot_size -= slot_size % word, &size) ||
        size > PTRDIFF_MAX - sizeof(struct ring)) {
        return -EINVAL;
    }
    struct ring *const ring = brood__allocate_zeroed(sizeof *ring + size); // zero stamps are empty
    if (!ring) return -ENOMEM;
    ring->capacity = capacity;
    ring->slot_size = slot_size;
    ring->lap = UINT64_C(2) << (63 - __builtin_clzll(capacity));
    *created = ring;
    return 0;
}

void brood__ring_destroy(struct ring *ring) {
    for (struct ring *next = NULL; ring; ring = next) {
        next = load_relaxed(&ring->next);
        brood_release(ring, ring_size(ring));
    }
}

// Sets a flag unless the tail has one. Returns the tail's flag.
static uint64_t end_puts(struct ring *ring, uint64_t flag) {
    _Atomic uint64_t *const tail = &ring->ends[RING_PUT].position;
    uint64_t position = load_ordered(tail);
    while (!(position & RING_FLAGS)) {
        if (compare_swap(tail, &position, position | flag)) return flag;
    }
    return position & RING_FLAGS;
}

int brood__ring_seal(struct ring *ring, size_t item_size) {
    struct ring *next = load_acquire(&ring->next);
    if (!next) {
        struct ring *larger = NULL;
        if (brood__ring_create(&larger, ring->capacity * 2, item_size) < 0) return -ENOMEM;
        if (!compare_swap(&ring->next, &next, larger)) brood__ring_destroy(larger);
    }
    end_puts(ring, RING_SEALED);
    return 0;
}

struct ring *brood__ring_next(const struct ring *ring) {
    struct ring *const next = load_acquire(&ring->next);
    // Everyone who gets here stores the same number.
    store_relaxed(&next->base, ring_count(ring, load_ordered(&ring->ends[RING_PUT].position)));
    return next;
}

void brood__ring_close(struct ring *ring) {
    while (end_puts(ring, RING_CLOSED) == RING_SEALED) ring = brood__ring_next(ring);
}

uint64_t brood__ring_total(const struct ring *ring, enum ring_end end) {
    for (;;) {
        const uint64_t position = load_ordered(&ring->ends[end].position);
        const uint64_t tail =
            end == RING_PUT ? position : load_ordered(&ring->ends[RING_PUT].position);
        if (tail != (position | RING_SEALED)) return ring_count(ring, position);
        ring = brood__ring_next(ring);
    }
}

// Two cores that take turns at one end pass its cache line back and forth for every item. The loser
// stands aside for long enough that the winner gets through a run of items.
void brood__ring_back_off(unsigned *collisions) {
    enum { FIRST = 16, DOUBLINGS = 4 };
    const unsigned pauses = FIRST << *collisions;
    if (*collisions < DOUBLINGS) ++*collisions;
    for (unsigned i = 0; i < pauses; i++) cpu_relax();
}

// A worker's provided buffers, which the kernel fills only once a receive has bytes for them.
#include "io/uring/multishot.h"

#include <sys/mman.h>

// The stride keeps the buffers' first lines out of each other's cache sets.
enum { BUFFER_COUNT = 512, BUFFER_STRIDE = LENT_BUFFER_SIZE + CACHE_LINE };

// One mapping, backed only where touched.
struct buffer_ring {
    struct io_uring_buf slots[BUFFER_COUNT];
    char buffers[BUFFER_COUNT][BUFFER_STRIDE];
};

void *brood__buffer_at(const struct ring *ring, int index) {
    return ring->buffers->buffers[index];
}

void brood__buffer_return(struct ring *ring, int index) {
    struct io_uring_buf_ring *const slots = (void *)ring->buffers->slots;
    io_uring_buf_ring_add(slots, brood__buffer_at(ring, index), LENT_BUFFER_SIZE,
                          (unsigned short)index, BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(slots, 1);
}

void brood__buffer_ring_destroy(struct ring *ring) {
    if (ring->buffers) munmap(ring->buffers, sizeof *ring->buffers);
    ring->buffers = NULL;
}

bool brood__buffer_ring_prepare(struct ring *ring) {
    if (likely(ring->buffers)) return true;
    void *const memory = mmap(NULL, sizeof *ring->buffers, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return false;
    madvise(memory, sizeof *ring->buffers, MADV_NOHUGEPAGE);
    ring->buffers = memory;
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)memory, .ring_entries = BUFFER_COUNT, .bgid = BUFFER_GROUP};
    if (io_uring_register_buf_ring(&ring->uring, &registration, 0) < 0) {
        brood__buffer_ring_destroy(ring);
        return false;
    }
    for (int index = 0; index < BUFFER_COUNT; index++) brood__buffer_return(ring, index);
    return true;
}

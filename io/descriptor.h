// The descriptor table: one entry per descriptor number, shared by every runtime in the process.
//
// A call lists a hold in the entry for as long as it uses the number. brood_close() on an entry
// with holds only marks it and sends each holder's worker a message; the last holder closes it.
//
//     OPEN --brood_close, held--> MARKED --last release--> CLOSING --close(2) returns--> OPEN
//
// MARKED refuses new holds. CLOSING delays them, since until close(2) returns nobody knows whether
// the number means the old file or a new one. A per-entry lock, held for a few instructions, guards
// the phase and the list: taking and dropping a hold costs one uncontended exchange each.
//
// Programs also open and close descriptors behind our back, so everything else in an entry is a
// hint. A wrong hint may cost time, but must never change a result.
#pragma once
#include "core/inbox.h"
#include "core/list.h"

#include <brood/sync.h>
#include <errno.h>
#include <stdalign.h>

struct operation;

enum descriptor_phase { DESCRIPTOR_OPEN, DESCRIPTOR_MARKED, DESCRIPTOR_CLOSING };

enum descriptor_kind {
    KIND_UNKNOWN,
    KIND_SOCKET,
    KIND_FILE, // regular, a block device or a directory: never waits on a peer
    KIND_PIPE,
    KIND_DEVICE, // a terminal, an eventfd and anything else
};

struct descriptor {
    alignas(CACHE_LINE) atomic_bool locked;
    _Atomic uint8_t phase;        // enum descriptor_phase; written under the lock
    _Atomic uint8_t kind;         // enum descriptor_kind
    _Atomic uint8_t cached_reads; // how many more reads may assume that O_DIRECT is off
    atomic_bool drained;          // a ring's last receive left the socket empty
    _Atomic uint32_t generation;  // grows whenever Brood opens or closes this number
    struct link *holds;
    brood_mutex turns[2]; // for calls that must not overlap: reads and writes; a file has one
};

struct hold {
    struct link link;
    struct message message; // brings the news of a close
    struct descriptor *descriptor;
    struct operation *operation;
    int fd;
    bool notified; // under the entry's lock: the message is, or is about to be, on its way
    bool closed;   // the holder's: the message has come
};

// Segment 0 holds the numbers below 1024, and each later one doubles the range. A forked child
// finds them zeroed.
enum { FIRST_SEGMENT_BITS = 10, DESCRIPTOR_SEGMENTS = 32 - FIRST_SEGMENT_BITS };
extern _Atomic(struct descriptor *) brood__descriptor_segments[DESCRIPTOR_SEGMENTS];

// Maps segment 0. Returns 0 or an error made with brood_fail().
int brood__descriptors_init(void);

// The kernel has just given out `fd`: forgets its past. Passes negative results through, and names
// the limit if one of them means that descriptors have run out.
int brood__descriptor_created(int fd, enum descriptor_kind kind);

// Asks the kernel what `fd` is. Returns an enum descriptor_kind or an error.
int brood__descriptor_classify(int fd);

int brood__hold_take_slowly(struct hold *hold);
void brood__hold_drop_closed(struct hold *hold);
void brood__descriptor_await_lock(struct descriptor *descriptor);

ALWAYS_INLINE void descriptor_lock(struct descriptor *descriptor) {
    if (unlikely(exchange(&descriptor->locked, true))) brood__descriptor_await_lock(descriptor);
}

ALWAYS_INLINE void descriptor_unlock(struct descriptor *descriptor) {
    store_release(&descriptor->locked, false);
}

ALWAYS_INLINE unsigned segment_of(int fd) {
    return 32 - FIRST_SEGMENT_BITS - __builtin_clz((unsigned)fd | ((1U << FIRST_SEGMENT_BITS) - 1));
}

ALWAYS_INLINE unsigned segment_start(unsigned segment) {
    return segment ? 1U << (FIRST_SEGMENT_BITS + segment - 1) : 0;
}

// Returns the entry of `fd`, or NULL if it is negative or its segment is not mapped yet.
ALWAYS_INLINE struct descriptor *descriptor_find(int fd) {
    if (unlikely(fd < 0)) return NULL;
    const unsigned segment = segment_of(fd);
    struct descriptor *const entries = load_acquire(&brood__descriptor_segments[segment]);
    return likely(entries) ? &entries[fd - segment_start(segment)] : NULL;
}

// Lists the hold if the entry is open, and returns the phase that it found.
ALWAYS_INLINE enum descriptor_phase hold_try(struct hold *hold) {
    struct descriptor *const descriptor = hold->descriptor;
    descriptor_lock(descriptor);
    const enum descriptor_phase phase = load_relaxed(&descriptor->phase);
    if (likely(phase == DESCRIPTOR_OPEN)) list_add(&descriptor->holds, &hold->link);
    descriptor_unlock(descriptor);
    return phase;
}

// Keeps `fd` from being closed until hold_drop(). Returns 0, -EBADF or -ENOMEM.
// The operation's worker must be set.
ALWAYS_INLINE int hold_take(struct hold *hold, struct operation *operation, int fd) {
    hold->descriptor = descriptor_find(fd);
    hold->operation = operation;
    hold->fd = fd;
    hold->notified = hold->closed = false;
    if (likely(hold->descriptor && hold_try(hold) == DESCRIPTOR_OPEN)) return 0;
    return brood__hold_take_slowly(hold);
}

// Never switches.
ALWAYS_INLINE void hold_drop(struct hold *hold) {
    descriptor_lock(hold->descriptor);
    list_remove(&hold->link);
    if (unlikely(hold->notified)) {
        brood__hold_drop_closed(hold);
    } else {
        descriptor_unlock(hold->descriptor);
    }
}

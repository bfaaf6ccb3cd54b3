// A queue is a ring for the items (core/ring.h), a gate for those who wait (core/gate.h), and a
// bias that spares both their atomic operations while only one worker uses it (core/bias.h).
//
// A put or get that need not wait goes straight to the ring, unless others of its kind are in line.
// Having claimed its slot it reads the gate's word, and a waiter changes that word before it tries
// the ring, so one of the two sees the other.
#pragma once
#include "core/bias.h"
#include "core/gate.h"
#include "core/ring.h"

#include <brood/queue.h>

struct brood_queue {
    // Seldom written once the queue is shared.
    struct bias bias;
    _Atomic(struct ring *) rings[2]; // where gets and puts are; they differ only if it is unbounded
    size_t item_size;
    bool unbounded;
    struct ring *first_ring;
    char apart[CACHE_LINE];

    struct gate gate; // its lines are indexed by enum ring_end
    char also_apart[CACHE_LINE];

    _Atomic uint64_t done;     // calls of task_done
    _Atomic uint32_t visitors; // calls that have taken effect but have yet to tell a gate
    struct gate joiners;
};

// Does a put or get if it can finish now. Returns its result or -EAGAIN.
int brood__queue_try(struct brood_queue *queue, enum ring_end end, void *item);

// For a task that found a shared queue full or empty: waits briefly outside the line. Returns 0
// with a slot claimed, -EAGAIN or -ECANCELED.
int brood__queue_linger(struct brood_queue *queue, enum ring_end end, struct task *task,
                        struct ring_claim *claim);

// As brood__gate_join() and brood__gate_withdraw().
void brood__queue_join_line(struct brood_queue *queue, struct waiter *waiter);
void brood__queue_withdraw(struct brood_queue *queue, struct waiter *waiter);

// The events of a trace, on their way from a worker to the thread that writes them down.
//
// Each worker has a ring of fixed size, and never waits for room: it drops what does not fit, and
// later says so with an event.
#pragma once
#include "core/order.h"

enum event_kind {
    EVENT_RUN,    // a task had the worker, and then: `ending`
    EVENT_WAIT,   // a task waited on `what`
    EVENT_STEAL,  // the worker took `number` tasks from `victim`
    EVENT_CANCEL, // a scope was cancelled here; it is the task's, if one is named
    EVENT_EXPIRY, // the same, by its deadline
    EVENT_LOSS,   // `number` events were dropped
};

enum ending {
    ENDING_YIELD,
    ENDING_WAIT,      // on `what`
    ENDING_RETURN,    // with `number`
    ENDING_WOKEN,     // for a wait
    ENDING_CANCELLED, // for a wait
};

struct event {
    uint8_t kind;   // enum event_kind
    uint8_t ending; // enum ending
    unsigned victim;
    int64_t number;
    brood_time began, ended;
    brood_time delay; // of a run: how long the task had been ready
    const char *what; // a string literal

    uint64_t task; // its identity, or 0 for none
    brood_fn function;
    char name[TASK_NAME_SIZE];
};

enum { RING_EVENTS = 1 << 15 };

struct event_ring {
    // The worker's. The reader may look at the losses once the worker has stopped.
    _Atomic uint64_t written;
    struct event loss; // its `number` is 0 unless events are being dropped

    char apart[CACHE_LINE];
    _Atomic uint64_t read;
    struct event events[RING_EVENTS];
};

static inline void event_ring_push(struct event_ring *ring, const struct event *event) {
    uint64_t written = load_relaxed(&ring->written);
    // Acquire: the reader has finished with the slots. One is kept for the report of a loss.
    if (written - load_acquire(&ring->read) >= RING_EVENTS - 1) {
        if (ring->loss.number++ == 0) ring->loss.began = event->ended;
        ring->loss.kind = EVENT_LOSS;
        ring->loss.ended = event->ended;
        return;
    }
    if (ring->loss.number) ring->events[written++ % RING_EVENTS] = ring->loss;
    ring->loss.number = 0;
    ring->events[written++ % RING_EVENTS] = *event;
    store_release(&ring->written, written);
}

// The io_uring driver: one ring per worker, which only that worker's thread touches.
//
// A task does not write to the ring. It queues a request, and once per turn the worker turns the
// queue into entries, as many as fit. So a full ring or a refused submit only delays requests, a
// linked timeout is never parted from its operation, and a cancel is never dropped.
//
//     IDLE --start--> QUEUED --flush--> RUNNING --stop--> STOP_QUEUED --flush--> STOPPING
//       ^---stop--------'                  '-------- the last completion, back to IDLE ------'
//
// An entry's user_data is its request's address, which the next request may share. A late cancel
// cannot hit that one: it leaves the queue when its target completes, or else precedes the next
// request's entry in the ring.
#pragma once
#include "io/fifo.h"
#include "io/native/native.h"

#include <liburing.h>

enum request_state {
    REQUEST_IDLE,
    REQUEST_QUEUED,
    REQUEST_RUNNING,
    REQUEST_STOP_QUEUED,
    REQUEST_STOPPING,
};

struct request {
    struct link link;
    void (*prepare)(struct request *request, struct io_uring_sqe *entry);
    // Takes each completion. The state is already IDLE at the last.
    void (*complete)(struct request *request, int result, unsigned flags);
    brood_time deadline; // for a linked timeout, or 0
    enum request_state state;
    bool patient;  // a socket receive: what it waits for is kept for it until it is submitted
    bool for_disk; // a read or write at an offset
};

struct buffer_ring;

struct ring {
    struct native_driver native;
    struct io_uring uring;
    struct worker *worker;
    struct fifo queue;
    struct __kernel_timespec *deadlines; // one for each slot of the submission queue
    struct request doorbell;             // polls `eventfd`
    int eventfd;

    unsigned enter_flags;
    brood_time polled_at;
    bool pressing;              // the queue holds a request that is not patient
    bool backlog;               // the last catch-up left completions to fetch or requests to submit
    bool may_hold_back;         // the next poll may leave its requests to the wait that follows it
    const struct task *replier; // only compared: it has waited to receive, and not sent since
    struct buffer_ring *buffers; // made for the first receiver
};

ALWAYS_INLINE struct ring *ring_of(const struct worker *worker) {
    return container_of(worker->driver, struct ring, native.io.base);
}

static inline void request_start(struct ring *ring, struct request *request) {
    request->state = REQUEST_QUEUED;
    ring->pressing |= !request->patient;
    fifo_push(&ring->queue, &request->link);
}

// Asks for a request to end. Returns whether it has, with no completion to come.
bool brood__request_stop(struct ring *ring, struct request *request);

// The worker's side: `poll` and `wait` of struct driver_methods.
bool brood__ring_poll(struct driver *driver);
void brood__ring_wait(struct driver *driver, brood_time until);

// Submits the queue, and fetches up to `batches` of completions.
void brood__ring_catch_up(struct ring *ring, int64_t batches);

// The task's side: `execute` and `await` of struct native_driver.
int brood__ring_execute(struct operation *operation);
int brood__ring_await(struct operation *operation, const struct pollfd *set, size_t count);
int brood__ring_send_zero_copy(struct operation *operation);

// Returns when a timeout linked to this operation should fire, or 0 if it needs none.
brood_time brood__ring_link_deadline(const struct operation *operation);

void brood__buffer_ring_destroy(struct ring *ring);

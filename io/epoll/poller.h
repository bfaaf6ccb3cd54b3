// The epoll driver: one epoll instance per worker, edge-triggered, and the pool for files.
//
// A descriptor stays registered once a task has waited on it. If the program closes it behind our
// back, the next file with that number is not registered, and nothing says so. Therefore a wait
// normally registers again, which fails harmlessly. After a few such confirmations a registration
// is trusted, and that system call is put off until the wait has lasted AUDIT_PERIOD, which on a
// busy socket it never does. Misplaced trust costs that delay once, and is then withdrawn.
#pragma once
#include "io/native/native.h"

#define AUDIT_PERIOD BROOD_MS(5)

// What this worker knows of one descriptor number.
struct registration {
    struct link *watches;
    uint32_t generation; // of the descriptor table's entry, when the rest was learned
    uint8_t confirmations;
    bool wary;    // it has been replaced behind our back
    bool is_tcp;  // and still open at both ends; known once trusted
    bool drained; // a receive emptied it, and no event has come since
};

struct poller {
    struct native_driver native;
    struct worker *worker;
    int epoll, eventfd;
    struct registration *registrations;
    size_t capacity;
    size_t waiting;            // tasks
    struct link *unaudited[2]; // watches that rest on trust, from this period and the last
    unsigned period;
    brood_time audit_at;
};

ALWAYS_INLINE struct poller *poller_of(const struct worker *worker) {
    return container_of(worker->driver, struct poller, native.io.base);
}

static inline bool poller_has_unaudited(const struct poller *poller) {
    return poller->unaudited[0] || poller->unaudited[1];
}

// Wakes the tasks that wait for these events.
void brood__poller_announce(struct poller *poller, int fd, uint32_t events);

// Checks the watches that have rested on trust for a whole period.
void brood__poller_audit(struct poller *poller);

// The task's side: `execute` and `await` of struct native_driver.
int brood__poller_execute(struct operation *operation);
int brood__poller_await(struct operation *operation, const struct pollfd *set, size_t count);

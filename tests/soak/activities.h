// The kinds of work that the soak mixes. Each does one round, drawn from `random`, cancels parts of
// it at random moments, and checks that nothing was lost.
#pragma once
#include "tasks.h"

// A seeded generator, for one task.
struct random {
    uint64_t state;
};

// Returns a number below `bound`.
static inline unsigned draw(struct random *random, unsigned bound) {
    random->state = random->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(random->state >> 33) % bound;
}

// Returns a generator for another task.
static inline struct random split(struct random *random) {
    return (struct random){draw(random, UINT32_MAX) ^ random->state << 31};
}

// Returns a duration from a microsecond to a few milliseconds.
static inline brood_time draw_moment(struct random *random) {
    return BROOD_US(1 + draw(random, 4U << draw(random, 11)));
}

// The result of `call` under a timeout.
#define BEFORE(timeout, call)                                                                      \
    ({                                                                                             \
        brood_scope before;                                                                        \
        brood_scope_enter(&before, timeout);                                                       \
        brood_scope_exit(&before, call);                                                           \
    })

// The TCP server that lasts for the whole soak. Its task ends when it is cancelled.
int lasting_server_listen(void);
int lasting_server_run(void *listener);
// Waits until it has closed every connection that a client made.
void lasting_server_await_idle(void);

void call_lasting_server(struct random *random);
void start_and_stop_a_server(struct random *random);

// Makes the file that batches read.
void batch_prepare(void);
void run_a_batch(struct random *random);

void pass_items_through_a_queue(struct random *random);
void run_a_subprocess(struct random *random);
void run_a_random_program(struct random *random);

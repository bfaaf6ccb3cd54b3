// An accept or a receive that completes many times, and the results that nobody has claimed yet.
//
// The kernel applies no backpressure to it, so it is stopped once a few results are unclaimed, and
// started again when they have all been taken. Whatever arrives before the stop is kept.
#pragma once
#include "io/uring/ring.h"

enum { LENT_BUFFER_SIZE = 16 * 1024, NO_BUFFER = -1, ARRIVALS_NEARBY = 4 };

struct arrival {
    int result;
    int buffer; // its index in the worker's buffer ring, or NO_BUFFER
};

struct multishot {
    struct request request;
    struct operation *operation; // OPERATION_ACCEPT, or else a receive
    struct arrival *arrivals;    // a circular queue: `nearby`, until a burst outgrows that
    unsigned first, count, capacity;
    int lent;     // the buffer that the task is reading
    bool waiting; // the task wants a wake-up
    bool starved; // the buffers ran out
    bool overrun; // a result was dropped for lack of memory
    struct arrival nearby[ARRIVALS_NEARBY];
};

void brood__multishot_init(struct multishot *multishot, struct operation *operation);

// Returns the next result, and for a receive its bytes in `*data`. Returns -EAGAIN if there is none
// and either `may_start` is false or no buffer is free.
int brood__multishot_next(struct multishot *multishot, bool may_start, const void **data);

// Gives back the buffer of the last result.
void brood__multishot_return_buffer(struct multishot *multishot);

// Waits until the request has ended.
void brood__multishot_stop(struct multishot *multishot);

// Stops, and disposes of the unclaimed results.
void brood__multishot_destroy(struct multishot *multishot);

// The buffers that the kernel picks from. All but the first are for a ring that has them.
enum { BUFFER_GROUP = 0 };
bool brood__buffer_ring_prepare(struct ring *ring);
void *brood__buffer_at(const struct ring *ring, int index);
void brood__buffer_return(struct ring *ring, int index);

#include "io/uring/multishot.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <unistd.h>

enum { MOST_UNCLAIMED_BUFFERS = 4, MOST_UNCLAIMED_CONNECTIONS = 16 };

static bool accepts(const struct multishot *multishot) {
    return multishot->operation->code == OPERATION_ACCEPT;
}

static struct ring *ring_for(const struct multishot *multishot) {
    return ring_of(multishot->operation->worker);
}

static struct arrival *arrival_at(const struct multishot *multishot, unsigned position) {
    return &multishot->arrivals[(multishot->first + position) & (multishot->capacity - 1)];
}

static void release_arrivals(struct multishot *multishot) {
    if (multishot->arrivals == multishot->nearby) return;
    brood_release(multishot->arrivals, multishot->capacity * sizeof(struct arrival));
}

static bool make_room(struct multishot *multishot) {
    if (multishot->count < multishot->capacity) return true;
    struct arrival *const larger = brood_allocate(2 * sizeof *larger * multishot->capacity);
    if (!larger) return false;
    for (unsigned at = 0; at < multishot->count; at++) larger[at] = *arrival_at(multishot, at);
    release_arrivals(multishot);
    multishot->arrivals = larger;
    multishot->first = 0;
    multishot->capacity *= 2;
    return true;
}

static struct arrival claim(struct multishot *multishot) {
    const struct arrival arrival = *arrival_at(multishot, 0);
    multishot->first++;
    multishot->count--;
    return arrival;
}

static void dispose(struct multishot *multishot, struct arrival arrival) {
    if (arrival.buffer != NO_BUFFER) brood__buffer_return(ring_for(multishot), arrival.buffer);
    if (accepts(multishot) && arrival.result >= 0) close(arrival.result);
}

static void keep(struct multishot *multishot, struct arrival arrival) {
    if (!multishot->overrun && make_room(multishot)) {
        *arrival_at(multishot, multishot->count++) = arrival;
    } else {
        multishot->overrun = true;
        dispose(multishot, arrival);
    }
    const unsigned most = accepts(multishot) ? MOST_UNCLAIMED_CONNECTIONS : MOST_UNCLAIMED_BUFFERS;
    if (multishot->count >= most) brood__request_stop(ring_for(multishot), &multishot->request);
}

static void prepare(struct request *request, struct io_uring_sqe *entry) {
    const struct multishot *const multishot = container_of(request, struct multishot, request);
    if (accepts(multishot)) {
        io_uring_prep_multishot_accept(entry, multishot->operation->fd, NULL, NULL, SOCK_CLOEXEC);
    } else {
        io_uring_prep_recv_multishot(entry, multishot->operation->fd, NULL, 0, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
        entry->buf_group = BUFFER_GROUP;
    }
}

static void complete(struct request *request, int result, unsigned flags) {
    struct multishot *const multishot = container_of(request, struct multishot, request);
    const int buffer =
        flags & IORING_CQE_F_BUFFER ? (int)(flags >> IORING_CQE_BUFFER_SHIFT) : NO_BUFFER;
    if (result == -ENOBUFS || result == -EAGAIN) {
        multishot->starved = true;
    } else if (result != -ECANCELED && result != -EINTR) {
        keep(multishot, (struct arrival){result, buffer});
    }
    if (multishot->waiting) wake_local(multishot->operation->task);
    multishot->waiting = false;
}

void brood__multishot_init(struct multishot *multishot, struct operation *operation) {
    *multishot =
        (struct multishot){.request = {.prepare = prepare, .complete = complete, .patient = true},
                           .operation = operation,
                           .arrivals = multishot->nearby,
                           .capacity = ARRIVALS_NEARBY,
                           .lent = NO_BUFFER};
}

// The request goes on without the task: its results do not point into the task's memory.
static bool stop_waiting(void *arg) {
    ((struct multishot *)arg)->waiting = false;
    return true;
}

static int start(struct multishot *multishot) {
    struct ring *const ring = ring_for(multishot);
    if (multishot->starved || !(accepts(multishot) || brood__buffer_ring_prepare(ring))) {
        multishot->starved = false;
        return -EAGAIN;
    }
    request_start(ring, &multishot->request);
    return 0;
}

int brood__multishot_next(struct multishot *multishot, bool may_start, const void **data) {
    while (multishot->count == 0) {
        if (multishot->overrun) {
            multishot->overrun = !accepts(multishot); // a stream with a gap is of no more use
            return brood_fail(-ENOMEM, "out of memory for results read ahead; some were dropped");
        }
        int result = may_start ? operation_may_wait(multishot->operation) : -EAGAIN;
        if (result == 0 && multishot->request.state == REQUEST_IDLE) result = start(multishot);
        if (result < 0) return result;
        multishot->waiting = true;
        result = brood__operation_park(multishot->operation, stop_waiting, multishot);
        if (result < 0) return result;
        ring_for(multishot)->replier = multishot->operation->task;
    }
    const struct arrival arrival = claim(multishot);
    multishot->lent = arrival.buffer;
    if (arrival.buffer != NO_BUFFER) *data = brood__buffer_at(ring_for(multishot), arrival.buffer);
    return arrival.result;
}

void brood__multishot_return_buffer(struct multishot *multishot) {
    if (multishot->lent != NO_BUFFER) brood__buffer_return(ring_for(multishot), multishot->lent);
    multishot->lent = NO_BUFFER;
}

void brood__multishot_stop(struct multishot *multishot) {
    struct operation *const operation = multishot->operation;
    while (!brood__request_stop(ring_for(multishot), &multishot->request)) {
        if (operation->task->starved) {
            brood__ring_catch_up(ring_for(multishot), 1); // it cannot park
        } else {
            multishot->waiting = true;
            brood__operation_park(operation, NULL, NULL);
        }
    }
}

void brood__multishot_destroy(struct multishot *multishot) {
    brood__multishot_stop(multishot);
    while (multishot->count > 0) dispose(multishot, claim(multishot));
    release_arrivals(multishot);
}

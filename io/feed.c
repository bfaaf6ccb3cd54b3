// Receivers and acceptors. On a ring they draw on a multishot request. Elsewhere, and when the
// ring's buffers run out, each result is an operation of its own, which takes its buffer only once
// the socket has bytes.
#include "io/uring/multishot.h"

#include <brood/errors.h>
#include <brood/memory.h>

struct feed {
    struct operation operation;
    struct hold hold;
    bool has_ring, stopped;
    void *allocated; // the last result's buffer, unless that was the ring's
    struct multishot multishot;
};

static int feed_open(struct feed **opened, enum operation_code code, int fd, const char *caller) {
    struct worker *const worker = require_task(caller)->worker;
    struct feed *const feed = brood_allocate(sizeof *feed);
    *opened = NULL;
    if (!feed) return brood_fail(-ENOMEM, "out of memory in %s()", caller);
    *feed = (struct feed){.operation = {.code = code, .fd = fd, .worker = worker},
                          .has_ring = worker->driver->methods == &brood__uring_methods};
    const int result = hold_take(&feed->hold, &feed->operation, fd);
    if (result < 0) {
        brood_release(feed, sizeof *feed);
        return result;
    }
    feed->operation.descriptor = feed->hold.descriptor;
    brood__multishot_init(&feed->multishot, &feed->operation);
    io_driver_of(worker)->feeds++;
    *opened = feed;
    return 0;
}

// Binds the feed to the calling task, and takes back the last result's buffer.
static void feed_enter(struct feed *feed, const char *caller) {
    struct task *const task = require_task(caller);
    if (task->worker != feed->operation.worker) {
        brood__panic("%s() was called on another worker than the one that opened it", caller);
    }
    if (feed->operation.parked)
        brood__panic("%s() was called while another task waits on it", caller);
    feed->operation.task = task;
    brood__multishot_return_buffer(&feed->multishot);
    if (feed->allocated) brood_release(feed->allocated, LENT_BUFFER_SIZE);
    feed->allocated = NULL;
}

static int feed_next(struct feed *feed, const void **data, const char *caller) {
    struct operation *const operation = &feed->operation;
    feed_enter(feed, caller);
    *data = NULL;
    if (feed->has_ring || feed->stopped) {
        int result = checkpoint(operation->task);
        if (result == 0) result = brood__multishot_next(&feed->multishot, !feed->stopped, data);
        if (result != -EAGAIN) return result;
        if (feed->stopped) return -ENODATA;
    }
    if (operation->code == OPERATION_ACCEPT) return operation_dispatch(operation);
    operation->bytes.size = LENT_BUFFER_SIZE;
    const int result = operation_dispatch(operation);
    if (result > 0) *data = feed->allocated = operation->bytes.buffer;
    return result;
}

static void feed_stop(struct feed *feed, const char *caller) {
    feed_enter(feed, caller);
    feed->stopped = true;
    if (feed->has_ring) brood__multishot_stop(&feed->multishot);
}

static void feed_close(struct feed *feed, const char *caller) {
    if (!feed) return;
    feed_enter(feed, caller);
    if (feed->has_ring) brood__multishot_destroy(&feed->multishot);
    hold_drop(&feed->hold);
    io_driver_of(feed->operation.worker)->feeds--;
    brood_release(feed, sizeof *feed);
}

int brood_receiver_open(brood_receiver **receiver, int fd) {
    struct feed *feed = NULL;
    const int result = feed_open(&feed, OPERATION_RECV_ALLOCATED, fd, __func__);
    *receiver = (brood_receiver *)feed;
    return result;
}

int brood_receiver_next(brood_receiver *receiver, const void **data) {
    return feed_next((struct feed *)receiver, data, __func__);
}

void brood_receiver_stop(brood_receiver *receiver) {
    feed_stop((struct feed *)receiver, __func__);
}

void brood_receiver_close(brood_receiver *receiver) {
    feed_close((struct feed *)receiver, __func__);
}

int brood_acceptor_open(brood_acceptor **acceptor, int fd) {
    struct feed *feed = NULL;
    const int result = feed_open(&feed, OPERATION_ACCEPT, fd, __func__);
    *acceptor = (brood_acceptor *)feed;
    return result;
}

int brood_acceptor_next(brood_acceptor *acceptor) {
    const void *nothing = NULL;
    return brood__descriptor_created(feed_next((struct feed *)acceptor, &nothing, __func__),
                                     KIND_SOCKET);
}

void brood_acceptor_stop(brood_acceptor *acceptor) {
    feed_stop((struct feed *)acceptor, __func__);
}

void brood_acceptor_close(brood_acceptor *acceptor) {
    feed_close((struct feed *)acceptor, __func__);
}

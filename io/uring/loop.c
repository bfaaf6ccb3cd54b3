// The worker's side of the ring: submitting requests and handing out their completions.
#include "core/runtime.h"
#include "core/scheduler.h"
#include "io/uring/ring.h"

#include <signal.h>
#include <string.h>

// Enough to drain a large burst, yet few enough that a flood cannot keep tasks from running.
enum { MOST_ENTERS_TO_SUBMIT = 16 };

// The kernel holds a call's disk requests back until it has prepared them all, and the disk idles.
enum { MOST_DISK_REQUESTS_PER_ENTER = 8 };

// An enter finishes about twenty receives. Answering those before fetching more finds their sockets
// and stacks still in the cache, and keeps few buffers in use. This is how long that may take.
#define BATCH_TIME BROOD_US(250)

bool brood__request_stop(struct ring *ring, struct request *request) {
    if (request->state == REQUEST_QUEUED) {
        fifo_remove(&ring->queue, &request->link);
        request->state = REQUEST_IDLE;
    } else if (request->state == REQUEST_RUNNING) {
        fifo_push(&ring->queue, &request->link);
        request->state = REQUEST_STOP_QUEUED;
        ring->pressing = true;
    }
    return request->state == REQUEST_IDLE;
}

// Only an operation's own completion says what happened to it, so its helpers' are ignored.
static void ignore_completion(struct io_uring_sqe *entry) {
    entry->user_data = 0;
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
}

static struct __kernel_timespec kernel_time(brood_time time) {
    return (struct __kernel_timespec){time / BROOD_SEC(1), time % BROOD_SEC(1)};
}

static void link_timeout(struct ring *ring, brood_time deadline) {
    struct io_uring_sqe *const entry = io_uring_get_sqe(&ring->uring);
    struct __kernel_timespec *const time = &ring->deadlines[entry - ring->uring.sq.sqes];
    *time = kernel_time(deadline);
    io_uring_prep_link_timeout(entry, time, IORING_TIMEOUT_ABS);
    ignore_completion(entry);
    count_up(&ring->worker->counters.linked_timeouts, 1);
}

static void write_entries(struct ring *ring, struct request *request) {
    struct io_uring_sqe *const entry = io_uring_get_sqe(&ring->uring);
    if (request->state == REQUEST_STOP_QUEUED) {
        request->state = REQUEST_STOPPING;
        io_uring_prep_cancel(entry, request, 0);
        ignore_completion(entry);
        count_up(&ring->worker->counters.cancel_requests, 1);
        return;
    }
    request->state = REQUEST_RUNNING;
    request->prepare(request, entry);
    io_uring_sqe_set_data(entry, request);
    if (request != &ring->doorbell) count_up(&ring->worker->counters.submissions, 1);
    if (request->deadline) {
        entry->flags |= IOSQE_IO_LINK;
        link_timeout(ring, request->deadline);
    }
}

static void flush_queue(struct ring *ring) {
    unsigned for_disk = 0;
    while (ring->queue.first && io_uring_sq_space_left(&ring->uring) >= 2 &&
           for_disk < MOST_DISK_REQUESTS_PER_ENTER) {
        struct request *const request = container_of(ring->queue.first, struct request, link);
        for_disk += request->for_disk;
        fifo_remove(&ring->queue, &request->link);
        write_entries(ring, request);
    }
}

static void deliver(struct ring *ring, const struct io_uring_cqe *completion) {
    struct request *const request = io_uring_cqe_get_data(completion);
    if (!request) return;
    if (!(completion->flags & IORING_CQE_F_MORE)) {
        if (request->state == REQUEST_STOP_QUEUED) fifo_remove(&ring->queue, &request->link);
        request->state = REQUEST_IDLE;
    }
    request->complete(request, completion->res, completion->flags);
}

// Returns how many completions there were.
static unsigned reap(struct ring *ring) {
    unsigned head = 0;
    unsigned count = 0;
    struct io_uring_cqe *completion = NULL;
    io_uring_for_each_cqe(&ring->uring, head, completion) {
        deliver(ring, completion);
        count++;
    }
    io_uring_cq_advance(&ring->uring, count);
    return count;
}

static bool kernel_flag(const struct ring *ring, unsigned flag) {
    return IO_URING_READ_ONCE(*ring->uring.sq.kflags) & flag;
}

static bool has_unsubmitted(const struct ring *ring) {
    return ring->queue.first || io_uring_sq_ready(&ring->uring) > 0;
}

static bool needs_enter(const struct ring *ring) {
    return has_unsubmitted(ring) || kernel_flag(ring, IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
}

// After the errors that pass, unsubmitted entries are still in the ring, for the next enter.
static void check_enter(int result) {
    if (likely(result >= 0) || result == -EINTR || result == -ETIME || result == -EAGAIN ||
        result == -EBUSY || result == -ENOMEM) {
        return;
    }
    brood__panic("io_uring_enter: %s; operations in the ring are lost", strerrordesc_np(-result));
}

// Submits as much of the queue as fits, and hands out the completions there are. With
// IORING_ENTER_GETEVENTS in `flags` the kernel does some of its deferred work and, if `timeout` is
// not 0, waits that long for a completion. liburing's own waits cannot pass `enter_flags`.
static void enter(struct ring *ring, unsigned flags, brood_time timeout) {
    flush_queue(ring);
    struct io_uring_sq *const submissions = &ring->uring.sq;
    submissions->sqe_head = submissions->sqe_tail;
    IO_URING_WRITE_ONCE(*submissions->ktail, submissions->sqe_tail);

    const bool waits = timeout > 0 && !ring->queue.first;
    struct __kernel_timespec time;
    struct io_uring_getevents_arg argument = {0};
    if (waits && timeout != BROOD_FOREVER) {
        time = kernel_time(timeout);
        argument.ts = (uintptr_t)&time;
    }
    check_enter(io_uring_enter2((unsigned)ring->uring.enter_ring_fd,
                                io_uring_sq_ready(&ring->uring), waits, ring->enter_flags | flags,
                                (sigset_t *)&argument, sizeof argument));
    ring->pressing &= has_unsubmitted(ring);
    reap(ring);
}

void brood__ring_catch_up(struct ring *ring, int64_t batches) {
    for (int64_t enters = 0; needs_enter(ring); enters++) {
        if (enters >= batches + (has_unsubmitted(ring) ? MOST_ENTERS_TO_SUBMIT : 0)) break;
        enter(ring, IORING_ENTER_GETEVENTS, 0);
    }
    ring->backlog = needs_enter(ring);
}

bool brood__ring_poll(struct driver *driver) {
    struct ring *const ring = container_of(driver, struct ring, native.io.base);
    const struct worker *const worker = ring->worker;
    reap(ring);
    // A worker with nothing to run is about to wait, and one system call can do for both.
    if (ring->may_hold_back && ring->queue.first && !worker_has_work(worker)) {
        ring->may_hold_back = false;
        return false;
    }
    if (ring->backlog && worker->owed) { // the last batch has not been answered yet
        for (int i = 0; ring->pressing && i < MOST_ENTERS_TO_SUBMIT; i++) enter(ring, 0, 0);
        return true;
    }
    // Tasks that compute for long must not ration the others' completions.
    brood__ring_catch_up(ring, 1 + time_max(worker->now - ring->polled_at, 0) / BATCH_TIME);
    ring->polled_at = ring->backlog ? clock_monotonic() : worker->now;
    ring->may_hold_back = !worker->runtime->config.hosted;
    return ring->backlog;
}

void brood__ring_wait(struct driver *driver, brood_time until) {
    struct ring *const ring = container_of(driver, struct ring, native.io.base);
    if (reap(ring) == 0) {
        const brood_time timeout = until == BROOD_FOREVER ? until : until - clock_monotonic();
        enter(ring, IORING_ENTER_GETEVENTS, timeout);
    }
    brood__ring_catch_up(ring, 0);
    ring->may_hold_back = !ring->worker->runtime->config.hosted;
}

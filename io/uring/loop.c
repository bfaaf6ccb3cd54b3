// The worker's side of the ring: submitting requests and handing out their completions.
#include "io/uring/ring.h"

#include <signal.h>
#include <string.h>

// From Linux 6.15. Without it a sleeping worker is accounted as waiting for a disk.
#define FEATURE_NO_IOWAIT (1U << 17)
#define ENTER_NO_IOWAIT (1U << 7)

// Enough to drain a large burst, yet few enough that a flood cannot keep tasks from running.
enum { MOST_ENTERS_PER_POLL = 16 };

bool brood__request_stop(struct ring *ring, struct request *request) {
    if (request->state == REQUEST_QUEUED) {
        fifo_remove(&ring->queue, &request->link);
        request->state = REQUEST_IDLE;
    } else if (request->state == REQUEST_RUNNING) {
        fifo_push(&ring->queue, &request->link);
        request->state = REQUEST_STOP_QUEUED;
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
    while (ring->queue.first && io_uring_sq_space_left(&ring->uring) >= 2) {
        struct request *const request = container_of(ring->queue.first, struct request, link);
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
    const struct io_uring_cqe *completion = NULL;
    io_uring_for_each_cqe(&ring->uring, head, completion) {
        deliver(ring, completion);
        count++;
    }
    io_uring_cq_advance(&ring->uring, count);
    return count;
}

static bool needs_enter(const struct ring *ring) {
    const unsigned flags = IO_URING_READ_ONCE(*ring->uring.sq.kflags);
    return ring->queue.first || io_uring_sq_ready(&ring->uring) > 0 ||
           (flags & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW));
}

// After the errors that pass, unsubmitted entries are still in the ring, for the next enter.
static void check_enter(int result) {
    if (likely(result >= 0) || result == -EINTR || result == -ETIME || result == -EAGAIN ||
        result == -EBUSY || result == -ENOMEM) {
        return;
    }
    brood__panic("io_uring_enter: %s; operations in the ring are lost", strerrordesc_np(-result));
}

// Returns how many completions there were.
static unsigned exchange_with_kernel(struct ring *ring) {
    unsigned completions = reap(ring);
    for (int enters = 0; enters < MOST_ENTERS_PER_POLL && needs_enter(ring); enters++) {
        flush_queue(ring);
        check_enter(io_uring_submit_and_get_events(&ring->uring));
        completions += reap(ring);
    }
    return completions;
}

bool brood__ring_poll(struct driver *driver) {
    struct ring *const ring = container_of(driver, struct ring, native.io.base);
    exchange_with_kernel(ring);
    return needs_enter(ring);
}

void brood__ring_wait(struct driver *driver, brood_time until) {
    struct ring *const ring = container_of(driver, struct ring, native.io.base);
    if (exchange_with_kernel(ring) > 0 || needs_enter(ring)) return;

    struct __kernel_timespec timeout;
    struct io_uring_getevents_arg argument = {.sigmask_sz = _NSIG / 8};
    if (until != BROOD_FOREVER) {
        timeout = kernel_time(time_max(until - clock_monotonic(), 0));
        argument.ts = (uintptr_t)&timeout;
    }
    const unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG |
                           (ring->uring.features & FEATURE_NO_IOWAIT ? ENTER_NO_IOWAIT : 0);
    check_enter(io_uring_enter2((unsigned)ring->uring.ring_fd, 0, 1, flags, (sigset_t *)&argument,
                                sizeof argument));
    exchange_with_kernel(ring);
}

// Opening and closing a worker's ring.
#include "core/runtime.h"
#include "io/uring/ring.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

// From Linux 6.15. Without it a sleeping worker is accounted as waiting for a disk.
#define FEATURE_NO_IOWAIT (1U << 17)
#define ENTER_NO_IOWAIT (1U << 7)

enum { FEWEST_ENTRIES = 2, COMPLETIONS_PER_ENTRY = 8 };

static const char *likely_cause(int error) {
    switch (error) {
    case -EPERM:
        return "a seccomp filter or kernel.io_uring_disabled forbids it";
    case -ENOSYS:
        return "a seccomp filter hides it, or the kernel lacks it";
    case -EINVAL:
        return "it takes Linux 6.1";
    case -ENOMEM:
        return "see RLIMIT_MEMLOCK and RLIMIT_AS";
    case -EMFILE:
        return "RLIMIT_NOFILE is used up";
    default:
        return "the kernel refused";
    }
}

static int fail_call(const char *call, int error) {
    return brood_fail(error, "%s: %s (%s)", call, strerrordesc_np(-error), likely_cause(error));
}

static int create_ring(struct io_uring *uring, const brood_config *config) {
    // A host's poll would hear of deferred work late.
    const unsigned flags =
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL |
        IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP |
        (config->hosted ? IORING_SETUP_COOP_TASKRUN : IORING_SETUP_DEFER_TASKRUN);
    unsigned entries =
        config->ring_entries < FEWEST_ENTRIES ? FEWEST_ENTRIES : config->ring_entries;
    if (entries > UINT16_MAX) entries = UINT16_MAX;
    for (;; entries /= 2) {
        struct io_uring_params parameters = {.flags = flags,
                                             .cq_entries = entries * COMPLETIONS_PER_ENTRY};
        const int result = io_uring_queue_init_params(entries, uring, &parameters);
        if (result == 0) return 0;
        if (result != -ENOMEM || entries / 2 < FEWEST_ENTRIES)
            return fail_call("io_uring_setup", result);
    }
}

// The ring works without any of these.
static void tune_ring(struct ring *ring) {
    struct io_uring *const uring = &ring->uring;
    const struct brood_runtime *const runtime = ring->worker->runtime;
    io_uring_ring_dontfork(uring);
    ring->enter_flags = IORING_ENTER_EXT_ARG;
    if (uring->features & FEATURE_NO_IOWAIT) ring->enter_flags |= ENTER_NO_IOWAIT;
    if (io_uring_register_ring_fd(uring) == 1) ring->enter_flags |= IORING_ENTER_REGISTERED_RING;

    unsigned most_threads[2] = {runtime->config.blocking_threads, 0};
    io_uring_register_iowq_max_workers(uring, most_threads);
    if (runtime->config.pin_workers) {
        io_uring_register_iowq_aff(uring, sizeof runtime->cpus, &runtime->cpus);
    }
}

// Each write to the eventfd completes the poll again, so its count is never read.
static void prepare_doorbell(struct request *request, struct io_uring_sqe *entry) {
    io_uring_prep_poll_multishot(entry, container_of(request, struct ring, doorbell)->eventfd,
                                 POLLIN);
}

static void answer_doorbell(struct request *request, int result, unsigned flags) {
    (void)result;
    if (!(flags & IORING_CQE_F_MORE))
        request_start(container_of(request, struct ring, doorbell), request);
}

static size_t deadlines_size(const struct ring *ring) {
    return ring->uring.sq.ring_entries * sizeof *ring->deadlines;
}

static void close_ring(struct driver *driver) {
    struct ring *const ring = container_of(driver, struct ring, native.io.base);
    brood__io_driver_check_idle(&ring->native.io);
    brood_release(ring->deadlines, deadlines_size(ring));
    io_uring_queue_exit(&ring->uring);
    brood__buffer_ring_destroy(ring);
    if (ring->eventfd >= 0) close(ring->eventfd);
    brood_release(ring, sizeof *ring);
}

static int equip_ring(struct ring *ring) {
    ring->eventfd = result_of(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (ring->eventfd < 0) return brood__driver_fail("eventfd", ring->eventfd);
    // A filter may let a ring be made and not used.
    const int entered = io_uring_enter((unsigned)ring->uring.ring_fd, 0, 0, 0, NULL);
    if (entered < 0) return fail_call("io_uring_enter", entered);
    ring->deadlines = brood_allocate(deadlines_size(ring));
    if (!ring->deadlines) return brood__driver_fail("allocating a ring", -ENOMEM);
    tune_ring(ring);
    request_start(ring, &ring->doorbell);
    brood__ring_poll(&ring->native.io.base);
    return 0;
}

static int open_ring(struct worker *worker) {
    struct ring *const ring = brood_allocate(sizeof *ring);
    if (!ring) return brood__driver_fail("allocating a ring", -ENOMEM);
    *ring = (struct ring){
        .native = {.io = {.base.methods = &brood__uring_methods, .perform = brood__native_perform},
                   .execute = brood__ring_execute,
                   .await = brood__ring_await,
                   .has_ring = true},
        .worker = worker,
        .doorbell = {.prepare = prepare_doorbell, .complete = answer_doorbell},
    };
    int result = create_ring(&ring->uring, &worker->runtime->config);
    if (result < 0) {
        brood_release(ring, sizeof *ring);
        return result;
    }
    result = equip_ring(ring);
    if (result < 0) {
        close_ring(&ring->native.io.base);
        return result;
    }
    worker->driver = &ring->native.io.base;
    return 0;
}

// Workers share nothing through their drivers, so one that gets no ring can use epoll by itself.
static int open_ring_or_fall_back(struct worker *worker) {
    const int result = open_ring(worker);
    if (result == 0 || worker->index == 0) return result;
    if (!native_driver_of(&worker->runtime->workers[0])->may_fall_back) return result;
    brood_errors_drop(result);
    return brood__epoll_methods.open(worker);
}

static void wake_ring(struct driver *driver) {
    eventfd_write(container_of(driver, struct ring, native.io.base)->eventfd, 1);
}

static int ring_descriptor(const struct driver *driver) {
    return container_of(driver, const struct ring, native.io.base)->uring.ring_fd;
}

const struct driver_methods brood__uring_methods = {
    .kind = BROOD_DRIVER_IO_URING,
    .open = open_ring_or_fall_back,
    .close = close_ring,
    .poll = brood__ring_poll,
    .wait = brood__ring_wait,
    .wake = wake_ring,
    .descriptor = ring_descriptor,
};

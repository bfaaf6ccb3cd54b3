// The worker's side of the epoll driver.
#include "core/runtime.h"
#include "io/epoll/poller.h"

#include <brood/memory.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVENTS_AT_ONCE = 256, DOORBELL = -1 };

static struct poller *poller_from(const struct driver *driver) {
    return container_of(driver, struct poller, native.io.base);
}

static int collect(const struct poller *poller, struct epoll_event *events, brood_time timeout) {
    static atomic_bool coarse; // epoll_pwait2(2) takes Linux 5.11, and a filter that knows it
    if (timeout == 0 || timeout == BROOD_FOREVER) {
        return epoll_wait(poller->epoll, events, EVENTS_AT_ONCE, timeout == 0 ? 0 : -1);
    }
    if (!load_relaxed(&coarse) && !running_on_valgrind()) {
        const struct timespec time = {timeout / BROOD_SEC(1), timeout % BROOD_SEC(1)};
        const long count =
            syscall(SYS_epoll_pwait2, poller->epoll, events, EVENTS_AT_ONCE, &time, NULL, 0);
        if (count >= 0 || errno == EINTR) return (int)count;
        store_relaxed(&coarse, true);
    }
    const brood_time milliseconds = time_min((timeout - 1) / BROOD_MS(1) + 1, INT_MAX);
    return epoll_wait(poller->epoll, events, EVENTS_AT_ONCE, (int)milliseconds);
}

// Returns whether there may be more.
static bool handle_events(struct poller *poller, brood_time timeout) {
    struct epoll_event events[EVENTS_AT_ONCE];
    const int count = collect(poller, events, timeout);
    if (count < 0 && errno != EINTR) brood__panic("epoll_wait: %s", strerrordesc_np(errno));
    for (int index = 0; index < count; index++) {
        const int fd = events[index].data.fd;
        if (fd != DOORBELL) brood__poller_announce(poller, fd, events[index].events);
    }
    if (poller_has_unaudited(poller) && clock_monotonic() >= poller->audit_at)
        brood__poller_audit(poller);
    return count == EVENTS_AT_ONCE;
}

static bool poll_events(struct driver *driver) {
    struct poller *const poller = poller_from(driver);
    // A host keeps finding the descriptor readable until its events are taken.
    return (poller->waiting > 0 || poller->worker->runtime->config.hosted) &&
           handle_events(poller, 0);
}

static void wait_for_events(struct driver *driver, brood_time until) {
    struct poller *const poller = poller_from(driver);
    if (poller_has_unaudited(poller)) until = time_min(until, poller->audit_at);
    handle_events(poller, until == BROOD_FOREVER ? until : time_max(until - clock_monotonic(), 0));
}

static void close_poller(struct driver *driver) {
    struct poller *const poller = poller_from(driver);
    brood__io_driver_check_idle(&poller->native.io);
    if (poller->epoll >= 0) close(poller->epoll);
    if (poller->eventfd >= 0) close(poller->eventfd);
    brood_release(poller->registrations, poller->capacity * sizeof *poller->registrations);
    brood_release(poller, sizeof *poller);
}

static int equip_poller(struct poller *poller) {
    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll < 0) return brood__driver_fail("epoll_create1", -errno);
    poller->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (poller->eventfd < 0) return brood__driver_fail("eventfd", -errno);
    // Each write to the eventfd is an edge, so its count is never read.
    struct epoll_event doorbell = {.events = EPOLLIN | EPOLLET, .data.fd = DOORBELL};
    if (epoll_ctl(poller->epoll, EPOLL_CTL_ADD, poller->eventfd, &doorbell) < 0) {
        return brood__driver_fail("epoll_ctl", -errno);
    }
    return 0;
}

static int open_poller(struct worker *worker) {
    struct poller *const poller = brood_allocate(sizeof *poller);
    if (!poller) return brood__driver_fail("allocating the epoll driver", -ENOMEM);
    *poller = (struct poller){
        .native = {.io = {.base.methods = &brood__epoll_methods, .perform = brood__native_perform},
                   .execute = brood__poller_execute,
                   .await = brood__poller_await},
        .worker = worker,
        .eventfd = -1,
    };
    const int result = equip_poller(poller);
    if (result < 0) {
        close_poller(&poller->native.io.base);
        return result;
    }
    worker->driver = &poller->native.io.base;
    return 0;
}

static void wake_poller(struct driver *driver) {
    eventfd_write(poller_from(driver)->eventfd, 1);
}

static int poller_descriptor(const struct driver *driver) {
    return poller_from(driver)->epoll;
}

const struct driver_methods brood__epoll_methods = {
    .kind = BROOD_DRIVER_EPOLL,
    .open = open_poller,
    .close = close_poller,
    .poll = poll_events,
    .wait = wait_for_events,
    .wake = wake_poller,
    .descriptor = poller_descriptor,
};

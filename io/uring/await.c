// Waiting for readiness: one poll request per descriptor. The first to complete stops the others,
// and the last wakes the task.
#include "io/uring/ring.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <sys/epoll.h>
#include <unistd.h>

struct vigil;

struct watch {
    struct request request;
    struct vigil *vigil;
    struct pollfd target;
};

struct vigil {
    struct operation *operation;
    struct watch *watches;
    size_t count, running;
    bool stopping;
    int first_result;
};

static bool stop_all(void *arg) {
    struct vigil *const vigil = arg;
    if (vigil->stopping) return false;
    vigil->stopping = true;
    for (size_t index = 0; index < vigil->count; index++) {
        struct request *const request = &vigil->watches[index].request;
        if (request->state == REQUEST_IDLE) continue;
        vigil->running -= brood__request_stop(ring_of(vigil->operation->worker), request);
    }
    return vigil->running == 0;
}

static void prepare(struct request *request, struct io_uring_sqe *entry) {
    const struct pollfd *const target = &container_of(request, struct watch, request)->target;
    io_uring_prep_poll_add(entry, target->fd, (unsigned short)target->events);
}

static void complete(struct request *request, int result, unsigned flags) {
    (void)flags;
    const struct watch *const watch = container_of(request, struct watch, request);
    struct vigil *const vigil = watch->vigil;
    if (!vigil->stopping) {
        vigil->first_result =
            result < 0 ? result : result & (watch->target.events | POLLERR | POLLHUP);
    }
    vigil->running--;
    stop_all(vigil);
    if (vigil->running == 0) wake_local(vigil->operation->task);
}

// Returns -EAGAIN if the ring reported an event that nobody asked for.
static int keep_vigil(struct vigil *vigil, const struct pollfd *set) {
    struct operation *const operation = vigil->operation;
    const brood_time deadline = vigil->count == 1 ? brood__ring_link_deadline(operation) : 0;
    for (size_t index = 0; index < vigil->count; index++) {
        struct watch *const watch = &vigil->watches[index];
        *watch = (struct watch){
            .request = {.prepare = prepare, .complete = complete, .deadline = deadline},
            .vigil = vigil,
            .target = set[index]};
        if (set[index].fd < 0) continue;
        request_start(ring_of(operation->worker), &watch->request);
        vigil->running++;
    }
    const int result = brood__operation_park(operation, stop_all, vigil);
    if (result < 0) return result;
    if (operation->closed) return -EBADF;
    if (vigil->first_result > 0) return 0;
    if (vigil->first_result == -ECANCELED) return brood__operation_notice(operation);
    return vigil->first_result == 0 || vigil->first_result == -EINVAL ? -EAGAIN
                                                                      : vigil->first_result;
}

// A ring always reports POLLRDHUP, so it cannot wait for room in a half-closed socket; nor for an
// event that a file without poll support never has. It can wait for an epoll instance that does.
static int await_through_epoll(struct operation *operation, const struct pollfd *set,
                               size_t count) {
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    bool watching = epoll >= 0;
    for (size_t index = 0; index < count && watching; index++) {
        struct epoll_event event = {.events = (unsigned short)set[index].events};
        watching = set[index].fd < 0 ||
                   epoll_ctl(epoll, EPOLL_CTL_ADD, set[index].fd, &event) == 0 || errno == EPERM;
    }
    const int result = watching ? native_await_one(operation, epoll, POLLIN)
                                : brood__operation_back_off(operation, &(brood_time){BROOD_MS(2)});
    if (epoll >= 0) close(epoll);
    return result;
}

int brood__ring_await(struct operation *operation, const struct pollfd *set, size_t count) {
    struct watch only;
    struct vigil vigil = {
        .operation = operation,
        .watches = count <= 1 ? &only : brood_allocate(count * sizeof only),
        .count = count,
        .first_result = -ECANCELED,
    };
    if (!vigil.watches) return brood_fail(-ENOMEM, "out of memory for %zu poll requests", count);
    const int result = keep_vigil(&vigil, set);
    if (count > 1) brood_release(vigil.watches, count * sizeof only);
    return result == -EAGAIN ? await_through_epoll(operation, set, count) : result;
}

// The public waits for readiness.
#include "io/operation.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <limits.h>

enum { HOLDS_ON_STACK = 2 };

// Holds what it can. The holds of the rest get no entry, and look closed unless they are skipped.
// Returns 0 or -ENOMEM.
static int hold_all(struct operation *operation, struct hold *holds, size_t count) {
    int failure = 0;
    for (size_t index = 0; index < count; index++) {
        const int fd = operation->poll.set[index].fd;
        const int result = hold_take(&holds[index], operation, fd);
        if (result == 0) continue;
        holds[index].descriptor = NULL;
        holds[index].closed = fd >= 0;
        operation->closed |= fd >= 0;
        if (result != -EBADF) failure = result;
    }
    return failure;
}

// Returns how many descriptors have something to report.
static int drop_all(struct pollfd *set, struct hold *holds, size_t count) {
    int ready = 0;
    for (size_t index = 0; index < count; index++) {
        struct pollfd *const entry = &set[index];
        if (holds[index].descriptor) hold_drop(&holds[index]);
        if (holds[index].closed) entry->revents = POLLNVAL;
        ready += entry->revents != 0;
    }
    return ready;
}

static int poll_set(struct pollfd *set, size_t count, const char *caller) {
    struct operation operation = {.code = OPERATION_POLL, .poll = {set, count}};
    operation_begin(&operation, caller);
    struct hold nearby[HOLDS_ON_STACK];
    struct hold *const holds =
        count <= HOLDS_ON_STACK ? nearby : brood_allocate(count * sizeof *holds);
    if (!holds) return brood_fail(-ENOMEM, "out of memory for polling %zu descriptors", count);

    int result = hold_all(&operation, holds, count);
    if (result == 0) result = checkpoint(operation.task);
    // Even if one descriptor is closed, the others have something to report.
    if (result == 0) result = io_driver_of(operation.worker)->perform(&operation);
    const int ready = drop_all(set, holds, count);
    if (holds != nearby) brood_release(holds, count * sizeof *holds);
    return result >= 0 || result == -EBADF ? ready : result;
}

int brood_poll_many(struct pollfd *descriptors, size_t count) {
    if (count > INT_MAX) return brood_fail(-EINVAL, "cannot poll %zu descriptors", count);
    return poll_set(descriptors, count, __func__);
}

int brood_poll(int fd, short events) {
    if (fd < 0) return -EBADF;
    struct pollfd entry = {.fd = fd, .events = events};
    const int result = poll_set(&entry, 1, __func__);
    if (result < 0) return result;
    return entry.revents & POLLNVAL ? -EBADF : entry.revents;
}

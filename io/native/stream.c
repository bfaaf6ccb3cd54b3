// Reads and writes of pipes, terminals and other devices, whose O_NONBLOCK is not ours to change:
// other processes often share it.
#include "io/native/native.h"
#include "io/parts.h"
#include "io/pool.h"

#include <limits.h>
#include <sys/ioctl.h>

// Returns how much a descriptor that polls writable takes without blocking.
static size_t room_in(int fd, enum descriptor_kind kind) {
    int unread = 0;
    if (kind != KIND_PIPE || ioctl(fd, FIONREAD, &unread) < 0 || unread > 0) return PIPE_BUF;
    const int capacity = fcntl(fd, F_GETPIPE_SZ);
    return capacity > 0 ? (size_t)capacity : PIPE_BUF;
}

static int write_what_fits(struct operation *operation, enum descriptor_kind kind) {
    const size_t room = room_in(operation->fd, kind);
    struct iovec first;
    if (parts_size(&operation->transfer) > room) {
        const struct iovec *part = operation->transfer.parts;
        while (part->iov_len == 0) part++;
        first = (struct iovec){part->iov_base, part->iov_len < room ? part->iov_len : room};
        operation->transfer = (struct transfer){&first, 1, AT_POSITION};
    }
    return brood__pool_execute(operation);
}

// For a blocking descriptor that refuses RWF_NOWAIT. Once it polls ready, only another process can
// make the call block, and then it blocks a pool thread, where SIGPIPE does no harm either.
static int when_ready(struct operation *operation, enum descriptor_kind kind) {
    const bool writes = operation->code == OPERATION_WRITE;
    brood_mutex *const turn = &operation->descriptor->turns[writes];
    int result = brood_mutex_lock(turn);
    if (result < 0) return result;
    result = brood__native_until_ready(operation, operation->fd, native_direction(operation));
    if (result == 0)
        result = writes ? write_what_fits(operation, kind) : brood__pool_execute(operation);
    brood_mutex_unlock(turn);
    return result;
}

int brood__native_stream(struct operation *operation, enum descriptor_kind kind) {
    const bool writes = operation->code == OPERATION_WRITE;
    const bool may_raise = writes && kind == KIND_PIPE;
    int (*const attempt)(struct operation *) =
        may_raise ? brood__call_without_sigpipe : brood__system_call;

    operation->flags = RWF_NOWAIT;
    const int result = brood__native_retry(operation, attempt);
    operation->flags = 0;
    if (result != -EOPNOTSUPP) return result;

    const int flags = result_of(fcntl(operation->fd, F_GETFL));
    if (flags < 0) return flags;
    if (flags & O_NONBLOCK) return brood__native_retry(operation, attempt);
    if (!writes && native_driver_of(operation->worker)->has_ring) return native_execute(operation);
    return when_ready(operation, kind);
}

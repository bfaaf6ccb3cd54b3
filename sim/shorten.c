// Short reads and writes, for each way in which an operation can name its bytes.
#include "io/native/native.h"
#include "io/parts.h"
#include "sim/channel.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <limits.h>
#include <sys/ioctl.h>

struct cut {
    struct random *random;
    size_t available; // to a read; SIZE_MAX for a write
};

// Returns less than could be moved of `size` bytes, unless that is one byte or none.
static size_t cut_size(struct cut cut, size_t size) {
    const size_t whole = size < cut.available ? size : cut.available;
    return whole > 1 ? 1 + random_below(cut.random, whole - 1) : size;
}

// Returns what is left of the first part that has any bytes.
static struct iovec cut_parts(struct cut cut, struct transfer transfer) {
    struct parts_cursor cursor = {.left = transfer};
    parts_advance(&cursor, 0);
    if (cursor.left.count == 0) return (struct iovec){0};
    const struct iovec first = *cursor.left.parts;
    const size_t size = cut_size(cut, parts_size(&transfer));
    return (struct iovec){first.iov_base, size < first.iov_len ? size : first.iov_len};
}

static int short_message(struct operation *operation, struct cut cut) {
    struct msghdr *const whole = operation->message;
    if (whole->msg_iovlen > IOV_MAX) return -EMSGSIZE;
    struct iovec part =
        cut_parts(cut, (struct transfer){whole->msg_iov, (int)whole->msg_iovlen, 0});
    struct msghdr message = *whole;
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    operation->message = &message;
    const int result = brood__native_perform(operation);
    operation->message = whole;
    if (operation->code == OPERATION_RECVMSG) {
        message.msg_iov = whole->msg_iov;
        message.msg_iovlen = whole->msg_iovlen;
        *whole = message;
    }
    return result;
}

static int short_transfer(struct operation *operation, struct cut cut) {
    const struct transfer whole = operation->transfer;
    const struct iovec part = cut_parts(cut, whole);
    operation->transfer = (struct transfer){&part, 1, whole.offset};
    const int result = brood__native_perform(operation);
    operation->transfer = whole;
    return result;
}

// `size` is the operation's own field.
static int short_run(struct operation *operation, struct cut cut, size_t *size) {
    const size_t whole = *size;
    *size = cut_size(cut, whole);
    const int result = brood__native_perform(operation);
    *size = whole;
    return result;
}

// The buffer must have its full size, which is what its owner will release.
static int short_allocated(struct operation *operation, struct cut cut) {
    operation->bytes.buffer = brood_allocate(operation->bytes.size);
    if (!operation->bytes.buffer) return brood_fail(-ENOMEM, "out of memory for a receive buffer");
    operation->code = OPERATION_RECV;
    const int result = short_run(operation, cut, &operation->bytes.size);
    operation->code = OPERATION_RECV_ALLOCATED;
    if (result <= 0) brood_release(operation->bytes.buffer, operation->bytes.size);
    return result;
}

// A read is short of what has arrived, not of its buffer, so it first waits for that.
static int measure_input(struct operation *operation, size_t *available) {
    const bool is_read = operation->code == OPERATION_READ;
    const bool waits = is_read ? parts_size(&operation->transfer) > 0
                               : !(operation->flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB));
    const int result = waits ? brood__native_until_ready(operation, operation->fd, POLLIN) : 0;
    int unread = 0;
    ioctl(operation->fd, FIONREAD, &unread);
    *available = (size_t)unread;
    return result;
}

int brood__perform_short(struct operation *operation, enum channel_role role) {
    struct cut cut = {&operation->worker->simulation->random, SIZE_MAX};
    if (operation->code != OPERATION_SPLICE && native_direction(operation) == POLLIN) {
        const int result = measure_input(operation, &cut.available);
        if (result < 0) return result;
    }
    switch (operation->code) {
    case OPERATION_WRITE: // a pipe takes a small write whole, and programs rely on that
        if (role == CHANNEL_PIPE && parts_size(&operation->transfer) <= PIPE_BUF)
            return brood__native_perform(operation);
        return short_transfer(operation, cut);
    case OPERATION_READ:
        return short_transfer(operation, cut);
    case OPERATION_RECVMSG:
    case OPERATION_SENDMSG:
        return short_message(operation, cut);
    case OPERATION_RECV_ALLOCATED:
        return short_allocated(operation, cut);
    case OPERATION_SENDFILE:
    case OPERATION_SPLICE:
        return short_run(operation, cut, &operation->splice.size);
    default:
        return short_run(operation, cut, &operation->bytes.size);
    }
}

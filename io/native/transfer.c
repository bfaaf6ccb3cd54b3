// Sorts reads and writes by the kind of descriptor. The table's hint is followed only where a
// wrong one shows itself before it matters: a socket call fails with -ENOTSOCK, and a file's read
// checks before it waits or reads on.
#include "io/native/native.h"
#include "io/parts.h"

// Socket calls can ask for no SIGPIPE and for no wait, whatever the descriptor's flags.
static int as_socket(struct operation *operation) {
    const enum operation_code code = operation->code;
    const struct transfer transfer = operation->transfer;
    struct msghdr message;
    if (transfer.count == 1) {
        operation->code = code == OPERATION_READ ? OPERATION_RECV : OPERATION_SEND;
        operation->bytes.buffer = transfer.parts->iov_base;
        operation->bytes.size = transfer_size(transfer.parts->iov_len);
    } else {
        message = (struct msghdr){.msg_iov = (struct iovec *)transfer.parts,
                                  .msg_iovlen = (size_t)transfer.count};
        operation->code = code == OPERATION_READ ? OPERATION_RECVMSG : OPERATION_SENDMSG;
        operation->message = &message;
    }
    const int result = native_execute(operation);
    operation->code = code;
    operation->transfer = transfer;
    return result;
}

// The kernel makes calls that use the position take turns, by putting the later thread to sleep.
// Taking turns here first keeps a worker from being that thread.
static int in_turn(struct operation *operation, int (*transfer)(struct operation *operation)) {
    if (operation->transfer.offset != AT_POSITION) return transfer(operation);
    brood_mutex *const turn = &operation->descriptor->turns[0];
    int result = brood_mutex_lock(turn);
    if (result < 0) return result;
    result = operation->closed ? -EBADF : transfer(operation);
    brood_mutex_unlock(turn);
    return result;
}

static int as_classified(struct operation *operation) {
    const int kind = brood__descriptor_classify(operation->fd);
    if (kind < 0) return kind;
    store_relaxed(&operation->descriptor->kind, (uint8_t)kind);
    if (kind == KIND_FILE) {
        const bool reads = operation->code == OPERATION_READ;
        return in_turn(operation, reads ? brood__native_read_file : brood__native_write_file);
    }
    if (operation->transfer.offset != AT_POSITION) {
        return kind == KIND_DEVICE ? brood__native_write_file(operation) : -ESPIPE;
    }
    return kind == KIND_SOCKET ? as_socket(operation) : brood__native_stream(operation, kind);
}

int brood__native_transfer(struct operation *operation) {
    const bool reads = operation->code == OPERATION_READ;
    if (operation->transfer.offset != AT_POSITION) return as_classified(operation);
    // Unlike read(2), a receive of nothing would wait for a byte.
    if (reads && parts_size(&operation->transfer) == 0) return brood__system_call(operation);

    const enum descriptor_kind hint = load_relaxed(&operation->descriptor->kind);
    if (hint == KIND_SOCKET) {
        const int result = as_socket(operation);
        if (likely(result != -ENOTSOCK)) return result;
    } else if (hint == KIND_FILE && reads) {
        const int result = in_turn(operation, brood__native_read_file);
        if (likely(result != -EAGAIN)) return result;
    }
    return as_classified(operation);
}

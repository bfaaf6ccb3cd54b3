// Operations as ring requests that complete once.
#include "core/runtime.h"
#include "io/pool.h"
#include "io/uring/ring.h"

struct call {
    struct request request;
    struct operation *operation;
    int result;
};

static void prepare_transfer(const struct operation *operation, struct io_uring_sqe *entry) {
    const struct transfer *const transfer = &operation->transfer;
    const bool reads = operation->code == OPERATION_READ;
    if (transfer->count == 1) {
        io_uring_prep_rw(reads ? IORING_OP_READ : IORING_OP_WRITE, entry, operation->fd,
                         transfer->parts->iov_base,
                         (unsigned)transfer_size(transfer->parts->iov_len),
                         (uint64_t)transfer->offset);
    } else {
        io_uring_prep_rw(reads ? IORING_OP_READV : IORING_OP_WRITEV, entry, operation->fd,
                         transfer->parts, (unsigned)transfer->count, (uint64_t)transfer->offset);
    }
}

static void prepare(struct request *request, struct io_uring_sqe *entry) {
    const struct operation *const operation =
        container_of(request, struct call, request)->operation;
    const int fd = operation->fd;
    const int flags = operation->flags;
    const char *const path = operation->path.name;
    switch (operation->code) {
    case OPERATION_RECV:
        io_uring_prep_recv(entry, fd, operation->bytes.buffer, operation->bytes.size, flags);
        if (load_relaxed(&operation->descriptor->drained))
            entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
        break;
    case OPERATION_RECVMSG:
        io_uring_prep_recvmsg(entry, fd, operation->message, (unsigned)flags);
        break;
    case OPERATION_SEND:
        io_uring_prep_send(entry, fd, operation->bytes.buffer, operation->bytes.size,
                           flags | MSG_DONTWAIT | MSG_NOSIGNAL);
        break;
    case OPERATION_SENDMSG:
        io_uring_prep_sendmsg(entry, fd, operation->message,
                              (unsigned)flags | MSG_DONTWAIT | MSG_NOSIGNAL);
        break;
    case OPERATION_ACCEPT:
        io_uring_prep_accept(entry, fd, operation->accept.address, operation->accept.length,
                             SOCK_CLOEXEC);
        break;
    case OPERATION_OPEN:
        io_uring_prep_openat(entry, fd, path, flags, operation->path.mode);
        break;
    case OPERATION_FSYNC:
    case OPERATION_FDATASYNC:
        io_uring_prep_fsync(entry, fd,
                            operation->code == OPERATION_FSYNC ? 0 : IORING_FSYNC_DATASYNC);
        break;
    case OPERATION_STATX:
        io_uring_prep_statx(entry, fd, path, flags, operation->path.mode, operation->path.status);
        break;
    default:
        prepare_transfer(operation, entry);
    }
}

static void complete(struct request *request, int result, unsigned flags) {
    struct call *const call = container_of(request, struct call, request);
    call->result = result;
    if (call->operation->code == OPERATION_RECV) {
        store_relaxed(&call->operation->descriptor->drained,
                      result > 0 && !(flags & IORING_CQE_F_SOCK_NONEMPTY));
    }
    if (call->operation->code == OPERATION_SEND || call->operation->code == OPERATION_SENDMSG) {
        wake_local_first(call->operation->task); // it had its turn, and waited only to share a call
    } else {
        wake_local(call->operation->task);
    }
}

static bool stop(void *arg) {
    struct call *const call = arg;
    return brood__request_stop(ring_of(call->operation->worker), &call->request);
}

brood_time brood__ring_link_deadline(const struct operation *operation) {
    const struct worker *const worker = operation->worker;
    const brood_time deadline = deadline_hint(operation->task);
    const bool near = deadline > 0 && deadline != BROOD_FOREVER &&
                      deadline - worker->now <= worker->runtime->config.link_horizon;
    return near ? deadline : 0;
}

static bool is_for_disk(const struct operation *operation) {
    return (operation->code == OPERATION_READ || operation->code == OPERATION_WRITE) &&
           operation->transfer.offset != AT_POSITION;
}

static int submit(struct operation *operation, brood_time deadline) {
    struct call call = {.request = {.prepare = prepare,
                                    .complete = complete,
                                    .deadline = deadline,
                                    .patient = operation->code == OPERATION_RECV,
                                    .for_disk = is_for_disk(operation)},
                        .operation = operation};
    for (;;) {
        int result = operation_may_wait(operation);
        if (result < 0) return result;
        request_start(ring_of(operation->worker), &call.request);
        result = brood__operation_park(operation, stop, &call);
        if (result < 0) return result;
        if (likely(call.result != -ECANCELED && call.result != -EINTR)) return call.result;
        result = brood__operation_notice(operation);
        if (result < 0) return result;
        call.request.deadline = 0; // it has been moved; the worker's timers know where to
    }
}

static int submit_to_peer(struct operation *operation) {
    return submit(operation, brood__ring_link_deadline(operation));
}

static int receive(struct operation *operation) {
    const int result = submit_to_peer(operation);
    ring_of(operation->worker)->replier = operation->task;
    return result;
}

// A send nearly always fits at once, and then needs no request or switch. But when many tasks reply
// in one turn, one system call for them all costs less. Only a task's first send after a wait to
// receive joins in, so that one which sends again and again does not wait a turn for each.
static int send_or_batch(struct operation *operation) {
    struct ring *const ring = ring_of(operation->worker);
    if (ring->replier != operation->task) return brood__system_call(operation);
    ring->replier = NULL;
    const bool has_company = operation->worker->ready || ring->pressing;
    const bool plain =
        !(operation->flags & ~(MSG_MORE | MSG_NOSIGNAL)) && !operation->task->starved;
    return has_company && plain ? submit(operation, 0) : brood__system_call(operation);
}

// At one request per turn, a busy worker would fall behind its backlog.
static int accept_or_submit(struct operation *operation) {
    const bool ready = has_events(operation->fd, POLLIN);
    const int result = ready ? brood__accept_without_waiting(operation) : -EAGAIN;
    return result == -EAGAIN ? submit_to_peer(operation) : result;
}

int brood__ring_execute(struct operation *operation) {
    switch (operation->code) {
    case OPERATION_RECV:
    case OPERATION_RECVMSG:
        return brood__native_retry(operation, receive); // some kernels leak -EAGAIN
    case OPERATION_ACCEPT:
        return brood__native_retry(operation, accept_or_submit);
    case OPERATION_SEND:
    case OPERATION_SENDMSG:
        return brood__native_retry(operation, send_or_batch);
    case OPERATION_RECV_ALLOCATED:
        return brood__native_retry(operation, brood__system_call);
    case OPERATION_SEND_ZERO_COPY:
        return brood__ring_send_zero_copy(operation);
    case OPERATION_READ:
    case OPERATION_WRITE: {
        if (!is_for_disk(operation))
            return brood__native_retry(operation, submit_to_peer); // a FIFO or a device
        const int result = submit(operation, 0);
        return result == -EAGAIN ? brood__pool_execute(operation) : result; // O_NONBLOCK on a file
    }
    case OPERATION_OPEN:
        return open_changes_files(operation->flags) ? brood__pool_execute(operation)
                                                    : submit(operation, 0);
    case OPERATION_FSYNC:
    case OPERATION_FDATASYNC:
    case OPERATION_STATX:
        return submit(operation, 0);
    default:
        // A ring would give these to a thread of its own, whose round trip takes far longer.
        return brood__pool_execute(operation);
    }
}

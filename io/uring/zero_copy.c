// Zero-copy send. It completes twice: with its result, and when the kernel lets go of the buffer,
// which takes the peer's acknowledgement and cannot be cancelled.
#include "io/uring/ring.h"

#include <brood/errors.h>
#include <brood/scope.h>

// Below this, pinning pages and waiting for the peer cost more than the copy.
enum { SMALLEST_ZERO_COPY = 64 * 1024 };

// How long a cancelled send gives a healthy peer to acknowledge.
#define ACKNOWLEDGEMENT_GRACE BROOD_MS(250)

struct zero_copy {
    struct request request;
    struct operation *operation;
    int result;
    bool waiting;
};

static void prepare(struct request *request, struct io_uring_sqe *entry) {
    const struct operation *const operation =
        container_of(request, struct zero_copy, request)->operation;
    io_uring_prep_send_zc(entry, operation->fd, operation->bytes.buffer, operation->bytes.size,
                          operation->flags | MSG_NOSIGNAL | MSG_DONTWAIT, 0);
}

static void complete(struct request *request, int result, unsigned flags) {
    struct zero_copy *const send = container_of(request, struct zero_copy, request);
    if (!(flags & IORING_CQE_F_NOTIF)) send->result = result;
    if (request->state == REQUEST_IDLE && send->waiting) wake_local(send->operation->task);
}

static bool stop_waiting(void *arg) {
    ((struct zero_copy *)arg)->waiting = false;
    return true;
}

// Returns whether the kernel has finished with the buffer.
static bool await_release(struct zero_copy *send, abort_hook abort) {
    send->waiting = true;
    if (send->request.state != REQUEST_IDLE) brood__operation_park(send->operation, abort, send);
    return send->request.state == REQUEST_IDLE;
}

static int take_buffer_back(struct zero_copy *send) {
    brood_scope grace;
    brood_scope_enter_shielded(&grace, ACKNOWLEDGEMENT_GRACE);
    const bool released = brood_scope_exit(&grace, await_release(send, stop_waiting));
    if (released) return send->result;
    // Disconnecting drops the unacknowledged data, and with it the kernel's claim on the buffer.
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    const bool reset = connect(send->operation->fd, &nowhere, sizeof nowhere) == 0;
    await_release(send, NULL);
    if (!reset) return send->result;
    return brood_fail(-ECONNABORTED, "reset the connection of a stalled zero-copy send");
}

static int attempt(struct operation *operation) {
    const int result = operation_may_wait(operation);
    if (result < 0) return result;
    struct zero_copy send = {.request = {.prepare = prepare, .complete = complete},
                             .operation = operation};
    request_start(ring_of(operation->worker), &send.request);
    if (await_release(&send, stop_waiting)) return send.result;
    if (send.request.state != REQUEST_QUEUED) return take_buffer_back(&send);
    brood__request_stop(ring_of(operation->worker), &send.request);
    return operation->closed ? -EBADF : -ECANCELED;
}

int brood__ring_send_zero_copy(struct operation *operation) {
    if (operation->bytes.size >= SMALLEST_ZERO_COPY) {
        const int result = brood__native_retry(operation, attempt);
        // Unix sockets cannot, and pinned pages count against RLIMIT_MEMLOCK.
        if (result != -EOPNOTSUPP && result != -ENOMEM && result != -ENOBUFS) return result;
    }
    return brood__native_retry(operation, brood__system_call);
}

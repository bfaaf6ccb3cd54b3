// Routes each operation, and holds the small steps that several of them take.
#include "io/native/native.h"

#include <signal.h>

int brood__native_retry(struct operation *operation, int (*attempt)(struct operation *operation)) {
    for (;;) {
        int result = attempt(operation);
        if (result != -EAGAIN) return result;
        result = native_await_one(operation, operation->fd, native_direction(operation));
        if (result < 0) return result;
    }
}

int brood__native_until_ready(struct operation *operation, int fd, short events) {
    int result = 0;
    while (result == 0 && !has_events(fd, events)) result = native_await_one(operation, fd, events);
    return result;
}

// The signal goes to the writing thread, so it can be blocked there and taken back unseen.
int brood__call_without_sigpipe(struct operation *operation) {
    sigset_t only_sigpipe;
    sigset_t before;
    sigemptyset(&only_sigpipe);
    sigaddset(&only_sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only_sigpipe, &before);
    const bool was_blocked = sigismember(&before, SIGPIPE);
    const bool was_pending =
        was_blocked && sigpending(&before) == 0 && sigismember(&before, SIGPIPE);

    const int result = brood__system_call(operation);
    // A splice can raise it and still return what it had moved.
    const bool may_be_raised =
        result == -EPIPE || (result > 0 && operation->code != OPERATION_WRITE);
    if (may_be_raised && !was_pending) sigtimedwait(&only_sigpipe, NULL, &(struct timespec){0});
    if (!was_blocked) pthread_sigmask(SIG_UNBLOCK, &only_sigpipe, NULL);
    return result;
}

int brood__make_nonblocking(int fd) {
    const int flags = result_of(fcntl(fd, F_GETFL));
    if (flags < 0 || (flags & O_NONBLOCK)) return flags;
    return fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? -errno : flags;
}

int brood__accept_without_waiting(struct operation *operation) {
    const int flags = brood__make_nonblocking(operation->fd);
    return flags < 0 ? flags : brood__system_call(operation);
}

static int poll_until_ready(struct operation *operation) {
    int result = 0;
    while (result == 0) {
        result = brood__system_call(operation);
        if (result == 0)
            result = native_await(operation, operation->poll.set, operation->poll.count);
    }
    return result;
}

int brood__native_perform(struct operation *operation) {
    switch (operation->code) {
    case OPERATION_READ:
        // Only a file can be read at an offset, and the kernel refuses the rest.
        if (operation->transfer.offset != AT_POSITION) return brood__native_read_file(operation);
        return brood__native_transfer(operation);
    case OPERATION_WRITE:
        return brood__native_transfer(operation);
    case OPERATION_RECV:
    case OPERATION_RECVMSG:
    case OPERATION_SEND:
    case OPERATION_SEND_ZERO_COPY:
    case OPERATION_SENDMSG:
        // The kernel never waits for the error queue or for urgent data, either.
        if (unlikely(operation->flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) ||
            unlikely((operation->flags & MSG_OOB) && native_direction(operation) == POLLIN)) {
            return brood__system_call(operation);
        }
        return native_execute(operation);
    case OPERATION_OPEN:
        return brood__native_open(operation);
    case OPERATION_STATX:
        return brood__native_statx(operation);
    case OPERATION_CONNECT:
        return brood__native_connect(operation);
    case OPERATION_SHUTDOWN:
        return brood__system_call(operation);
    case OPERATION_SENDFILE:
        return brood__native_sendfile(operation);
    case OPERATION_SPLICE:
        return brood__native_splice(operation);
    case OPERATION_POLL:
        return poll_until_ready(operation);
    default:
        return native_execute(operation);
    }
}

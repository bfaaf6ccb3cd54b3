// Connecting, as a non-blocking connect and a wait. A ring's connect could not be resumed after a
// linked timeout whose deadline had been moved.
#include "io/native/native.h"

static int outcome(int fd) {
    int error = 0;
    socklen_t length = sizeof error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) < 0 ? -errno : -error;
}

static int connect_nonblocking(struct operation *operation) {
    int result = brood__system_call(operation);
    // A Unix listener with a full backlog does not announce when it has room.
    const bool is_unix = result == -EAGAIN && operation->connect.address->sa_family == AF_UNIX;
    for (brood_time delay = 0; is_unix && result == -EAGAIN;) {
        result = brood__operation_back_off(operation, &delay);
        if (result == 0) result = brood__system_call(operation);
    }
    if (result != -EINPROGRESS) return result;

    result = brood__native_until_ready(operation, operation->fd, POLLOUT);

    const bool finished =
        result == 0 || (result == -ECANCELED && has_events(operation->fd, POLLOUT));
    return finished ? outcome(operation->fd) : result;
}

int brood__native_connect(struct operation *operation) {
    const int flags = brood__make_nonblocking(operation->fd);
    if (flags < 0) return flags;
    const int result = connect_nonblocking(operation);
    if (!(flags & O_NONBLOCK)) fcntl(operation->fd, F_SETFL, flags);
    return result;
}

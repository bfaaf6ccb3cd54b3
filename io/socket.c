// The public socket calls.
#include "io/operation.h"
#include "io/simulation.h"

#include <brood/errors.h>

int brood_socket(int domain, int type, int protocol) {
    const int fd = result_of(socket(domain, type | SOCK_CLOEXEC, protocol));
    struct simulation *const simulation = this_simulation();
    if (brood__descriptor_created(fd, KIND_SOCKET) < 0 || !simulation) return fd;
    return brood__simulation_add_socket(simulation, fd, domain, type);
}

int brood_socketpair(int domain, int type, int protocol, int ends[2]) {
    if (socketpair(domain, type | SOCK_CLOEXEC, protocol, ends) < 0) {
        return brood__descriptor_created(-errno, KIND_SOCKET);
    }
    brood__descriptor_created(ends[0], KIND_SOCKET);
    brood__descriptor_created(ends[1], KIND_SOCKET);
    struct simulation *const simulation = this_simulation();
    return simulation ? brood__simulation_add_pair(simulation, ends, type) : 0;
}

int brood_socket_listen(int fd, const struct sockaddr *address, socklen_t length, int backlog) {
    struct simulation *const simulation = this_simulation();
    const int result =
        simulation ? brood__simulation_listen(simulation, fd, address, length) : NOT_SIMULATED;
    if (result != NOT_SIMULATED) return result;
    return bind(fd, address, length) == 0 && listen(fd, backlog) == 0 ? 0 : -errno;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to `length`
int brood_accept(int fd, struct sockaddr *address, socklen_t *length) {
    struct operation operation = {.code = OPERATION_ACCEPT, .fd = fd, .accept = {address, length}};
    return brood__descriptor_created(brood__perform(&operation, __func__), KIND_SOCKET);
}

int brood_connect(int fd, const struct sockaddr *address, socklen_t length) {
    struct operation operation = {
        .code = OPERATION_CONNECT, .fd = fd, .connect = {address, length}};
    return brood__perform(&operation, __func__);
}

ALWAYS_INLINE struct operation on_bytes(enum operation_code code, int fd, const void *buffer,
                                        size_t size, int flags) {
    return (struct operation){
        .code = code, .fd = fd, .flags = flags, .bytes = {(void *)buffer, transfer_size(size)}};
}

static bool is_stream(int fd) {
    int type = 0;
    socklen_t length = sizeof type;
    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) == 0 && type == SOCK_STREAM;
}

// A socket reports a reset only once. After some bytes, that must be left to the next call, or it
// would look like a clean end.
static bool may_receive_more(const struct operation *operation) {
    if (operation->bytes.size == 0 || !is_stream(operation->fd)) return false;
    if (operation->flags & MSG_DONTWAIT) return false;
    const int events = brood_poll(operation->fd, POLLIN);
    return events > 0 && !((events & POLLERR) && (events & POLLHUP));
}

// MSG_WAITALL means nothing to the receives that never wait, which are all that epoll can make.
static int receive_until_full(struct operation *operation) {
    int received = 0;
    for (;;) {
        const int result = operation_dispatch(operation);
        if (result <= 0) return received ? received : result;
        received += result;
        operation->bytes.buffer = (char *)operation->bytes.buffer + result;
        operation->bytes.size -= (size_t)result;
        if (!may_receive_more(operation)) return received;
    }
}

COLD static int refuse_wait_all(void) {
    return brood_fail(-EINVAL, "MSG_WAITALL works only with brood_recv(), and not with MSG_PEEK");
}

int brood_recv(int fd, void *buffer, size_t size, int flags) {
    struct operation operation = on_bytes(OPERATION_RECV, fd, buffer, size, flags & ~MSG_WAITALL);
    if (likely(!(flags & MSG_WAITALL))) return brood__perform(&operation, __func__);
    if (flags & MSG_PEEK) return refuse_wait_all();
    operation_begin(&operation, __func__);
    return operation_holding(&operation, receive_until_full);
}

int brood_send(int fd, const void *buffer, size_t size, int flags) {
    struct operation operation = on_bytes(OPERATION_SEND, fd, buffer, size, flags);
    return brood__perform(&operation, __func__);
}

int brood_send_zero_copy(int fd, const void *buffer, size_t size, int flags) {
    struct operation operation = on_bytes(OPERATION_SEND_ZERO_COPY, fd, buffer, size, flags);
    return brood__perform(&operation, __func__);
}

int brood_recvmsg(int fd, struct msghdr *message, int flags) {
    if (flags & MSG_WAITALL) return refuse_wait_all();
    struct operation operation = {
        .code = OPERATION_RECVMSG, .fd = fd, .flags = flags | MSG_CMSG_CLOEXEC, .message = message};
    return brood__perform(&operation, __func__);
}

int brood_sendmsg(int fd, const struct msghdr *message, int flags) {
    struct operation operation = {
        .code = OPERATION_SENDMSG, .fd = fd, .flags = flags, .message = (struct msghdr *)message};
    return brood__perform(&operation, __func__);
}

int brood_shutdown(int fd, int how) {
    struct operation operation = {.code = OPERATION_SHUTDOWN, .fd = fd, .flags = how};
    return brood__perform(&operation, __func__);
}

int brood_sendfile(int fd, int file, off_t offset, size_t size) {
    struct operation operation = {
        .code = OPERATION_SENDFILE, .fd = fd, .splice = {file, offset, transfer_size(size)}};
    return brood__perform_pair(&operation, file, __func__);
}

int brood_splice(int from, int to, size_t size) {
    struct operation operation = {
        .code = OPERATION_SPLICE, .fd = to, .splice = {.from = from, .size = transfer_size(size)}};
    return brood__perform_pair(&operation, from, __func__);
}

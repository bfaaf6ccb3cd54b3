/// @file
/// The socket calls, on plain descriptors, blocking or not.
///
/// These are blocking calls for tasks only, unless one says otherwise, and what file.h says of its
/// calls holds for them. They return -EAGAIN only when given MSG_DONTWAIT. brood_read(),
/// brood_write(), their variants and brood_close() work on sockets too.
#pragma once
#include <brood/base.h>
#include <sys/socket.h>
#include <sys/types.h>

BROOD_BEGIN_DECLS

/// Makes a close-on-exec socket, as socket(2). Returns it or an error.
/// Never waits and is never cancelled. Any thread.
BROOD_API int brood_socket(int domain, int type, int protocol);

/// Makes two connected close-on-exec sockets, as socketpair(2). Returns 0 or an error.
/// Never waits and is never cancelled. Any thread.
BROOD_API int brood_socketpair(int domain, int type, int protocol, int ends[2]);

/// Binds a socket and makes it listen, as bind(2) and listen(2). Returns 0 or an error.
/// In a simulation it takes no real port. Never waits and is never cancelled. Any thread.
BROOD_API int brood_socket_listen(int fd, const struct sockaddr *address, socklen_t length,
                                  int backlog);

/// Accepts a connection. Returns its close-on-exec descriptor or an error. `address` and `length`
/// may be NULL. A cancel loses no connection. It may set O_NONBLOCK on the listener.
BROOD_API int brood_accept(int fd, struct sockaddr *address, socklen_t *length);

/// Connects a socket. Returns 0 or an error. After -ECANCELED the socket is good only for closing.
BROOD_API int brood_connect(int fd, const struct sockaddr *address, socklen_t length);

/// Receives up to `size` bytes, as recv(2). Returns the count, 0 at the end, or an error.
/// With MSG_WAITALL, a cancel or a reset returns the count so far if there is one, and the next
/// call reports it. MSG_WAITALL together with MSG_PEEK is -EINVAL.
BROOD_API int brood_recv(int fd, void *buffer, size_t size, int flags);

/// Sends up to `size` bytes, as send(2). Returns the count, which may be short, or an error.
BROOD_API int brood_send(int fd, const void *buffer, size_t size, int flags);

/// Receives a message, as recvmsg(2). Returns its length or an error.
/// Descriptors that come with it are close-on-exec. MSG_WAITALL is -EINVAL.
BROOD_API int brood_recvmsg(int fd, struct msghdr *message, int flags);

/// Sends a message, as sendmsg(2). Returns the count of bytes sent or an error.
BROOD_API int brood_sendmsg(int fd, const struct msghdr *message, int flags);

/// Ends one or both directions of a connection, as shutdown(2). Returns 0 or an error.
/// Never waits, but has no effect in a cancelled task.
BROOD_API int brood_shutdown(int fd, int how);

/// Sends up to `size` bytes of `file`, from `offset`, without copying them through the process.
/// Returns the count, which may be short; 0 at the file's end; or an error. It leaves the file's
/// position alone, and sets O_NONBLOCK on the socket `fd`.
BROOD_API int brood_sendfile(int fd, int file, off_t offset, size_t size);

/// Moves up to `size` bytes between a pipe and a socket or another pipe, without copying them.
/// Returns the count, 0 at the end of `from`, or an error. It sets O_NONBLOCK on a socket.
BROOD_API int brood_splice(int from, int to, size_t size);

/// Sends like brood_send(), but lets the network card read a large buffer in place.
///
/// It pays for hundreds of kilobytes over a real network. Small buffers, Unix sockets and the epoll
/// driver get an ordinary send. Otherwise the call returns once the peer has acknowledged the
/// bytes. The only way to take the buffer back sooner is to reset the connection, so a cancel or
/// close that finds the peer stalled does that, and the call returns -ECONNABORTED.
BROOD_API int brood_send_zero_copy(int fd, const void *buffer, size_t size, int flags);

/// Receives from a stream socket into buffers that the worker lends, so that an idle connection
/// holds none. On io_uring one request serves many receives. It reads a bounded amount ahead, so a
/// slow reader still slows the sender. One task at a time may use it, on the worker that opened it.
typedef struct brood_receiver brood_receiver;

/// Starts receiving from `fd`. Returns 0, -EBADF or -ENOMEM. Never waits and is never cancelled.
/// The receiver holds the descriptor as an unfinished call does, but does not own it.
BROOD_API BROOD_MUST_USE int brood_receiver_open(brood_receiver **receiver, int fd);

/// Waits for bytes and points `*data` at them. Returns their count, 0 at the end, or an error.
/// They are valid until the next call on this receiver. After a cancel the next call goes on where
/// this one would have.
BROOD_API BROOD_MUST_USE int brood_receiver_next(brood_receiver *receiver, const void **data);

/// Stops reading ahead, for handing the socket to other code. Never cancelled.
/// brood_receiver_next() then returns what was already read, and after that -ENODATA.
BROOD_API void brood_receiver_stop(brood_receiver *receiver);

/// Frees a receiver and drops what it had read ahead. NULL is ignored. Never cancelled.
BROOD_API void brood_receiver_close(brood_receiver *receiver);

/// Accepts connections from a listener. On io_uring one request serves many. It stops accepting
/// while a few are unclaimed. One task at a time may use it, on the worker that opened it.
typedef struct brood_acceptor brood_acceptor;

/// Starts accepting from `fd`. Returns 0, -EBADF or -ENOMEM. Never waits and is never cancelled.
/// The acceptor holds the descriptor as an unfinished call does, but does not own it.
BROOD_API BROOD_MUST_USE int brood_acceptor_open(brood_acceptor **acceptor, int fd);

/// Waits for a connection. Returns its close-on-exec descriptor or an error, as brood_accept().
/// After an error or a cancel it may be called again, and no connection is lost.
BROOD_API BROOD_MUST_USE int brood_acceptor_next(brood_acceptor *acceptor);

/// Stops accepting. Never cancelled.
/// brood_acceptor_next() then returns the connections already accepted, and after that -ENODATA.
BROOD_API void brood_acceptor_stop(brood_acceptor *acceptor);

/// Frees an acceptor and closes its unclaimed connections. NULL is ignored. Never cancelled.
BROOD_API void brood_acceptor_close(brood_acceptor *acceptor);

BROOD_END_DECLS

/// @file
/// The serve helper: a task for each connection, and a graceful stop.
#pragma once
#include <brood/group.h>
#include <brood/scope.h>
#include <brood/stream.h>

BROOD_BEGIN_DECLS

/// One accepted connection. The server owns it, and it lasts until its handler returns.
typedef struct {
    int fd;        ///< The socket. The server closes it, unless the handler sets this to -1.
    void *context; ///< From the server's options.
} brood_connection;

/// Serves one connection, in a task of its own. It fails by returning a negative errno.
typedef int (*brood_handler_fn)(brood_connection *connection);

/// Options for brood_serve().
typedef struct {
    void *context; ///< Given to every handler, and to `on_failure`.
    /// The most connections at once; further clients wait in the listener's backlog.
    /// Default: only descriptors and memory limit them.
    unsigned max_connections;
    brood_time grace;  ///< How long busy connections get at a stop. Default: 10 s. Negative: none.
    size_t stack_size; ///< Of each handler. Default: the runtime's.
    /// Told of each handler's failure, on that handler's worker. Default: write to the log, unless
    /// the peer merely went away (-ECONNRESET, -EPIPE, -ENOTCONN) or fell silent (-ETIMEDOUT).
    brood_failure_fn on_failure;
    uint64_t reserved[8];
} brood_serve_options;

/// Accepts connections until the caller is cancelled, and runs `handler` for each on the least
/// loaded worker. A handler's failure ends only its own connection. When descriptors or memory run
/// out, it logs that, backs off and resumes. `listener` is any listening socket, from
/// brood_listen() or inherited; it stays open.
///
/// Cancellation stops it gracefully: it stops accepting, ends the waits of idle connections, gives
/// the handlers `grace` to return, cancels those that have not, and waits for them.
///
/// Returns -ECANCELED after such a stop, or the error that made the listener unusable, after the
/// same steps. Tasks only.
BROOD_API BROOD_MUST_USE int brood_serve(int listener, brood_handler_fn handler,
                                         const brood_serve_options *options);

/// Is brood_serve() on a TCP or Unix endpoint that it listens on, logs as "listening on ADDRESS",
/// and closes as soon as it stops accepting. A NULL `endpoint` means the first socket that a
/// service manager passed, which stays open. It also returns the errors of brood_listen() and
/// brood_listen_inherited().
BROOD_API BROOD_MUST_USE int brood_listen_and_serve(const char *endpoint, brood_handler_fn handler,
                                                    const brood_serve_options *options);

/// Enters a scope in which the connection counts as idle: a stop cancels it at once, where it gives
/// the rest of the handler a grace period. Put it around the wait for a request's first byte, and
/// leave it with brood_scope_exit(). A handler that then returns -ECANCELED has not failed.
/// Never switches. For the handler and its descendants.
BROOD_API void brood_connection_enter_idle(brood_connection *connection, brood_scope *scope,
                                           brood_time timeout);

/// Receives the first bytes of the next request, counting as idle until they come. Returns how
/// many; 0 if the peer has finished, or if the server is stopping and none have arrived; -ETIMEDOUT
/// after `timeout`; -ECANCELED; or an error of recv(2). For the handler and its descendants.
BROOD_API BROOD_MUST_USE int brood_connection_recv_idle(brood_connection *connection, void *buffer,
                                                        size_t size, brood_time timeout);

/// Waits until the connection's stream has the first bytes of the next request, and leaves them
/// there. If none are buffered it first flushes, so that pipelined requests are answered together,
/// and then counts as idle. `timeout` covers both.
///
/// Returns as brood_connection_recv_idle(), or an error of the stream. For the handler or a
/// descendant, if it is both the stream's reader and its writer.
BROOD_API BROOD_MUST_USE int brood_connection_await_request(brood_connection *connection,
                                                            brood_stream *stream,
                                                            brood_time timeout);

/// Returns whether the server has begun to stop, so that a response can say it is the last.
/// For the handler and its descendants.
BROOD_API bool brood_connection_stopping(const brood_connection *connection);

BROOD_END_DECLS

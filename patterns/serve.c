// The serve helper.
//
// Handlers must outlive the caller's cancellation by a grace period, so their group is opened under
// a shield. A watcher task stays outside it, and passes the cancellation on through two kinds of
// token:
//
//   caller's scopes
//     watcher: cancels `stop` when it is cancelled
//     shield
//       handlers' group: gets a deadline once accepting has ended
//         accept loop, attached to `stop`
//         handlers, whose idle waits are attached to their worker's `idle` token
//
// Each worker has its own idle token, so that a request touches no memory that others write.
#include <brood/brood.h>
#include <errno.h>
#include <string.h>

static const brood_time default_grace = BROOD_SEC(10);
static const brood_time shortest_pause = BROOD_MS(1);
static const brood_time longest_pause = BROOD_MS(250);
static const brood_time complaint_interval = BROOD_SEC(10);

struct server {
    // Fixed before the first handler starts.
    brood_handler_fn handler;
    brood_serve_options options;
    brood_token *stop;
    brood_token **idle; // one for each worker

    brood_group handlers;
    brood_semaphore room; // for connections, if they are capped

    // The accept loop's own.
    int listener;
    bool owns_listener;
    brood_acceptor *acceptor; // NULL if connections are capped, since it accepts ahead
    brood_time pause;         // the last back-off, or 0 after a success
    brood_time next_complaint;
};

struct connection {
    brood_connection visible; // first, so that the handler's pointer is this one
    struct server *server;
};

static struct server *server_of(const brood_connection *connection) {
    return ((const struct connection *)connection)->server;
}

bool brood_connection_stopping(const brood_connection *connection) {
    return brood_token_cancelled(server_of(connection)->stop);
}

void brood_connection_enter_idle(brood_connection *connection, brood_scope *scope,
                                 brood_time timeout) {
    brood_scope_enter(scope, timeout);
    brood_scope_attach(scope, server_of(connection)->idle[brood_worker_index()]);
}

int brood_connection_recv_idle(brood_connection *connection, void *buffer, size_t size,
                               brood_time timeout) {
    brood_scope idle;
    brood_connection_enter_idle(connection, &idle, timeout);
    int result = brood_scope_exit(&idle, brood_recv(connection->fd, buffer, size, 0));
    if (result >= 0 || !brood_scope_cancelled(&idle)) return result;
    // A request that has already arrived is served: closing on it would reset the connection.
    result = brood_recv(connection->fd, buffer, size, MSG_DONTWAIT);
    return result == -EAGAIN ? 0 : result;
}

static int flush_and_wait(brood_connection *connection, brood_stream *stream) {
    int result = brood_stream_flush(stream); // not idle: a stop must not drop an answer
    if (result < 0) return result;
    const char *data = NULL;
    brood_scope idle;
    brood_connection_enter_idle(connection, &idle, BROOD_FOREVER);
    result = brood_scope_exit(&idle, brood_stream_peek(stream, &data));
    if (result >= 0 || !brood_scope_cancelled(&idle)) return result;
    return brood_stream_has_input(stream) ? brood_stream_peek(stream, &data) : 0;
}

int brood_connection_await_request(brood_connection *connection, brood_stream *stream,
                                   brood_time timeout) {
    const char *data = NULL;
    if (brood_stream_buffered(stream) > 0) return brood_stream_peek(stream, &data);
    return BROOD_WITHIN(timeout, flush_and_wait(connection, stream));
}

static bool is_worth_reporting(const brood_connection *connection, int result) {
    if (result >= 0 || (result == -ECANCELED && brood_connection_stopping(connection)))
        return false;
    if (server_of(connection)->options.on_failure != NULL) return true;
    return result != -ECONNRESET && result != -EPIPE && result != -ENOTCONN && result != -ETIMEDOUT;
}

// Not inlined: its buffers would otherwise lie under every handler, on every stack.
__attribute__((noinline)) static int name_the_peer(int fd, int error) {
    brood_address peer;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    if (brood_address_peer(&peer, fd) < 0) return error;
    return brood_errors_wrap(error, "client %s", brood_address_format(&peer, text));
}

static void give_back_room(struct server *server) {
    if (server->options.max_connections != 0) brood_semaphore_release(&server->room);
}

static int run_handler(void *arg) {
    struct connection *const connection = arg;
    struct server *const server = connection->server;
    brood_connection *const visible = &connection->visible;
    int result = server->handler(visible);
    result = is_worth_reporting(visible, result) ? name_the_peer(visible->fd, result) : 0;
    if (visible->fd >= 0) brood_close(visible->fd);
    brood_release(connection, sizeof *connection);
    give_back_room(server);
    return result;
}

// Returns 0, after which the handler's task owns `fd`, or an error.
static int spawn_handler(struct server *server, int fd) {
    struct connection *const connection = brood_allocate(sizeof *connection);
    if (connection == NULL) return -ENOMEM;
    *connection = (struct connection){{.fd = fd, .context = server->options.context}, server};
    const brood_spawn_options options = {
        .name = "connection",
        .stack_size = server->options.stack_size,
        .worker = BROOD_LEAST_LOADED,
    };
    const int result = brood_spawn_with(&server->handlers, run_handler, connection, &options);
    if (result < 0) brood_release(connection, sizeof *connection);
    return result;
}

// Returns 0 or -ECANCELED.
static int back_off(struct server *server, int error) {
    if (brood_now() >= server->next_complaint) {
        brood_log("cannot take a connection for now, and will keep trying: %s",
                  brood_error_message(error));
        server->next_complaint = brood_after(complaint_interval);
    }
    brood_errors_clear();
    server->pause = server->pause == 0 ? shortest_pause : 2 * server->pause;
    if (server->pause > longest_pause) server->pause = longest_pause;
    return brood_sleep(server->pause);
}

// Gives `fd` to a handler, waiting for memory if need be. Returns 0, or an error with `fd` closed.
static int hand_over(struct server *server, int fd) {
    int result = spawn_handler(server, fd);
    while (result == -ENOMEM) {
        result = back_off(server, result);
        if (result == 0) result = spawn_handler(server, fd);
    }
    if (result < 0) brood_close(fd);
    server->pause = 0;
    return result;
}

static bool is_listening(int fd) {
    int listening = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    return listening != 0;
}

// Any other error of accept(2) is a shortage, or belongs to one client's connection.
static bool ends_accepting(int listener, int error) {
    return error == -ECANCELED || error == -EBADF || error == -ENOTSOCK || error == -EINVAL ||
           (error == -EOPNOTSUPP && !is_listening(listener));
}

// Returns a connection, or an error that ends accepting.
static int next_connection(struct server *server) {
    for (;;) {
        const int fd = server->acceptor != NULL ? brood_acceptor_next(server->acceptor)
                                                : brood_accept(server->listener, NULL, NULL);
        if (fd >= 0 || ends_accepting(server->listener, fd)) return fd;
        if (fd != -ECONNABORTED && back_off(server, fd) < 0) return -ECANCELED;
    }
}

static int accept_until_stopped(struct server *server) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_scope_attach(&scope, server->stop);
    const bool capped = server->options.max_connections != 0;
    int result = capped ? 0 : brood_acceptor_open(&server->acceptor, server->listener);
    while (result == 0) {
        if (capped) result = brood_semaphore_acquire(&server->room);
        if (result == 0) result = next_connection(server);
        if (result >= 0) result = hand_over(server, result);
    }
    return brood_scope_exit(&scope, result);
}

// Connections that were accepted ahead are served like any other.
static void serve_accepted_ahead(struct server *server) {
    brood_acceptor_stop(server->acceptor);
    int fd;
    while ((fd = brood_acceptor_next(server->acceptor)) >= 0)
        if (spawn_handler(server, fd) < 0) brood_close(fd);
    brood_acceptor_close(server->acceptor);
}

static void close_listener(struct server *server) {
    if (server->owns_listener) brood_close(server->listener);
    server->owns_listener = false;
}

// Returns why accepting ended, once every handler has.
static int run_handlers(struct server *server) {
    const brood_group_options options = {
        .policy = BROOD_SUPERVISE,
        .on_failure = server->options.on_failure,
        .context = server->options.context,
    };
    brood_group_open(&server->handlers, &options);
    const int reason = accept_until_stopped(server);

    brood_token_cancel(server->stop);
    if (server->acceptor != NULL) serve_accepted_ahead(server);
    close_listener(server);
    for (unsigned i = 0; i < brood_worker_count(); i++) brood_token_cancel(server->idle[i]);
    const brood_time grace = server->options.grace ? server->options.grace : default_grace;
    brood_group_set_deadline(&server->handlers, brood_after(grace));
    if (brood_group_join(&server->handlers, 0) == -ETIMEDOUT && grace > 0)
        brood_log("cancelled the connections that were still busy after the grace period");
    return reason;
}

static int pass_on_cancellation(void *stop) {
    const int result = brood_sleep(BROOD_FOREVER);
    brood_token_cancel(stop);
    return result;
}

static int run_beside_watcher(struct server *server) {
    brood_group group;
    brood_group_open(&group, &(brood_group_options){.same_worker = true});
    const brood_spawn_options options = {.name = "server stop watcher"};
    int reason = brood_spawn_with(&group, pass_on_cancellation, server->stop, &options);
    if (reason == 0) {
        brood_scope shield;
        brood_scope_enter_shielded(&shield, BROOD_FOREVER);
        reason = brood_scope_exit(&shield, run_handlers(server));
    }
    brood_group_cancel(&group);
    const int watched = brood_group_join(&group, 0);
    return reason == -ECANCELED && watched < 0 ? watched : reason;
}

static int run_with_tokens(struct server *server) {
    const unsigned workers = brood_worker_count();
    const size_t size = workers * sizeof *server->idle;
    server->idle = brood_allocate(size);
    if (server->idle == NULL) return -ENOMEM;
    memset(server->idle, 0, size);
    int result = brood_token_create(&server->stop);
    for (unsigned i = 0; i < workers && result == 0; i++)
        result = brood_token_create(&server->idle[i]);

    if (result == 0) result = run_beside_watcher(server);

    for (unsigned i = 0; i < workers; i++) brood_token_release(server->idle[i]);
    brood_token_release(server->stop);
    brood_release(server->idle, size);
    return result;
}

static int serve(int listener, bool owns_listener, brood_handler_fn handler,
                 const brood_serve_options *options) {
    struct server server = {
        .handler = handler, .listener = listener, .owns_listener = owns_listener};
    if (options != NULL) server.options = *options;
    brood_semaphore_init(&server.room, server.options.max_connections);
    int result = brood_check();
    if (result == 0) result = run_with_tokens(&server);
    close_listener(&server);
    if (result == -ECANCELED) return result;
    return brood_errors_wrap(result, "serve connections from descriptor %d", listener);
}

int brood_serve(int listener, brood_handler_fn handler, const brood_serve_options *options) {
    return serve(listener, false, handler, options);
}

int brood_listen_and_serve(const char *endpoint, brood_handler_fn handler,
                           const brood_serve_options *options) {
    const int listener = endpoint ? brood_listen(endpoint, NULL) : brood_listen_inherited(NULL);
    if (listener < 0) return listener;
    brood_address address;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    if (brood_address_local(&address, listener) == 0)
        brood_log("listening on %s", brood_address_format(&address, text));
    return serve(listener, endpoint != NULL, handler, options);
}

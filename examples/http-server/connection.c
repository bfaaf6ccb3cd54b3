// One connection from start to end. Every wait on the client has a deadline.
#include "routes.h"
#include <errno.h>
#include <stdlib.h>

#define LINGER_TIME BROOD_SEC(2)

// How an exchange leaves its connection. An error is negative.
enum outcome { CLIENT_DONE, SERVER_DONE, KEEP_GOING };

// Waits for a request's first byte. A stop of the server ends this wait at once.
static int await_request(brood_connection *connection, brood_stream *stream, brood_time timeout) {
    const char *data = NULL;
    brood_scope idle;
    brood_connection_enter_idle(connection, &idle, timeout);
    const int result = brood_scope_exit(&idle, brood_stream_peek(stream, &data));
    if (result > 0) return KEEP_GOING;
    if (result != -ECANCELED && !brood_scope_expired(&idle)) return result;
    return brood_stream_has_input(stream) ? SERVER_DONE : CLIENT_DONE;
}

static int answer_request(brood_connection *connection, brood_stream *stream) {
    const struct server *server = connection->context;
    struct request *request = malloc(sizeof *request); // so that an idle stack stays small
    if (request == NULL) return -ENOMEM;

    brood_scope head;
    brood_scope_enter(&head, server->options.header_timeout);
    int result = brood_scope_exit(&head, read_request(stream, request));
    if (brood_scope_expired(&head)) request->refusal = HTTP_STATUS_REQUEST_TIMEOUT;
    if (result == 0 || brood_scope_expired(&head)) {
        const bool server_done = request->refusal != 0 || brood_connection_stopping(connection);
        const struct exchange exchange = {server, stream, request,
                                          request->keep_alive && !server_done};
        result = route(&exchange);
        if (result == 0 && exchange.keep_alive)
            result = KEEP_GOING;
        else if (result == 0 && (server_done || brood_stream_buffered(stream) > 0))
            result = SERVER_DONE;
    }
    free(request);
    return result;
}

// Closing a socket with unread input resets it, which could destroy the last response on its way.
static int linger(brood_stream *stream) {
    const char *data = NULL;
    brood_scope lingering;
    brood_scope_enter(&lingering, LINGER_TIME);
    int result = brood_stream_shutdown(stream);
    while (result >= 0 && (result = brood_stream_peek(stream, &data)) > 0)
        brood_stream_consume(stream, (size_t)result);
    result = brood_scope_exit(&lingering, result);
    return brood_scope_expired(&lingering) ? 0 : result;
}

static int answer_requests(brood_connection *connection, brood_stream *stream) {
    const struct server *server = connection->context;
    int outcome = await_request(connection, stream, server->options.header_timeout);
    while (outcome == KEEP_GOING) {
        outcome = answer_request(connection, stream);
        if (outcome < 0) break;
        // The answers to pipelined requests leave together.
        if (outcome == KEEP_GOING && brood_stream_buffered(stream) > 0) continue;
        const int sent = send_buffered(server, stream);
        if (sent < 0) return sent;
        if (outcome == KEEP_GOING)
            outcome = await_request(connection, stream, server->options.idle_timeout);
    }
    return outcome == SERVER_DONE ? linger(stream) : outcome;
}

static int accept_tls(brood_connection *connection, brood_stream **stream) {
    const struct server *server = connection->context;
    brood_scope handshake;
    brood_connection_enter_idle(connection, &handshake, server->options.header_timeout);
    return brood_scope_exit(&handshake, brood_tls_accept(stream, server->tls));
}

// A reset frees what the kernel holds for a client that will never take it.
static void reset_at_close(int fd) {
    const struct linger none = {.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

int serve_connection(brood_connection *connection) {
    const struct server *server = connection->context;
    brood_stream *stream = NULL;
    int result = brood_stream_open(&stream, connection->fd, NULL);
    if (result == 0 && server->tls != NULL) result = accept_tls(connection, &stream);
    if (result == 0) result = answer_requests(connection, stream);

    brood_scope closing;
    brood_scope_enter(&closing, server->options.send_timeout);
    result = brood_scope_exit(&closing, brood_stream_close(stream, result));
    if (result == -ETIMEDOUT) reset_at_close(connection->fd);
    // Many TLS clients just hang up, and strangers send anything. Neither is worth a log line.
    return result == -ECONNABORTED || result == -EPROTO ? 0 : result;
}

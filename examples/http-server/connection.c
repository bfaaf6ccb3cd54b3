// One connection from start to end. Every wait on the client has a deadline.
#include "routes.h"
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#define LINGER_TIME BROOD_SEC(2)
#define BURST_GAP BROOD_SEC(2) // requests that are closer than this belong to one burst

// How an exchange leaves its connection. An error is negative.
enum outcome { CLIENT_DONE, SERVER_DONE, KEEP_GOING };

struct client {
    brood_connection *connection;
    const struct server *server;
    brood_stream *stream;
    brood_time received; // when the stream last got bytes, or later
    brood_time answered; // when the last answer had gone, or 0
    int outcome;         // of the last burst
};

// Waits for a request's first byte, and returns as brood_stream_peek(). The timeout and a stop of
// the server both give -ECANCELED.
static int peek_idly(struct client *client, brood_time timeout) {
    const char *data = NULL;
    brood_scope idle;
    brood_connection_enter_idle(client->connection, &idle, timeout);
    const int result = brood_scope_exit(&idle, brood_stream_peek(client->stream, &data));
    client->received = brood_now();
    return result < 0 && brood_scope_expired(&idle) ? -ECANCELED : result;
}

static int await_request(struct client *client, brood_time timeout) {
    const int result = peek_idly(client, timeout);
    if (result > 0) return KEEP_GOING;
    if (result != -ECANCELED) return result;
    return brood_stream_has_input(client->stream) ? SERVER_DONE : CLIENT_DONE;
}

static int answer(const struct client *client, const struct request *request) {
    const bool server_done = request->refusal != 0 || brood_connection_stopping(client->connection);
    const struct exchange exchange = {client->server, client->stream, request,
                                      request->keep_alive && !server_done};
    const int result = route(&exchange);
    if (result < 0) return result;
    if (exchange.keep_alive) return KEEP_GOING;
    return server_done || brood_stream_buffered(client->stream) > 0 ? SERVER_DONE : CLIENT_DONE;
}

static int read_and_answer(struct client *client) {
    struct request *request = malloc(sizeof *request);
    if (request == NULL) return -ENOMEM;
    int result = BROOD_WITHIN(client->server->options.header_timeout,
                              read_request(client->stream, &client->received, request));
    if (result == -ETIMEDOUT) request->refusal = HTTP_STATUS_REQUEST_TIMEOUT;
    if (result == 0 || result == -ETIMEDOUT) result = answer(client, request);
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

// Answers the requests that have come. The answers to pipelined ones leave together.
static int answer_arrived(struct client *client) {
    int outcome = read_and_answer(client);
    while (outcome == KEEP_GOING && brood_stream_buffered(client->stream) > 0)
        outcome = read_and_answer(client);
    const int result = outcome < 0 ? outcome : send_buffered(client->server, client->stream);
    client->answered = brood_now();
    return result < 0 ? result : outcome;
}

// Stays for more if this request followed closely on another, so a busy client costs no spawns.
static int answer_burst(void *arg) {
    struct client *client = arg;
    const bool stays = client->answered != 0 && client->received - client->answered < BURST_GAP &&
                       client->server->options.idle_timeout > BURST_GAP;
    client->outcome = answer_arrived(client);
    while (stays && client->outcome == KEEP_GOING && peek_idly(client, BURST_GAP) > 0)
        client->outcome = answer_arrived(client);
    return client->outcome < 0 ? client->outcome : 0;
}

// A stack keeps every page that it has touched. So the deep calls run in a task of their own, on a
// size of stack that no connection will inherit, and an idle connection keeps one page.
static int answer_in_own_task(struct client *client) {
    static const brood_spawn_options options = {.name = "requests", .stack_size = 128 * 1024};
    brood_group group;
    brood_group_open(&group, &(brood_group_options){.same_worker = true});
    const int result =
        brood_group_join(&group, brood_spawn_with(&group, answer_burst, client, &options));
    return result < 0 ? result : client->outcome;
}

static int answer_requests(struct client *client) {
    const struct options *options = &client->server->options;
    int outcome = await_request(client, options->header_timeout);
    while (outcome == KEEP_GOING && (outcome = answer_in_own_task(client)) == KEEP_GOING)
        outcome = await_request(client, options->idle_timeout - (brood_now() - client->answered));
    return outcome == SERVER_DONE ? linger(client->stream) : outcome;
}

static int accept_tls(struct client *client) {
    const struct server *server = client->server;
    brood_scope handshake;
    brood_connection_enter_idle(client->connection, &handshake, server->options.header_timeout);
    return brood_scope_exit(&handshake, brood_tls_accept(&client->stream, server->tls));
}

// With little queued beyond what is in flight, a stalled client pins little memory, and packets
// leave from this worker's calls, not from whichever core handles the acknowledgements.
static void tune_socket(int fd, const struct options *options) {
    const int unsent_max = 16 * 1024;
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_max, sizeof unsent_max); // if it is TCP
    if (options->send_buffer != 0)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &options->send_buffer, sizeof options->send_buffer);
}

// A reset frees what the kernel holds for a client that will never take it.
static void reset_at_close(int fd) {
    const struct linger none = {.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

int serve_connection(brood_connection *connection) {
    const struct server *server = connection->context;
    struct client client = {.connection = connection, .server = server};
    tune_socket(connection->fd, &server->options);
    int result = brood_stream_open(&client.stream, connection->fd, NULL);
    if (result == 0 && server->tls != NULL) result = accept_tls(&client);
    if (result == 0) result = answer_requests(&client);

    result = BROOD_WITHIN(server->options.send_timeout, brood_stream_close(client.stream, result));
    if (result == -ETIMEDOUT) reset_at_close(connection->fd);
    // Many TLS clients just hang up, and strangers send anything. Neither is worth a log line.
    return result == -ECONNABORTED || result == -EPROTO ? 0 : result;
}

// A TCP proxy. Each connection has a task for each direction, under one idle deadline that traffic
// either way moves. A direction reads little ahead of its writes, so a slow reader slows the
// sender.
#include "common/arguments.h"
#include <brood/brood.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

struct settings {
    const char *listen; // NULL for an inherited socket
    const char *target;
    brood_time idle_timeout;
    brood_time connect_timeout;
    brood_serve_options serve;
};

struct direction {
    int from;
    int to;
    brood_scope *idle;
    brood_time idle_timeout;
};

static void note_traffic(const struct direction *direction) {
    brood_scope_set_deadline(direction->idle, brood_after(direction->idle_timeout));
}

static int send_all(const struct direction *direction, const char *bytes, int size) {
    for (;;) {
        note_traffic(direction);
        if (size == 0) return 0;
        const int sent = brood_send(direction->to, bytes, size, 0);
        if (sent < 0) return sent;
        bytes += sent;
        size -= sent;
    }
}

// Passes on bytes and then their end, which leaves the other direction open.
static int forward(void *arg) {
    const struct direction *direction = arg;
    // With megabytes queued in the kernel, a slow but steady reader would look idle.
    const int most_queued = 128 * 1024;
    setsockopt(direction->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_queued, sizeof most_queued);

    brood_receiver *receiver = NULL; // lends a buffer only while there are bytes in it
    const void *bytes = NULL;
    int result = brood_receiver_open(&receiver, direction->from);
    while (result == 0 && (result = brood_receiver_next(receiver, &bytes)) > 0)
        result = send_all(direction, bytes, result);
    brood_receiver_close(receiver);
    if (result < 0) return result;
    note_traffic(direction);
    return brood_shutdown(direction->to, SHUT_WR);
}

static int tunnel(int client, int target, brood_time idle_timeout) {
    brood_scope idle;
    struct direction up = {client, target, &idle, idle_timeout};
    struct direction down = {target, client, &idle, idle_timeout};
    brood_group group;
    brood_scope_enter(&idle, idle_timeout);
    brood_group_open(&group, &(brood_group_options){.same_worker = true});
    int result = brood_spawn(&group, forward, &up);
    if (result == 0) result = forward(&down);
    return brood_scope_exit(&idle, brood_group_join(&group, result));
}

// A plain close would make a stream that was cut short look complete.
static void reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

static int proxy(brood_connection *client) {
    const struct settings *settings = client->context;
    brood_scope deadline;
    brood_scope_enter(&deadline, settings->connect_timeout);
    const int target = brood_scope_exit(&deadline, brood_dial(settings->target, NULL));
    if (brood_scope_expired(&deadline)) brood_log("%s did not answer in time", settings->target);

    const int result = target < 0 ? target : tunnel(client->fd, target, settings->idle_timeout);
    if (result < 0) reset_on_close(client->fd);
    if (target < 0) return target;
    if (result < 0) reset_on_close(target);
    brood_close(target);
    return result;
}

static int serve(void *arg) {
    const struct settings *settings = arg;
    return brood_listen_and_serve(settings->listen, proxy, &settings->serve);
}

static const struct argp_option options[] = {
    {"listen", 'l', "ENDPOINT", 0, "Where to listen (default: an inherited socket, or :7001)", 0},
    {"idle-timeout", 'i', "SECONDS", 0, "Drop a connection silent both ways (default: 300)", 0},
    {"connect-timeout", 'c', "SECONDS", 0, "How long the target has to answer (default: 10)", 0},
    {"grace", 'g', "SECONDS", 0, "How long connections get after a signal (default: 10)", 0},
    {"max-connections", 'm', "N", 0, "Make further clients wait (default: no limit)", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
    struct settings *settings = state->input;
    char host[BROOD_HOST_SIZE];
    switch (key) {
    case 'l':
        settings->listen = text;
        return 0;
    case 'i':
        settings->idle_timeout = parse_seconds(state, text);
        return 0;
    case 'c':
        settings->connect_timeout = parse_seconds(state, text);
        return 0;
    case 'g':
        settings->serve.grace = parse_seconds(state, text);
        return 0;
    case 'm':
        settings->serve.max_connections = parse_count(state, text, 1, INT_MAX);
        return 0;
    case ARGP_KEY_ARG:
        if (state->arg_num > 0) return ARGP_ERR_UNKNOWN;
        if (brood_endpoint_host(text, host) < 0) argp_error(state, "%s", brood_errors()->message);
        settings->target = text;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "a TARGET is needed");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int main(int argc, char **argv) {
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "TARGET",
        .doc = "Forward each connection to TARGET.\v"
               "An endpoint is HOST:PORT, [IPV6]:PORT, unix:PATH, or PORT for loopback.",
    };
    struct settings settings = {
        .listen = getenv("LISTEN_FDS") ? NULL : ":7001",
        .idle_timeout = BROOD_SEC(300),
        .connect_timeout = BROOD_SEC(10),
        .serve.context = &settings,
    };
    argp_parse(&parser, argc, argv, 0, NULL, &settings);
    const int result = brood_run_until_signal(NULL, serve, &settings, NULL);
    if (result < 0) fprintf(stderr, "proxy: %s\n", brood_error_message(result));
    return result < 0;
}

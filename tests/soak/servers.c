// Echo servers whose every receive and send, at both ends, races a deadline.
#include "activities.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BYTES = 4096, CLIENTS = 6 };

// Sends all the bytes, however often a deadline cuts in.
static int send_fitfully(int fd, const char *bytes, size_t size, struct random *random) {
    while (size > 0) {
        size_t sent = 0;
        const int result = BEFORE(draw_moment(random), brood_write_all(fd, bytes, size, &sent));
        if (result < 0 && result != -ETIMEDOUT) return result;
        bytes += sent;
        size -= sent;
    }
    return 0;
}

static int echo(brood_connection *client) {
    struct random random = {(uint64_t)client->fd};
    char bytes[MOST_BYTES / 2];
    for (;;) {
        int result = brood_connection_recv_idle(client, bytes, sizeof bytes, draw_moment(&random));
        if (result == -ETIMEDOUT) continue;
        if (result <= 0) return result;
        result = send_fitfully(client->fd, bytes, (size_t)result, &random);
        if (result < 0) return result;
    }
}

// Sends some bytes and checks their echo. Returns 0, or -EPIPE if the server hung up.
static int exchange(int fd, brood_receiver *receiver, struct random *random) {
    char bytes[MOST_BYTES];
    const size_t size = 1 + draw(random, MOST_BYTES);
    for (size_t i = 0; i < size; i++) bytes[i] = (char)draw(random, 256);
    int result = send_fitfully(fd, bytes, size, random);
    for (size_t received = 0; result >= 0 && received < size;) {
        const void *data = NULL;
        result = BEFORE(draw_moment(random), brood_receiver_next(receiver, &data));
        if (result == 0) return -EPIPE;
        if (result == -ETIMEDOUT) result = 0;
        if (result <= 0) continue;
        REQUIRE(received + (size_t)result <= size);
        CHECK_OK(memcmp(data, bytes + received, (size_t)result));
        received += (size_t)result;
    }
    return result == -ECONNRESET ? -EPIPE : result < 0 ? result : 0;
}

static int converse(int fd, unsigned exchanges, struct random *random) {
    brood_receiver *receiver = NULL;
    REQUIRE_OK(brood_receiver_open(&receiver, fd));
    int result = 0;
    while (result == 0 && exchanges-- > 0) result = exchange(fd, receiver, random);
    brood_receiver_close(receiver);
    return result;
}

static brood_address lasting_address;
static atomic_int open_connections;

int lasting_server_listen(void) {
    const int listener = brood_listen("127.0.0.1:0", NULL);
    REQUIRE_OK(brood_address_local(&lasting_address, listener));
    return listener;
}

static int echo_and_count(brood_connection *client) {
    const int result = echo(client);
    CHECK_OK(brood_close(client->fd));
    client->fd = -1;
    open_connections--;
    return result;
}

int lasting_server_run(void *listener) {
    return brood_serve(AS_INT(listener), echo_and_count, NULL);
}

void lasting_server_await_idle(void) {
    while (open_connections > 0) CHECK_OK(brood_sleep(BROOD_US(100)));
}

void call_lasting_server(struct random *random) {
    open_connections++;
    const int fd = brood_dial_addresses(&lasting_address, 1, NULL);
    REQUIRE(fd >= 0);
    CHECK_OK(converse(fd, 1 + draw(random, 8), random));
    const int result = BEFORE(draw_moment(random), converse(fd, UINT32_MAX, random));
    CHECK_EQ(result, -ETIMEDOUT);
    // A reset leaves nothing in TIME_WAIT, which would use up the machine's ports.
    const struct linger reset = {.l_onoff = 1};
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    CHECK_OK(brood_close(fd));
}

struct brief_server {
    int listener;
    brood_serve_options options;
};

struct client {
    const brood_address *address;
    struct random random;
};

static int run_brief_server(void *arg) {
    const struct brief_server *const server = arg;
    const int result = brood_serve(server->listener, echo, &server->options);
    CHECK_EQ(result, -ECANCELED);
    return brood_close(server->listener);
}

// It is never cancelled, so it ends only if the stopping server closes its connection.
static int call_until_hung_up(void *arg) {
    struct client *const client = arg;
    CHECK_OK(brood_sleep(draw_moment(&client->random)));
    const int fd = brood_dial_addresses(client->address, 1, NULL);
    if (fd == -ECONNREFUSED) return 0;
    REQUIRE(fd >= 0);
    CHECK_EQ(converse(fd, UINT32_MAX, &client->random), -EPIPE);
    return brood_close(fd);
}

void start_and_stop_a_server(struct random *random) {
    static atomic_uint serial;
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "unix:@brood-soak-%d-%u", getpid(), serial++);
    struct brief_server server = {.listener = brood_listen(endpoint, NULL)};
    server.options.max_connections = draw(random, 4);
    server.options.grace = draw_moment(random);
    brood_address address;
    REQUIRE_OK(brood_address_local(&address, server.listener));

    struct client clients[CLIENTS];
    brood_task *task = NULL;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, run_brief_server, &server, .handle = &task);
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){&address, split(random)};
        SPAWN(&group, call_until_hung_up, &clients[i]);
    }
    CHECK_OK(brood_sleep(draw_moment(random)));
    brood_task_cancel(task);
    brood_task_release(task);
    CHECK_OK(brood_group_join(&group, 0));
}

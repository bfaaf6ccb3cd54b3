// The serve helper's graceful stop.
#include "server.h"

#include <stdio.h>

TASK_TEST(idle_connections_end_at_once_and_busy_ones_finish) {
    struct server server = {.options.grace = BROOD_FOREVER};
    server_start(&server);
    const int idle = served_client(&server);
    const int busy = served_client(&server);
    CHECK_EQ(ask(busy, BE_BUSY), BE_BUSY);

    brood_task_cancel(server.task);
    CHECK_EQ(next_byte(idle), 0);
    const int late = dial(server.listener.endpoint);
    CHECK(!brood_task_done(server.task));
    brood_event_set(&server.proceed);
    CHECK_EQ(next_byte(busy), 'y');
    CHECK_EQ(next_byte(busy), 0);

    CHECK_EQ(server_wait(&server), -ECANCELED);
    CHECK_EQ(server.started, 2);
    CHECK_EQ(server.cancelled, 0);
    CHECK_EQ(test_logged(""), 0);
    CHECK_OK(brood_close(idle) | brood_close(busy) | brood_close(late));
}

TASK_TEST(a_request_that_has_arrived_is_still_answered) {
    struct server server = {.options.grace = BROOD_FOREVER};
    server_start(&server);
    const int idle = served_client(&server);
    const int busy = served_client(&server);
    CHECK_EQ(brood_send(busy, (const char[]){BE_BUSY, ASK_WORKER}, 2, 0), 2);
    CHECK_EQ(next_byte(busy), BE_BUSY);
    brood_task_cancel(server.task);
    CHECK_EQ(next_byte(idle), 0);
    brood_event_set(&server.proceed);
    CHECK_EQ(next_byte(busy), 'y');
    CHECK_GE(next_byte(busy), '0');
    CHECK_EQ(server_wait(&server), -ECANCELED);
    CHECK_OK(brood_close(idle) | brood_close(busy));
}

static void check_cancelled_after(brood_time grace) {
    struct server server = {.options.grace = grace};
    server_start(&server);
    const int busy = served_client(&server);
    CHECK_EQ(ask(busy, BE_BUSY), BE_BUSY);
    const brood_time began = brood_now();
    server_stop(&server);
    CHECK_GE(brood_now() - began, grace);
    CHECK_EQ(server.cancelled, 1);
    CHECK_EQ(next_byte(busy), 0);
    CHECK_OK(brood_close(busy));
}

TASK_TEST(what_outlasts_the_grace_period_is_cancelled_and_waited_for) {
    check_cancelled_after(-1);
    CHECK_EQ(test_logged(""), 0);
    check_cancelled_after(BROOD_MS(20));
    CHECK_EQ(test_logged("grace period"), 1);
}

static int idle_for_ever(brood_connection *connection) {
    ((struct server *)connection->context)->started++;
    brood_scope idle;
    brood_connection_enter_idle(connection, &idle, BROOD_FOREVER);
    return brood_scope_exit(&idle, next_byte(connection->fd));
}

TASK_TEST(an_idle_scope_that_a_stop_cancels_is_no_failure) {
    struct server server = {.handler = idle_for_ever, .options.grace = BROOD_FOREVER};
    server_start(&server);
    const int client = dial(server.listener.endpoint);
    yield_until(&server.started, 1);
    server_stop(&server);
    CHECK_EQ(test_logged(""), 0);
    CHECK_OK(brood_close(client));
}

// Echoes each byte through a stream that it never flushes, and holds back the echo of BE_BUSY.
static int echo_requests(brood_connection *connection, brood_time timeout) {
    struct server *const server = connection->context;
    brood_stream *stream = NULL;
    int result = brood_stream_open(&stream, connection->fd, NULL);
    while (result == 0 &&
           (result = brood_connection_await_request(connection, stream, timeout)) > 0) {
        char byte = 0;
        CHECK_OK(brood_stream_read_exact(stream, &byte, 1));
        result = brood_stream_write(stream, &byte, 1, NULL);
        server->started++;
        if (byte == BE_BUSY) CHECK_OK(brood_event_wait(&server->proceed));
    }
    CHECK_EQ(result, timeout == BROOD_FOREVER ? 0 : -ETIMEDOUT);
    return brood_stream_close(stream, result);
}

static int echo_patiently(brood_connection *connection) {
    return echo_requests(connection, BROOD_FOREVER);
}

static int echo_impatiently(brood_connection *connection) {
    return echo_requests(connection, BROOD_MS(1));
}

TASK_TEST(a_stop_loses_no_request_or_answer_on_a_stream) {
    struct server server = {.handler = echo_patiently, .options.grace = BROOD_FOREVER};
    server_start(&server);
    const int idle = dial(server.listener.endpoint);
    const int busy = dial(server.listener.endpoint);
    CHECK_EQ(ask(idle, ASK_WORKER), ASK_WORKER);
    CHECK_EQ(brood_send(busy, (const char[]){'1', BE_BUSY, '2'}, 3, 0), 3);
    yield_until(&server.started, 3);
    CHECK_EQ(brood_recv(busy, &(char){0}, 1, MSG_DONTWAIT), -EAGAIN); // they leave together
    CHECK_EQ(brood_send(busy, "3", 1, 0), 1);

    brood_task_cancel(server.task);
    CHECK_EQ(next_byte(idle), 0);
    brood_event_set(&server.proceed);
    for (const char *echo = "1b23"; *echo != 0; echo++) CHECK_EQ(next_byte(busy), *echo);
    CHECK_EQ(next_byte(busy), 0);
    CHECK_EQ(server_wait(&server), -ECANCELED);
    CHECK_OK(brood_close(idle) | brood_close(busy));
}

TASK_TEST(the_wait_for_a_request_on_a_stream_times_out) {
    struct server server = {.handler = echo_impatiently};
    server_start(&server);
    const int silent = dial(server.listener.endpoint);
    CHECK_EQ(next_byte(silent), 0);
    server_stop(&server);
    CHECK_OK(brood_close(silent));
}

TASK_TEST(a_listener_that_breaks_stops_the_server_gracefully) {
    struct server server = {.options.grace = BROOD_FOREVER};
    server_start(&server);
    const int idle = served_client(&server);
    CHECK_OK(shutdown(server.listener.fd, SHUT_RD));
    CHECK_EQ(next_byte(idle), 0);
    CHECK_EQ(server_wait(&server), -EINVAL);
    CHECK_OK(brood_close(idle));
}

static int greet(brood_connection *connection) {
    return brood_write_all(connection->fd, "g", 1, NULL);
}

static int serve_greetings(void *listener) {
    const brood_serve_options options = {.max_connections = AS_INT(listener) % 2 * 2};
    return brood_serve(AS_INT(listener) / 2, greet, &options);
}

// Each client is either served by the stopping server or still in the backlog: none is dropped.
TASK_TEST(a_cancel_that_races_an_accept_loses_no_connection) {
    char endpoint[256];
    snprintf(endpoint, sizeof endpoint, "unix:%s", test_path("socket"));
    const int listener = listen_on(endpoint, NULL).fd;
    for (int round = 0; round < TEST_ROUNDS(300); round++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN(&group, serve_greetings, AS_ARG(2 * listener + round % 2));
        if (round % 3 == 0) settle();
        const int clients[] = {dial(endpoint), dial(endpoint), dial(endpoint)};
        for (int turns = round % 5; turns > 0; turns--) brood_yield();
        brood_group_cancel(&group);
        CHECK_OK(brood_group_join(&group, 0));

        for (size_t i = 0; i < TEST_LENGTH(clients); i++) {
            char byte;
            const int received = brood_recv(clients[i], &byte, 1, MSG_DONTWAIT);
            if (received != 1 && CHECK_EQ(received, -EAGAIN))
                CHECK_OK(brood_close(brood_accept(listener, NULL, NULL)));
            CHECK_OK(brood_close(clients[i]));
        }
    }
    CHECK_OK(brood_close(listener));
}

// Receivers and acceptors keep backpressure and lose nothing.
#include "fixtures.h"

#include <stdlib.h>

static brood_receiver *receive_from(int fd) {
    brood_receiver *receiver = NULL;
    REQUIRE_OK(brood_receiver_open(&receiver, fd));
    return receiver;
}

// Takes and checks the next bytes of the pattern.
static int advance(brood_receiver *receiver, size_t *position) {
    const void *data = NULL;
    const int result = brood_receiver_next(receiver, &data);
    if (result <= 0) return result;
    REQUIRE(is_pattern(data, result, *position));
    *position += result;
    return result;
}

TASK_TEST(receiver_loses_nothing_to_cancels) {
    for (int kind = UNIX_SOCKET; kind <= TCP_SOCKET; kind++) {
        const struct channel channel = open_channel(kind);
        brood_receiver *const receiver = receive_from(channel.near);
        struct flow flow = {channel.far, 2 << 20};
        size_t position = 0;
        CHECK_EQ(BRIEFLY(advance(receiver, &position)), -ETIMEDOUT);
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, task_write_flow, &flow);
        for (int round = 0; position < flow.size; round++) {
            const int result = WITHIN(BROOD_US(round % 50), advance(receiver, &position));
            REQUIRE(result > 0 || result == -ETIMEDOUT);
        }
        CHECK_OK(brood_group_join(&group, 0));
        CHECK_OK(shutdown(channel.far, SHUT_WR));
        CHECK_EQ(advance(receiver, &position), 0);
        CHECK_EQ(advance(receiver, &position), 0);
        brood_receiver_close(receiver);
        close_channel(channel);
    }
}

TASK_TEST(idle_receiver_stalls_its_sender_and_hands_over_in_order, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_receiver *const receiver = receive_from(channel.near);
    size_t position = 0;
    CHECK_EQ(BRIEFLY(advance(receiver, &position)), -ETIMEDOUT);
    enum { SIZE = 4 << 20 };
    char *const bytes = malloc(SIZE);
    size_t written = 0;
    write_pattern(bytes, SIZE, 0);
    CHECK_EQ(WITHIN(BROOD_MS(30), brood_write_all(channel.far, bytes, SIZE, &written)), -ETIMEDOUT);
    CHECK_LE(written, 1 << 20);

    brood_receiver_stop(receiver);
    int result = 0;
    while ((result = advance(receiver, &position)) > 0) continue;
    CHECK_EQ(result, -ENODATA);
    brood_receiver_close(receiver);
    CHECK_OK(brood_read_exact(channel.near, bytes, written - position, NULL));
    CHECK(is_pattern(bytes, written - position, position));
    free(bytes);
    close_channel(channel);
}

TASK_TEST(receivers_go_on_when_every_buffer_is_lent, .workers = 1) {
    enum { COUNT = 700 };
    if (!allow_descriptors(3 * COUNT)) SKIP("RLIMIT_NOFILE is too low");
    static struct channel channels[COUNT];
    static brood_receiver *receivers[COUNT];
    for (size_t round = 0; round < 2; round++) {
        for (int index = 0; index < COUNT; index++) {
            if (round == 0) channels[index] = open_channel(UNIX_SOCKET);
            if (round == 0) receivers[index] = receive_from(channels[index].near);
            size_t position = 10 * round;
            char bytes[10];
            write_pattern(bytes, 10, position);
            CHECK_EQ(write(channels[index].far, bytes, 10), 10);
            CHECK_EQ(advance(receivers[index], &position), 10);
        }
    }
    for (int index = 0; index < COUNT; index++) {
        brood_receiver_close(receivers[index]);
        close_channel(channels[index]);
    }
}

TASK_TEST(one_request_serves_many_receives, .workers = 1) {
    if (!on_ring()) SKIP("epoll has no multishot");
    const struct channel channel = open_channel(TCP_SOCKET);
    brood_receiver *const receiver = receive_from(channel.near);
    for (size_t position = 0; position < 1000;) {
        char byte = 0;
        write_pattern(&byte, 1, position);
        CHECK_EQ(write(channel.far, &byte, 1), 1);
        REQUIRE(advance(receiver, &position) == 1);
    }
    CHECK_LE(current_stats().submissions, 1);
    brood_receiver_close(receiver);
    close_channel(channel);
}

static int expect_receiver_closed(void *fd) {
    brood_receiver *receiver = NULL;
    int result = brood_receiver_open(&receiver, AS_INT(fd));
    if (result == 0) result = advance(receiver, &(size_t){0});
    CHECK_EQ(result, -EBADF);
    brood_receiver_close(receiver);
    return 0;
}

TASK_TEST(close_ends_a_waiting_receiver) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_group group;
    OPEN(&group);
    SPAWN_ON(1, &group, expect_receiver_closed, AS_ARG(channel.near));
    sleep_shielded(BROOD_MS(2));
    CHECK_OK(brood_close(channel.near));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(task_read_byte(AS_ARG(channel.far)), 0);
    close(channel.far);
}

enum { CLIENTS = 100 };

// Leaves an acceptor that has been asked for nothing since many clients came.
static brood_acceptor *crowd(int *listener, int clients[CLIENTS]) {
    struct sockaddr_in address;
    *listener = listen_on_loopback(&address);
    brood_acceptor *acceptor = NULL;
    REQUIRE_OK(brood_acceptor_open(&acceptor, *listener));
    CHECK_EQ(BRIEFLY(brood_acceptor_next(acceptor)), -ETIMEDOUT);
    for (int index = 0; index < CLIENTS; index++) {
        clients[index] = connect_plainly(&address);
        CHECK_EQ(write(clients[index], &index, sizeof index), sizeof index);
        if (index % 4 == 0) settle();
    }
    return acceptor;
}

TASK_TEST(acceptor_leaves_the_rest_in_the_backlog_and_loses_none) {
    int listener = -1;
    int clients[CLIENTS];
    brood_acceptor *const acceptor = crowd(&listener, clients);
    brood_acceptor_stop(acceptor);
    int read_ahead = 0;
    for (int index = 0; index < CLIENTS; index++) {
        int fd = brood_acceptor_next(acceptor);
        read_ahead += fd >= 0;
        if (fd == -ENODATA) fd = brood_accept(listener, NULL, NULL);
        int number = -1;
        CHECK_OK(brood_read_exact(fd, &number, sizeof number, NULL));
        CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
        REQUIRE(number >= 0 && number < CLIENTS);
        close_channel((struct channel){fd, clients[number]});
        clients[number] = -1;
    }
    CHECK_LE(read_ahead, CLIENTS / 2);
    brood_acceptor_close(acceptor);
    close(listener);
}

// The harness fails a case that leaks a descriptor.
TASK_TEST(closing_an_acceptor_closes_what_it_had_accepted) {
    int listener = -1;
    int clients[CLIENTS];
    brood_acceptor *const acceptor = crowd(&listener, clients);
    for (int index = 0; index < CLIENTS / 2; index++)
        CHECK_OK(brood_close(brood_acceptor_next(acceptor)));
    brood_acceptor_close(acceptor);
    for (int index = 0; index < CLIENTS; index++) close(clients[index]);
    close(listener);
}

TASK_TEST(receiver_left_open_stops_the_process, .workers = 1, .aborts_with = "left open") {
    receive_from(open_channel(UNIX_SOCKET).near);
}

TASK_TEST(receiver_on_another_worker_stops_the_process, .workers = 2,
          .aborts_with = "another worker") {
    brood_receiver *const receiver = receive_from(open_channel(UNIX_SOCKET).near);
    REQUIRE_OK(brood_move(1));
    brood_receiver_stop(receiver);
}

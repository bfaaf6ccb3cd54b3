// The simulated network, without faults.
#include "simulated.h"
#include <arpa/inet.h>
#include <unistd.h>

static const char *address_text(int (*get)(brood_address *, int), int fd) {
    static char text[BROOD_ADDRESS_TEXT_SIZE];
    brood_address address;
    CHECK_OK(get(&address, fd));
    return brood_address_format(&address, text);
}

static void check_carries_bytes(const int ends[2]) {
    char text[4] = "";
    CHECK_EQ(brood_send(ends[0], "abc", 3, 0), 3);
    CHECK_EQ(brood_poll(ends[1], POLLIN), POLLIN);
    CHECK_EQ(brood_recv(ends[1], text, 3, 0), 3);
    CHECK_STR(text, "abc");
    CHECK_OK(brood_shutdown(ends[1], SHUT_WR));
    CHECK_EQ(brood_read(ends[0], text, 3), 0);
}

static void check_reaches(const char *own, const char *dialled, const char *client) {
    const int listener = brood_listen(own, NULL);
    REQUIRE(listener >= 0);
    CHECK_STR(address_text(brood_address_local, listener), own);
    int ends[2] = {brood_dial(dialled, NULL)};
    CHECK_EQ(brood_poll(listener, POLLIN), POLLIN);
    brood_address peer = {.length = sizeof peer.storage};
    ends[1] = brood_accept(listener, &peer.any, &peer.length);
    CHECK_CONTAINS(brood_address_format(&peer, (char[BROOD_ADDRESS_TEXT_SIZE]){0}), client);
    CHECK_CONTAINS(address_text(brood_address_peer, ends[1]), client);
    CHECK_STR(address_text(brood_address_peer, ends[0]), dialled);
    check_carries_bytes(ends);
    close_pair(ends);
    CHECK_OK(brood_close(listener));
}

SEEDS_TEST(a_client_reaches_a_listener_of_each_family, 3) {
    check_reaches("127.0.0.1:80", "127.0.0.1:80", "127.0.0.1:32768");
    check_reaches("0.0.0.0:80", "127.0.0.2:80", "127.0.0.1:");
    check_reaches("[::1]:443", "[::1]:443", "[::1]:");
    check_reaches("[::]:443", "127.0.0.1:443", "127.0.0.1:");
    check_reaches("127.0.0.1:80", "[::ffff:127.0.0.1]:80", "[::1]:");
    check_reaches("unix:@name", "unix:@name", "unix:");
}

SEEDS_TEST(a_simulated_listener_takes_no_real_port_and_a_real_one_is_out_of_reach, 3) {
    const int real = socket(AF_INET, SOCK_STREAM, 0);
    brood_address address;
    REQUIRE_OK(brood_address_parse(&address, "127.0.0.1:0"));
    REQUIRE_OK(brood_socket_listen(real, &address.any, address.length, 1));
    CHECK_EQ(dial_listener(real), -ECONNREFUSED);
    const int simulated = brood_listen(address_text(brood_address_local, real), NULL);
    CHECK_GE(simulated, 0);
    close_pair((int[]){real, simulated});
}

SEEDS_TEST(an_address_has_one_listener_until_that_is_closed, 3) {
    const int listener = brood_listen("127.0.0.1:80", NULL);
    CHECK_EQ(brood_listen("127.0.0.1:80", NULL), -EADDRINUSE);
    CHECK_EQ(brood_listen("0.0.0.0:80", NULL), -EADDRINUSE);
    CHECK_EQ(brood_dial("127.0.0.1:81", NULL), -ECONNREFUSED);
    CHECK_EQ(brood_dial("127.0.0.2:80", NULL), -ECONNREFUSED);
    const int unaccepted = brood_dial(":80", NULL);
    CHECK_OK(brood_close(listener));
    CHECK_EQ(brood_read(unaccepted, &(char){0}, 1), -ECONNRESET);
    CHECK_EQ(brood_dial(":80", NULL), -ECONNREFUSED);
    close_pair((int[]){unaccepted, brood_listen("127.0.0.1:80", NULL)});
}

SEEDS_TEST(listeners_that_share_a_port_share_its_clients, 3) {
    const brood_listen_options shared = {.reuse_port = true};
    const int listeners[] = {brood_listen(":80", &shared), brood_listen(":80", &shared)};
    for (int i = 0; i < 30; i++) CHECK_OK(brood_close(brood_dial("127.0.0.1:80", NULL)));
    for (int i = 0; i < 2; i++) CHECK_OK(brood_close(brood_accept(listeners[i], NULL, NULL)));
    close_pair(listeners);
}

SEEDS_TEST(a_socket_that_listens_by_plain_system_calls_is_simulated_too, 3) {
    const int listener = brood_socket(AF_INET, SOCK_STREAM, 0);
    const struct sockaddr_in any_port = {.sin_family = AF_INET,
                                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
    REQUIRE_OK(bind(listener, (const struct sockaddr *)&any_port, sizeof any_port));
    REQUIRE_OK(listen(listener, 1));
    int ends[2] = {dial_listener(listener)};
    ends[1] = brood_accept(listener, NULL, NULL);
    check_carries_bytes(ends);
    close_pair(ends);
    CHECK_OK(close(listener));
}

SEEDS_TEST(a_close_without_lingering_resets_the_peer, 3) {
    int ends[2];
    connect_pair(ends);
    CHECK_OK(
        setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    CHECK_OK(brood_close(ends[0]));
    CHECK_EQ(brood_read(ends[1], &(char){0}, 1), -ECONNRESET);
    CHECK_OK(brood_close(ends[1]));
}

static int read_byte(void *fd) {
    return brood_read(AS_INT(fd), &(char){0}, 1);
}

static int accept_one(void *fd) {
    return brood_accept(AS_INT(fd), NULL, NULL);
}

static int write_until_stuck(void *fd) {
    static const char block[65536];
    int result = 0;
    while (result >= 0) result = brood_write(AS_INT(fd), block, sizeof block);
    return result;
}

SEEDS_TEST(a_wait_on_a_silent_peer_times_out_in_virtual_time, 3) {
    const brood_time hour = BROOD_SEC(3600);
    const brood_time began = brood_now();
    int ends[3][2];
    connect_pair(ends[0]);
    REQUIRE_OK(brood_pipe(ends[1]));
    REQUIRE_OK(brood_socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends[2]));
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(brood_wait_for(hour, read_byte, AS_ARG(ends[i][0])), -ETIMEDOUT);
        CHECK_EQ(brood_wait_for(hour, write_until_stuck, AS_ARG(ends[i][1])), -ETIMEDOUT);
        close_pair(ends[i]);
    }
    const int listener = brood_listen(":0", NULL);
    CHECK_EQ(brood_wait_for(hour, accept_one, AS_ARG(listener)), -ETIMEDOUT);
    CHECK_OK(brood_close(listener));
    CHECK_EQ(brood_now() - began, 7 * hour);
}

SEEDS_TEST(a_close_ends_the_calls_that_wait_on_the_descriptor, 50) {
    const int listener = brood_listen(":0", NULL);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, accept_one, AS_ARG(listener));
    CHECK_OK(brood_sleep(1));
    CHECK_OK(brood_close(listener));
    CHECK_EQ(brood_group_join(&group, 0), -EBADF);
}

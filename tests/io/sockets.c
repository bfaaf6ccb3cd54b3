// The socket calls.
#include "fixtures.h"

#include <stdlib.h>
#include <sys/resource.h>

TASK_TEST(connect_accept_send_and_shut_down) {
    struct sockaddr_in address;
    const int listener = listen_on_loopback(&address);
    CHECK_EQ(BRIEFLY(brood_accept(listener, NULL, NULL)), -ETIMEDOUT);
    const int client = brood_socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(brood_connect(client, (struct sockaddr *)&address, sizeof address));
    struct sockaddr_in peer = {0};
    const int server = brood_accept(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    CHECK_EQ(peer.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    CHECK_EQ(fcntl(client, F_GETFD) & fcntl(server, F_GETFD), FD_CLOEXEC);
    CHECK_EQ((fcntl(client, F_GETFL) | fcntl(server, F_GETFL)) & O_NONBLOCK, 0);

    char text[8] = "";
    CHECK_EQ(brood_send(client, "hello", 5, 0), 5);
    CHECK_OK(brood_shutdown(client, SHUT_WR));
    CHECK_EQ(brood_send(client, "more", 4, 0), -EPIPE);
    CHECK_EQ(brood_recv(server, text, 7, MSG_PEEK), 5);
    CHECK_EQ(brood_recv(server, text, 7, 0), 5);
    CHECK_STR(text, "hello");
    CHECK_EQ(brood_recv(server, text, 7, 0), 0);
    close_channel((struct channel){server, client});

    CHECK_OK(brood_close(listener));
    const int refused = brood_socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(brood_connect(refused, (struct sockaddr *)&address, sizeof address), -ECONNREFUSED);
    CHECK_OK(brood_close(refused));
}

TASK_TEST(deadline_ends_a_connect_to_a_full_backlog, .workers = 1) {
    for (int is_unix = 0; is_unix < 2; is_unix++) {
        struct sockaddr_in storage = {.sin_family = AF_UNIX};
        struct sockaddr *const address = (struct sockaddr *)&storage;
        socklen_t length = sizeof storage;
        const int listener =
            is_unix ? socket(AF_UNIX, SOCK_STREAM, 0) : listen_on_loopback(&storage);
        if (is_unix) REQUIRE_OK(bind(listener, address, sizeof address->sa_family));
        REQUIRE_OK(listen(listener, 0) | getsockname(listener, address, &length));
        const int first = brood_socket(address->sa_family, SOCK_STREAM, 0);
        const int second = brood_socket(address->sa_family, SOCK_STREAM, 0);
        CHECK_OK(brood_connect(first, address, length));
        CHECK_EQ(brood_poll(listener, POLLIN), POLLIN);
        CHECK_EQ(BRIEFLY(brood_connect(second, address, length)), -ETIMEDOUT);
        close_channel((struct channel){first, second});
        close(listener);
    }
}

TASK_TEST(wait_all_fills_the_buffer_or_reports_what_came) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    struct flow flow = {channel.far, 500000};
    char *const bytes = malloc(flow.size);
    brood_group group;
    OPEN(&group);
    SPAWN_ON(1, &group, task_write_flow, &flow);
    CHECK_EQ(brood_recv(channel.near, bytes, flow.size - 10, MSG_WAITALL), flow.size - 10);
    CHECK_OK(brood_group_join(&group, 0));
    int result = -ETIMEDOUT;
    while (result == -ETIMEDOUT) result = BRIEFLY(brood_recv(channel.near, bytes, 20, MSG_WAITALL));
    CHECK(result == 10 && is_pattern(bytes, 10, flow.size - 10));
    CHECK_EQ(brood_recv(channel.near, bytes, 20, MSG_WAITALL | MSG_PEEK), -EINVAL);
    free(bytes);
    close_channel(channel);
}

TASK_TEST(waiting_for_all_leaves_a_reset_to_the_next_call) {
    const struct channel channel = open_channel(TCP_SOCKET);
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    CHECK_OK(setsockopt(channel.far, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    CHECK_EQ(write(channel.far, "part", 4), 4);
    CHECK_OK(close(channel.far));
    char bytes[20];
    CHECK_EQ(brood_recv(channel.near, bytes, sizeof bytes, MSG_WAITALL), 4);
    CHECK_EQ(brood_recv(channel.near, bytes, sizeof bytes, MSG_WAITALL), -ECONNRESET);
    CHECK_OK(brood_close(channel.near));
}

TASK_TEST(messages_carry_descriptors_that_arrive_close_on_exec) {
    int ends[2];
    REQUIRE_OK(brood_socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    char text[8] = "message";
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &ends[0], sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){text, 7},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    CHECK_EQ(brood_sendmsg(ends[1], &message, 0), 7);
    message.msg_iov->iov_len = 4;
    CHECK_EQ(brood_recvmsg(ends[0], &message, 0), 4);
    CHECK(message.msg_flags & MSG_TRUNC);
    int passed = -1;
    memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
    CHECK_EQ(fcntl(passed, F_GETFD), FD_CLOEXEC);
    CHECK_EQ(BRIEFLY(brood_recvmsg(ends[0], &message, 0)), -ETIMEDOUT);
    close(passed);
    close_channel((struct channel){ends[0], ends[1]});
}

TASK_TEST(end_right_behind_the_last_bytes_is_seen, .workers = 1) {
    const struct channel channel = open_channel(TCP_SOCKET);
    char bytes[16];
    for (int round = 0; round < 8; round++) {
        CHECK_EQ(WITHIN(BROOD_US(300), brood_recv(channel.near, bytes, 16, 0)), -ETIMEDOUT);
        CHECK_EQ(write(channel.far, "abc", 3), 3);
        if (round == 7) CHECK_OK(shutdown(channel.far, SHUT_WR));
        CHECK_OK(brood_sleep(BROOD_US(300))); // the worker collects the one edge for both
        CHECK_EQ(brood_recv(channel.near, bytes, 16, 0), 3);
    }
    CHECK_EQ(brood_recv(channel.near, bytes, 16, 0), 0);
    close_channel(channel);
}

TASK_TEST(stalled_send_to_a_half_closed_peer_does_not_spin, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    CHECK_OK(shutdown(channel.near, SHUT_WR));
    const size_t unread = fill_up(channel.far);
    struct flow flow = {channel.far, 1 << 20};
    CHECK_EQ(WITHIN(BROOD_MS(20), brood_send(channel.far, "x", 1, 0)), -ETIMEDOUT);
    CHECK_LE(current_stats().submissions, 2);
    brood_group group;
    OPEN(&group);
    SPAWN(&group, task_write_flow, &flow);
    settle();
    char *const bytes = malloc(unread);
    CHECK_OK(brood_read_exact(channel.near, bytes, unread, NULL));
    CHECK_OK(brood_group_join(&group, task_read_flow(&(struct flow){channel.near, flow.size})));
    free(bytes);
    close_channel(channel);
}

TASK_TEST(sendfile_sends_cached_and_uncached_files) {
    enum { SIZE = 3 << 20 };
    const int file = open(pattern_file("file", SIZE), O_RDONLY);
    for (int cached = 0; cached < 2; cached++) {
        const struct channel channel = open_channel(cached ? TCP_SOCKET : UNIX_SOCKET);
        struct flow flow = {channel.near, SIZE};
        if (!cached) evict(file, 0, 0);
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, task_read_flow, &flow);
        off_t offset = 0;
        for (int sent = 1; sent > 0; offset += sent) {
            sent = brood_sendfile(channel.far, file, offset, SIZE_MAX);
            REQUIRE(sent >= 0);
        }
        CHECK_EQ(offset, SIZE);
        CHECK_OK(brood_group_join(&group, 0));
        CHECK_OK(shutdown(channel.far, SHUT_WR));
        CHECK_EQ(brood_sendfile(channel.far, file, 0, 100), -EPIPE);
        close_channel(channel);
    }
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
    close(file);
}

static int splice_flow(void *arg) {
    const struct channel *const ends = arg;
    int result = 0;
    while ((result = brood_splice(ends->near, ends->far, 1 << 20)) > 0) continue;
    CHECK_OK(brood_close(ends->near) | brood_close(ends->far));
    return result;
}

TASK_TEST(splice_relays_through_a_pipe) {
    const struct channel in = open_channel(TCP_SOCKET);
    const struct channel middle = open_channel(PIPE);
    const struct channel out = open_channel(UNIX_SOCKET);
    CHECK_EQ(BRIEFLY(brood_splice(in.near, middle.far, 100)), -ETIMEDOUT);
    struct channel legs[] = {{in.near, middle.far}, {middle.near, out.far}};
    struct flow flow = {out.near, 1 << 20};
    brood_group group;
    OPEN(&group);
    SPAWN_ON(0, &group, splice_flow, &legs[0]);
    SPAWN_ON(1, &group, splice_flow, &legs[1]);
    SPAWN_ON(2, &group, task_read_flow, &flow);
    CHECK_OK(task_write_flow(&(struct flow){in.far, flow.size}));
    CHECK_OK(brood_shutdown(in.far, SHUT_WR));
    CHECK_OK(brood_group_join(&group, 0));
    close_channel((struct channel){in.far, out.near});
}

TASK_TEST(zero_copy_send_is_done_with_its_buffer_when_it_returns) {
    enum { STEP = 128 * 1024 };
    char *const bytes = malloc(STEP);
    for (int kind = UNIX_SOCKET; kind <= TCP_SOCKET; kind++) {
        const struct channel channel = open_channel(kind);
        struct flow flow = {channel.near, 4 * STEP};
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, task_read_flow, &flow);
        for (size_t position = 0; position < flow.size;) {
            const size_t size = flow.size - position < STEP ? flow.size - position : STEP;
            write_pattern(bytes, size, position);
            const int sent = brood_send_zero_copy(channel.far, bytes, size, 0);
            REQUIRE(sent > 0);
            position += sent;
        }
        CHECK_OK(brood_group_join(&group, 0));
        close_channel(channel);
    }
    free(bytes);
}

TASK_TEST(deadline_ends_a_zero_copy_send_to_a_stalled_peer, .workers = 1) {
    static const char bytes[1 << 20];
    const struct channel channel = open_channel(TCP_SOCKET);
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(10));
    int result = 0;
    while (result >= 0) result = brood_send_zero_copy(channel.far, bytes, sizeof bytes, 0);
    result = brood_scope_exit(&scope, result);
    CHECK(result == -ETIMEDOUT || (on_ring() && result == -ECONNABORTED));
    close_channel(channel);
}

TASK_TEST(accept_resumes_once_there_are_descriptors_again, .workers = 1, .isolated = true) {
    struct sockaddr_in address;
    const int listener = listen_on_loopback(&address);
    const int client = connect_plainly(&address);
    brood_acceptor *acceptor = NULL;
    REQUIRE_OK(brood_acceptor_open(&acceptor, listener));
    const uint64_t limit = test_set_limit(RLIMIT_NOFILE, 3);
    CHECK_EQ(brood_accept(listener, NULL, NULL), -EMFILE);
    CHECK_EQ(brood_acceptor_next(acceptor), -EMFILE);
    CHECK_CONTAINS(brood_error_message(-EMFILE), "RLIMIT_NOFILE");
    test_set_limit(RLIMIT_NOFILE, limit);
    close_channel((struct channel){brood_acceptor_next(acceptor), client});
    brood_acceptor_close(acceptor);
    close(listener);
}

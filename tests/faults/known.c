// Faults that other runtimes have shipped, at the very moment that showed each. Cases elsewhere
// reach these moments by chance; these make sure of them.
#include "tests/io/fixtures.h"

#include <poll.h>

static bool has_waiting_client(int listener) {
    return poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1;
}

struct accepting {
    int listener, result;
};

static int accept_once(void *arg) {
    struct accepting *const accepting = arg;
    accepting->result = brood_accept(accepting->listener, NULL, NULL);
    return 0;
}

// The accept is already with the kernel when the client and the cancel come.
TASK_TEST(waiting_accept_that_is_cancelled_as_a_client_comes_loses_nothing, .workers = 1) {
    struct sockaddr address = {.sa_family = AF_UNIX};
    socklen_t length = sizeof address;
    struct accepting accepting = {.listener = socket(AF_UNIX, SOCK_STREAM, 0)};
    REQUIRE_OK(bind(accepting.listener, &address, sizeof address.sa_family)); // any name
    REQUIRE_OK(listen(accepting.listener, 1) | getsockname(accepting.listener, &address, &length));
    int accepted = 0;
    for (int round = 0; round < TEST_ROUNDS(10000); round++) {
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN(&group, accept_once, &accepting);
        for (int turn = 0; turn <= round % 3; turn++) settle();
        const int client = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE_OK(connect(client, &address, length));
        if (round % 2) settle();
        brood_group_cancel(&group);
        CHECK_OK(brood_group_join(&group, 0));

        CHECK_EQ(has_waiting_client(accepting.listener), accepting.result == -ECANCELED);
        accepted += accepting.result >= 0;
        const int fd =
            accepting.result >= 0 ? accepting.result : accept4(accepting.listener, NULL, NULL, 0);
        close_channel((struct channel){fd, client});
    }
    CHECK_GE(accepted, 1);
    close(accepting.listener);
}

static int close_once_cancelled(void *fd) {
    CHECK_EQ(task_read_byte(fd), -ECANCELED);
    return brood_close(AS_INT(fd));
}

TASK_TEST(handler_spawned_after_the_cancel_of_its_group_closes_its_socket) {
    struct sockaddr_in address;
    const int listener = listen_on_loopback(&address);
    const int client = connect_plainly(&address);
    brood_group group;
    brood_group_open(&group, NULL);
    const int fd = brood_accept(listener, NULL, NULL);
    brood_group_cancel(&group);
    SPAWN_ON(1, &group, close_once_cancelled, AS_ARG(fd));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(task_read_byte(AS_ARG(client)), 0);
    close_channel((struct channel){listener, client});
}

static int read_in_vain(void *fd) {
    CHECK_EQ(task_read_byte(fd), -ECANCELED);
    return -ECANCELED;
}

static int read_in_vain_with_a_link(void *fd) {
    return WITHIN(BROOD_SEC(500), read_in_vain(fd));
}

// Every read is with the kernel before the deadline comes. Those without a link take one entry, so
// that a pair meets a ring with room for half of it.
TASK_TEST(tiny_ring_drops_no_cancel_and_splits_no_link, .workers = 1, .config.ring_entries = 8,
          .config.link_horizon = BROOD_SEC(1000)) {
    if (!on_ring()) SKIP("epoll has no ring");
    const unsigned readers = TEST_ROUNDS(3000);
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < readers; i++)
        SPAWN(&group, i % 3 ? read_in_vain_with_a_link : read_in_vain, AS_ARG(channel.near));
    while (current_stats().submissions < readers) CHECK_OK(brood_yield());
    CHECK_EQ(current_stats().linked_timeouts, readers / 3 * 2);

    brood_scope_set_deadline(&scope, brood_after(BROOD_MS(1)));
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -ETIMEDOUT);
    CHECK_EQ(current_stats().cancel_requests, readers);
    close_channel(channel);
}

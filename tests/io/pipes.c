// Pipes, FIFOs, terminals and polling: what waits on a peer without being a socket.
#include "fixtures.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

TASK_TEST(large_transfers_arrive_whole_on_blocking_descriptors_or_not) {
    for (int kind = 0; kind < 2 * CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind / 2);
        const int flags = kind % 2 ? O_NONBLOCK : 0;
        CHECK_OK(fcntl(channel.near, F_SETFL, flags) | fcntl(channel.far, F_SETFL, flags));
        brood_group group;
        struct flow out = {channel.far, 400000};
        OPEN(&group);
        SPAWN_ON(1, &group, task_write_flow, &out);
        CHECK_OK(brood_group_join(&group, task_read_flow(&(struct flow){channel.near, out.size})));
        CHECK_EQ(fcntl(channel.far, F_GETFL) & O_NONBLOCK, flags);
        close_channel(channel);
    }
}

TASK_TEST(deadline_ends_a_silent_read_and_a_stalled_write) {
    static char bytes[16 << 20];
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        size_t written = 0;
        CHECK_EQ(brood_read(channel.near, bytes, 0), 0);
        CHECK_EQ(BRIEFLY(task_read_byte(AS_ARG(channel.near))), -ETIMEDOUT);
        CHECK_EQ(BRIEFLY(brood_write_all(channel.far, bytes, sizeof bytes, &written)), -ETIMEDOUT);
        CHECK_OK(close(channel.far));
        size_t received = 0;
        CHECK_EQ(brood_read_exact(channel.near, bytes, sizeof bytes, &received), -ENODATA);
        CHECK_EQ(received, written);
        CHECK_OK(close(channel.near));
    }
}

static volatile sig_atomic_t sigpipes;

static void count_sigpipe(int number) {
    sigpipes += number == SIGPIPE;
}

static int close_soon(void *fd) {
    settle();
    return brood_close(AS_INT(fd));
}

TASK_TEST(writes_raise_no_sigpipe_but_the_hosts_still_do, .workers = 1, .isolated = true) {
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = count_sigpipe}, NULL);
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        brood_group group;
        OPEN(&group);
        SPAWN(&group, close_soon, AS_ARG(channel.near));
        const int result = task_write_flow(&(struct flow){channel.far, 8 << 20});
        CHECK(result == -EPIPE || result == -ECONNRESET);
        CHECK_OK(brood_group_join(&group, 0));
        char byte = 0;
        CHECK_EQ(brood_writev(channel.far, (struct iovec[]){{&byte, 1}, {&byte, 1}}, 2), -EPIPE);
        CHECK_EQ(sigpipes, kind);
        CHECK_EQ(write(channel.far, "x", 1), -1);
        CHECK_EQ(sigpipes, kind + 1);
        close(channel.far);
    }
}

TASK_TEST(sigpipe_that_the_host_has_pending_stays_pending, .workers = 1, .isolated = true) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    const struct channel channel = open_channel(PIPE);
    close(channel.near);
    CHECK_EQ(brood_write(channel.far, "x", 1), -EPIPE);
    CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0}), -1);
    raise(SIGPIPE);
    CHECK_EQ(brood_write(channel.far, "x", 1), -EPIPE);
    CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGPIPE);
    close(channel.far);
}

TASK_TEST(deadline_ends_the_open_of_a_fifo_with_no_peer) {
    const char *const path = test_path("fifo");
    REQUIRE_OK(mkfifo(path, 0600));
    CHECK_EQ(BRIEFLY(brood_open(path, O_RDONLY, 0)), -ETIMEDOUT);
    CHECK_EQ(BRIEFLY(brood_open(path, O_WRONLY | O_CREAT, 0600)), -ETIMEDOUT);
    CHECK_EQ(brood_open(path, O_WRONLY | O_NONBLOCK, 0), -ENXIO);
    CHECK_OK(brood_close(brood_open(path, O_RDONLY | O_NONBLOCK, 0)));
}

struct opener {
    const char *path;
    int flags, fd;
};

static int open_end(void *arg) {
    struct opener *const opener = arg;
    opener->fd = brood_open(opener->path, opener->flags, 0);
    return opener->fd;
}

TASK_TEST(fifo_opens_meet_in_either_order_before_any_byte) {
    const char *const path = test_path("fifo");
    REQUIRE_OK(mkfifo(path, 0600));
    for (int first = 0; first < 2; first++) {
        struct opener ends[2] = {{path, O_RDONLY, -1}, {path, O_WRONLY, -1}};
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, open_end, &ends[first]);
        sleep_shielded(BROOD_MS(2));
        CHECK_GE(brood_group_join(&group, open_end(&ends[!first])), 0);
        CHECK_EQ(BRIEFLY(task_read_byte(AS_ARG(ends[0].fd))), -ETIMEDOUT);
        CHECK_EQ(brood_write(ends[1].fd, "x", 1), 1);
        CHECK_OK(brood_close(ends[1].fd));
        CHECK_EQ(task_read_byte(AS_ARG(ends[0].fd)), 1);
        CHECK_EQ(task_read_byte(AS_ARG(ends[0].fd)), 0);
        CHECK_OK(brood_close(ends[0].fd));
    }
}

TASK_TEST(terminals_and_eventfds_wait_like_pipes, .workers = 1) {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0) SKIP("there are no pseudo-terminals");
    REQUIRE_OK(unlockpt(master));
    const int terminal = brood_open(ptsname(master), O_RDWR | O_NOCTTY, 0);
    const int counter = eventfd(0, 0);
    const struct channel channels[] = {{terminal, master}, {counter, dup(counter)}};
    for (size_t index = 0; index < TEST_LENGTH(channels); index++) {
        char line[16] = "";
        CHECK_EQ(BRIEFLY(brood_read(channels[index].near, line, 15)), -ETIMEDOUT);
        CHECK_EQ(brood_write(channels[index].far, "1234567\n", 8), 8);
        CHECK_EQ(brood_read(channels[index].near, line, 15), 8);
        CHECK_STR(line, "1234567\n");
        close_channel(channels[index]);
    }
}

static int write_soon(void *fd) {
    sleep_shielded(BROOD_MS(1));
    return brood_write(AS_INT(fd), "x", 1);
}

TASK_TEST(poll_reports_levels_and_consumes_nothing) {
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        CHECK_EQ(brood_poll(channel.far, POLLOUT), POLLOUT);
        CHECK_EQ(BRIEFLY(brood_poll(channel.near, POLLIN)), -ETIMEDOUT);
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, write_soon, AS_ARG(channel.far));
        CHECK_EQ(brood_poll(channel.near, POLLIN), POLLIN);
        CHECK_EQ(brood_poll(channel.near, POLLIN), POLLIN);
        CHECK_OK(brood_group_join(&group, 0));
        close_channel(channel);
        CHECK_EQ(brood_poll(channel.near, POLLIN), -EBADF);
    }
}

TASK_TEST(poll_for_an_event_that_a_file_never_has_waits, .workers = 1) {
    const int fd = open(pattern_file("file", 1), O_RDONLY);
    CHECK_EQ(brood_poll(fd, POLLIN), POLLIN);
    CHECK_EQ(BRIEFLY(brood_poll(fd, POLLPRI)), -ETIMEDOUT);
    CHECK_LE(current_stats().submissions, 2);
    close(fd);
}

TASK_TEST(poll_many_names_the_ready_and_the_closed) {
    enum { COUNT = 20 };
    struct channel channels[COUNT];
    struct pollfd set[COUNT + 1] = {[COUNT] = {.fd = -1, .revents = POLLIN}};
    for (int index = 0; index < COUNT; index++) {
        channels[index] = open_channel(index % CHANNEL_KINDS);
        set[index] = (struct pollfd){.fd = channels[index].near, .events = POLLIN};
    }
    CHECK_EQ(BRIEFLY(brood_poll_many(set, COUNT + 1)), -ETIMEDOUT);
    CHECK_EQ(BRIEFLY(brood_poll_many(NULL, 0)), -ETIMEDOUT);
    for (int index = 0; index < COUNT; index += 3) {
        const bool closes = index % 2;
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, closes ? close_soon : write_soon,
                 AS_ARG(closes ? channels[index].near : channels[index].far));
        CHECK_EQ(brood_poll_many(set, COUNT + 1), 1);
        CHECK_EQ(set[index].revents, closes ? POLLNVAL : POLLIN);
        CHECK_OK(brood_group_join(&group, 0));
        set[index].fd = -1;
        if (closes) channels[index].near = -1;
    }
    for (int index = 0; index < COUNT; index++) {
        if (channels[index].near >= 0) close(channels[index].near);
        close(channels[index].far);
    }
}

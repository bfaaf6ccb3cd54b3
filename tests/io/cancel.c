// Completion wins, and no call returns while the kernel can still touch its arguments.
#include "fixtures.h"

#include <stdlib.h>

TASK_TEST(cancelled_calls_have_no_effect, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    const char *const path = pattern_file("file", 10);
    const int file = open(path, O_RDWR);
    char bytes[4];
    CHECK_EQ(write(channel.far, "x", 1), 1);
    brood_scope scope;
    brood_scope_enter(&scope, 0);
    CHECK_EQ(brood_recv(channel.near, bytes, 4, MSG_DONTWAIT), -ECANCELED);
    CHECK_EQ(brood_write(channel.far, "y", 1), -ECANCELED);
    CHECK_EQ(brood_write_all(channel.far, "", 0, NULL), -ECANCELED);
    CHECK_EQ(brood_poll(channel.near, POLLIN), -ECANCELED);
    CHECK_EQ(brood_shutdown(channel.far, SHUT_WR), -ECANCELED);
    CHECK_EQ(brood_read(file, bytes, 4), -ECANCELED);
    CHECK_EQ(brood_open(test_path("new"), O_WRONLY | O_CREAT, 0600), -ECANCELED);
    CHECK_EQ(brood_unlink(path), -ECANCELED);
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
    CHECK_OK(brood_close(file));
    CHECK_OK(brood_scope_exit(&scope, 0));
    CHECK(access(path, F_OK) == 0 && access(test_path("new"), F_OK) < 0);
    CHECK_EQ(brood_read(channel.near, bytes, 4), 1);
    CHECK_EQ(brood_recv(channel.near, bytes, 4, MSG_DONTWAIT), -EAGAIN);
    close_channel(channel);
}

struct race {
    int (*make)(struct race *race); // returns a descriptor
    int listener;
    const char *path;
    int fd;
};

static int run_racer(void *arg) {
    struct race *const race = arg;
    race->fd = race->make(race);
    return race->fd < 0 ? race->fd : 0;
}

// Cancels `make` at a different moment each round. Returns what it returned.
static int race_cancel(struct race *race, int round) {
    brood_group group;
    OPEN(&group);
    SPAWN_ON(round / 4, &group, run_racer, race);
    for (int turn = 0; turn < round % 4; turn++) CHECK_OK(brood_yield());
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    return race->fd;
}

static int make_by_open(struct race *race) {
    return brood_open(race->path, O_RDONLY | O_CREAT, 0600);
}

// The harness fails a case that leaks a descriptor. On its three runs this one makes 10,000 races.
TASK_TEST(cancel_racing_an_open_leaks_no_descriptor) {
    struct race race = {.make = make_by_open, .path = test_path("file")};
    for (int round = 0; round < TEST_ROUNDS(3334); round++) {
        const int fd = race_cancel(&race, round);
        if (fd != -ECANCELED) CHECK_OK(brood_close(fd));
    }
}

static int make_by_accept(struct race *race) {
    return brood_accept(race->listener, NULL, NULL);
}

TASK_TEST(cancel_racing_an_accept_loses_no_connection) {
    struct sockaddr address = {.sa_family = AF_UNIX};
    socklen_t length = sizeof address;
    struct race race = {.make = make_by_accept, .listener = socket(AF_UNIX, SOCK_STREAM, 0)};
    REQUIRE_OK(bind(race.listener, &address, sizeof address.sa_family)); // the kernel picks a name
    REQUIRE_OK(listen(race.listener, 1) | getsockname(race.listener, &address, &length));
    for (int round = 0; round < TEST_ROUNDS(3334); round++) {
        const int client = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE_OK(connect(client, &address, length));
        int fd = race_cancel(&race, round);
        if (fd == -ECANCELED) fd = accept4(race.listener, NULL, NULL, 0);
        close_channel((struct channel){fd, client});
    }
    close(race.listener);
}

struct server {
    brood_group *group;
    int listener;
};

static int handle_cancelled(void *fd) {
    CHECK_EQ(task_read_byte(fd), -ECANCELED);
    return brood_close(AS_INT(fd));
}

static int accept_and_spawn(void *arg) {
    const struct server *const server = arg;
    const int fd = brood_accept(server->listener, NULL, NULL);
    return fd < 0 ? fd : brood_spawn(server->group, handle_cancelled, AS_ARG(fd));
}

TASK_TEST(handler_of_a_connection_accepted_at_the_cancel_runs_and_closes_it) {
    struct sockaddr_in address;
    brood_group group;
    struct server server = {&group, listen_on_loopback(&address)};
    OPEN(&group, .same_worker = true);
    SPAWN(&group, accept_and_spawn, &server);
    settle();
    const int client = connect_plainly(&address);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    // The connection was either handled, or is still waiting.
    if (poll(&(struct pollfd){server.listener, POLLIN, 0}, 1, 0) == 0) {
        CHECK_EQ(task_read_byte(AS_ARG(client)), 0);
    }
    close_channel((struct channel){server.listener, client});
}

static int trickle(void *arg) {
    const struct flow *const flow = arg;
    for (size_t position = 0; position < flow->size; position++) {
        char byte = 0;
        write_pattern(&byte, 1, position);
        CHECK_EQ(brood_write(flow->fd, &byte, 1), 1);
        CHECK_OK(brood_sleep(BROOD_US(position % 40)));
    }
    return 0;
}

// Every other read has no deadline, and the same frame as the one before, so a late cancel would
// end it.
TASK_TEST(reads_racing_their_deadlines_lose_no_byte_and_spare_the_next_read) {
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        struct flow flow = {channel.far, 100};
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, trickle, &flow);
        for (size_t position = 0, round = 0; position < flow.size; round++) {
            char bytes[8];
            const brood_time timeout = round % 2 ? BROOD_FOREVER : BROOD_US(round % 60);
            const int result = WITHIN(timeout, brood_read(channel.near, bytes, sizeof bytes));
            if (result == -ETIMEDOUT && timeout != BROOD_FOREVER) continue;
            REQUIRE(result > 0 && is_pattern(bytes, result, position));
            position += result;
        }
        CHECK_OK(brood_group_join(&group, 0));
        close_channel(channel);
    }
}

TASK_TEST(buffer_of_a_cancelled_read_is_left_alone) {
    for (int kind = 0; kind < 2 * CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind / 2);
        char bytes[64];
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_FOREVER);
        // Moving the deadline of an inner scope's parent gives a cancel request and no link.
        if (kind % 2) brood_scope_set_deadline(&scope, brood_after(BROOD_MS(1)));
        const int result =
            WITHIN(kind % 2 ? BROOD_FOREVER : BROOD_MS(1), brood_read(channel.near, bytes, 64));
        write_pattern(bytes, sizeof bytes, 0);
        CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
        CHECK_EQ(write(channel.far, "later", 5), 5);
        CHECK_OK(brood_sleep(BROOD_MS(1)));
        CHECK(is_pattern(bytes, sizeof bytes, 0));
        CHECK_EQ(brood_read(channel.near, bytes, 64), 5);
        close_channel(channel);
    }
}

TASK_TEST(cancelled_disk_read_is_finished_or_has_not_begun, .workers = 1) {
    enum { SIZE = 1 << 20 };
    const int fd = brood_open(pattern_file("file", SIZE), O_RDONLY | O_DIRECT, 0);
    if (fd == -EINVAL) SKIP("this file system has no O_DIRECT");
    char *const bytes = aligned_alloc(4096, SIZE);
    for (int round = 0; round < 20; round++) {
        write_pattern(bytes, SIZE, 1);
        const int result = WITHIN(BROOD_US(10 * round), brood_pread(fd, bytes, SIZE, 0));
        CHECK_OK(brood_sleep(BROOD_US(200)));
        CHECK(result == -ETIMEDOUT ? is_pattern(bytes, SIZE, 1)
                                   : result > 0 && is_pattern(bytes, result, 0));
    }
    free(bytes);
    CHECK_OK(brood_close(fd));
}

struct reprieve {
    brood_scope *scope;
    int fd;
    bool in_time;
};

static int postpone_then_write(void *arg) {
    struct reprieve *const reprieve = arg;
    brood_scope_set_deadline(reprieve->scope, BROOD_FOREVER);
    reprieve->in_time = brood_check() == 0;
    sleep_shielded(BROOD_MS(30));
    return write(reprieve->fd, "x", 1) == 1 ? 0 : -errno;
}

TASK_TEST(linked_timeout_of_a_moved_deadline_does_not_end_the_read, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_scope scope;
    brood_group group;
    struct reprieve reprieve = {&scope, channel.far, false};
    brood_scope_enter(&scope, BROOD_MS(20));
    OPEN(&group);
    SPAWN(&group, task_read_byte, AS_ARG(channel.near));
    settle();
    SPAWN(&group, postpone_then_write, &reprieve);
    const int result = brood_scope_exit(&scope, brood_group_join(&group, 0));
    CHECK_EQ(result, reprieve.in_time ? 0 : -ETIMEDOUT);
    close_channel(channel);
}

TASK_TEST(only_near_deadlines_are_linked, .workers = 1, .config.link_horizon = BROOD_SEC(100)) {
    if (!on_ring()) SKIP("epoll has no linked timeouts");
    const struct channel channel = open_channel(UNIX_SOCKET);
    CHECK_EQ(write(channel.far, "ab", 2), 2);
    CHECK_EQ(WITHIN(BROOD_SEC(200), task_read_byte(AS_ARG(channel.near))), 1);
    CHECK_EQ(current_stats().linked_timeouts, 0);
    CHECK_EQ(WITHIN(BROOD_SEC(50), task_read_byte(AS_ARG(channel.near))), 1);
    CHECK_EQ(current_stats().linked_timeouts, 1);

    brood_group group;
    OPEN(&group);
    SPAWN(&group, task_read_byte, AS_ARG(channel.near));
    while (current_stats().submissions < 3) CHECK_OK(brood_yield());
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(current_stats().cancel_requests, 1);
    close_channel(channel);
}

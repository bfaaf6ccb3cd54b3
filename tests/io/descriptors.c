// A call holds its descriptor, and what Brood remembers of a number never gives a wrong result.
#include "fixtures.h"

#include <stdlib.h>

static bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

static int expect_closed_while_writing(void *fd) {
    CHECK_EQ(task_write_flow(&(struct flow){AS_INT(fd), 1 << 20}), -EBADF);
    return 0;
}

TASK_TEST(close_ends_calls_on_every_worker) {
    for (int kind = 0; kind < 2 * CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind / 2);
        const bool writes = kind % 2;
        const int fd = writes ? channel.far : channel.near;
        if (kind / 2 == TCP_SOCKET)
            setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
        brood_group group;
        OPEN(&group);
        for (int index = 0; index < 4; index++) {
            SPAWN_ON(index, &group, writes ? expect_closed_while_writing : task_expect_closed,
                     AS_ARG(fd));
        }
        sleep_shielded(BROOD_MS(2));
        CHECK_OK(brood_close(fd));

        CHECK_OK(brood_group_join(&group, 0));
        CHECK(!is_open(fd));
        close(writes ? channel.near : channel.far);
    }
}

TASK_TEST(number_is_not_reused_until_the_last_call_returns, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_group group;
    OPEN(&group);
    SPAWN(&group, task_expect_closed, AS_ARG(channel.near));
    settle();
    CHECK_OK(brood_close(channel.near));
    CHECK_EQ(brood_close(channel.near), -EBADF);
    CHECK(is_open(channel.near));
    CHECK_EQ(brood_write(channel.near, "x", 1), -EBADF);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(task_read_byte(AS_ARG(channel.far)), 0);

    const struct channel next = open_channel(PIPE);
    CHECK_EQ(next.near, channel.near);
    CHECK_EQ(brood_write(next.far, "x", 1), 1);
    CHECK_EQ(task_read_byte(AS_ARG(next.near)), 1);
    close_channel(next);
    close(channel.far);
}

// The call may begin before, during or after the close, and must end all the same.
TASK_TEST(close_racing_the_start_of_a_call_ends_it, .min_workers = 2) {
    for (int round = 0; round < TEST_ROUNDS(1000); round++) {
        const struct channel channel = open_channel(UNIX_SOCKET);
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, task_expect_closed, AS_ARG(channel.near));
        hog_for(round % 100 * 100);
        CHECK_OK(brood_close(channel.near));
        CHECK_OK(brood_group_join(&group, 0));
        CHECK(!is_open(channel.near));
        close(channel.far);
    }
}

// Gives the number to another socket as soon as it is free.
static int close_and_reuse(void *arg) {
    struct channel *const channel = arg;
    CHECK_OK(brood_close(channel->near));
    *channel = open_channel(UNIX_SOCKET);
    return 0;
}

// None of these calls waits, but one of them lets the closer run because the turn is over.
TASK_TEST(call_that_gives_up_its_turn_never_reaches_a_reused_number, .workers = 1) {
    const int fd = open("/dev/null", O_WRONLY);
    struct channel reused = {fd, -1};
    brood_group group;
    OPEN(&group);
    SPAWN(&group, close_and_reuse, &reused);
    int result = 0;
    while (reused.far < 0) result = brood_write_all(fd, "x", 1, NULL);
    CHECK_EQ(result, -EBADF);
    CHECK_OK(brood_group_join(&group, 0));
    close_channel(reused);
}

PLAIN_TEST(plain_thread_closes_under_two_runtimes) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_runtime *runtimes[2];
    for (int index = 0; index < 2; index++) {
        REQUIRE_OK(brood_runtime_create(&runtimes[index], &(brood_config){.workers = 1}));
        REQUIRE_OK(
            brood_runtime_submit(runtimes[index], task_expect_closed, AS_ARG(channel.near), NULL));
        for (brood_stats stats = {0}; stats.submissions == 0; usleep(100)) {
            brood_runtime_stats(runtimes[index], 0, &stats);
        }
    }
    CHECK_OK(brood_close(channel.near));
    for (int index = 0; index < 2; index++) {
        CHECK_OK(brood_runtime_shutdown(runtimes[index], BROOD_FOREVER));
        brood_runtime_destroy(runtimes[index]);
    }
    close(channel.far);
}

static int echo_bytes(void *arg) {
    const struct flow *const flow = arg;
    for (size_t count = 0; count < flow->size; count++) {
        settle();
        CHECK_EQ(brood_write(flow->fd, "x", 1), 1);
        sleep_shielded(BROOD_US(100));
    }
    return 0;
}

// Uses a channel for long enough that every hint about it is formed.
static void exercise(struct channel channel) {
    struct flow flow = {channel.far, 8};
    brood_group group;
    OPEN(&group);
    SPAWN(&group, echo_bytes, &flow);
    for (size_t received = 0; received < flow.size;) {
        char bytes[512];
        const int result = brood_read(channel.near, bytes, sizeof bytes);
        REQUIRE(result > 0);
        received += result;
    }
    CHECK_OK(brood_group_join(&group, 0));
}

static void exercise_file(struct channel numbers, const char *path) {
    char bytes[1024];
    const int file = open(path, O_RDWR);
    REQUIRE(dup2(file, numbers.near) >= 0 && dup2(file, numbers.far) >= 0);
    evict(file, 0, 0);
    CHECK_EQ(brood_read(numbers.near, bytes, sizeof bytes), sizeof bytes);
    CHECK(is_pattern(bytes, sizeof bytes, 0));
    write_pattern(bytes, sizeof bytes, sizeof bytes);
    CHECK_EQ(brood_write(numbers.far, bytes, sizeof bytes), sizeof bytes);
    close(file);
}

TASK_TEST(number_may_become_any_other_kind_behind_our_back, .workers = 1) {
    enum { KINDS = CHANNEL_KINDS + 1 };
    const char *const path = pattern_file("file", 8192);
    for (int pair = 0; pair < KINDS * KINDS; pair++) {
        int ends[2];
        REQUIRE_OK(brood_pipe(ends));
        const struct channel numbers = {ends[0], ends[1]};
        const int kinds[] = {pair / KINDS, pair % KINDS};
        for (int step = 0; step < 2; step++) {
            if (kinds[step] == CHANNEL_KINDS) {
                exercise_file(numbers, path);
                continue;
            }
            const struct channel channel = open_channel(kinds[step]);
            REQUIRE(dup2(channel.near, numbers.near) >= 0 && dup2(channel.far, numbers.far) >= 0);
            close_channel(channel);
            exercise(numbers);
        }
        close_channel(numbers);
    }
}

TASK_TEST(datagrams_stay_apart_on_a_number_that_was_a_file, .workers = 1) {
    const int fd = brood_open(pattern_file("file", 10), O_RDONLY, 0);
    int ends[2];
    REQUIRE_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    REQUIRE(dup2(ends[0], fd) == fd);
    CHECK_EQ(write(ends[1], "one", 3) + write(ends[1], "three", 5), 8);
    char bytes[16];
    CHECK_EQ(brood_read(fd, bytes, sizeof bytes), 3);
    CHECK_EQ(brood_read(fd, bytes, sizeof bytes), 5);
    close(fd);
    close_channel((struct channel){ends[0], ends[1]});
}

TASK_TEST(high_numbers_work_like_low_ones, .workers = 1) {
    if (!allow_descriptors(4000)) SKIP("RLIMIT_NOFILE is too low");
    const struct channel channel = open_channel(UNIX_SOCKET);
    const struct channel high = {dup2(channel.near, 3999), dup2(channel.far, 1024)};
    exercise(high);
    CHECK_OK(brood_close(high.near) | brood_close(high.far));
    close_channel(channel);
}

// The table has no entry for this number until the call or the close makes one.
TASK_TEST(close_racing_the_first_call_on_a_high_number_ends_it, .workers = 2, .isolated = true) {
    if (!allow_descriptors(9000)) SKIP("RLIMIT_NOFILE is too low");
    for (int number = 1024; number < 9000; number *= 2) {
        const struct channel channel = open_channel(UNIX_SOCKET);
        REQUIRE(dup2(channel.near, number) == number);
        brood_group group;
        OPEN(&group);
        SPAWN_ON(1, &group, task_expect_closed, AS_ARG(number));
        CHECK_OK(brood_close(number));
        CHECK_OK(brood_group_join(&group, 0));
        CHECK(!is_open(number));
        close_channel(channel);
    }
}

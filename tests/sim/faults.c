// Faults on simulated pipes and sockets.
#include "simulated.h"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static const char message[] = "a message of some length";
enum { SIZE = sizeof message, WAYS = 5 };

static int send_one_way(int way, int fd, size_t done) {
    const struct iovec parts[] = {{NULL, 0}, {(char *)message + done, SIZE - done}};
    if (way == 0) return brood_write(fd, message + done, SIZE - done);
    if (way == 1) return brood_writev(fd, parts, 2);
    if (way == 2) return brood_send(fd, message + done, SIZE - done, 0);
    if (way == 3)
        return brood_sendmsg(
            fd, &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = 2}, 0);
    const int file = brood_open(test_write_file("message", message, SIZE), O_RDONLY, 0);
    const int result = brood_sendfile(fd, file, (off_t)done, SIZE - done);
    CHECK_OK(brood_close(file));
    return result;
}

static int receive_one_way(int way, int fd, char *buffer, size_t room) {
    struct iovec parts[] = {{NULL, 0}, {buffer, room}};
    if (way == 0) return brood_read(fd, buffer, room);
    if (way == 1) return brood_readv(fd, parts, 2);
    if (way == 2) return brood_recv(fd, buffer, room, 0);
    if (way == 3) return brood_recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    brood_receiver *receiver = NULL;
    const void *data = NULL;
    REQUIRE_OK(brood_receiver_open(&receiver, fd));
    const int result = brood_receiver_next(receiver, &data);
    if (result > 0) memcpy(buffer, data, (size_t)result);
    brood_receiver_close(receiver);
    return result;
}

SEEDS_TEST(every_kind_of_transfer_can_be_short_and_loses_nothing, 10) {
    int ends[2];
    connect_pair(ends);
    SET_FAULTS(.short_transfer = 1);
    for (int way = 0; way < WAYS; way++) {
        char received[4096];
        for (int done = 0, moved = 0; done < SIZE; done += moved) {
            REQUIRE((moved = send_one_way(way, ends[0], (size_t)done)) > 0);
            CHECK(moved == 1 || done + moved < SIZE);
        }
        for (int done = 0, moved = 0; done < SIZE; done += moved) {
            REQUIRE((moved = receive_one_way(way, ends[1], received + done, 2048)) > 0);
            CHECK(moved == 1 || done + moved < SIZE);
        }
        CHECK_STR(received, message);
    }
    close_pair(ends);
}

SEEDS_TEST(small_writes_to_a_pipe_and_datagrams_stay_whole, 10) {
    static char buffer[8192];
    int ends[2];
    SET_FAULTS(.short_transfer = 1);
    REQUIRE_OK(brood_pipe(ends));
    CHECK_EQ(brood_write(ends[1], buffer, 4096), 4096);
    CHECK_LE(brood_read(ends[0], buffer, sizeof buffer), 4095);
    CHECK_LE(brood_write(ends[1], buffer, 4097), 4096);
    close_pair(ends);
    REQUIRE_OK(brood_socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    CHECK_EQ(brood_send(ends[0], message, SIZE, 0), SIZE);
    CHECK_EQ(brood_recv(ends[1], buffer, sizeof buffer, 0), SIZE);
    close_pair(ends);
}

static int write_byte(void *fd) {
    return brood_write(AS_INT(fd), "x", 1);
}

SEEDS_TEST(a_delay_is_bounded_and_a_cancel_ends_it_with_no_effect, 20) {
    int ends[2];
    connect_pair(ends);
    SET_FAULTS(.delay = 1, .max_delay = BROOD_SEC(100));
    CHECK_EQ(brood_wait_for(1, write_byte, AS_ARG(ends[0])), -ETIMEDOUT);
    const brood_time began = brood_now();
    CHECK_EQ(brood_recv(ends[1], &(char){0}, 1, MSG_DONTWAIT), -EAGAIN);
    CHECK_EQ(brood_now(), began);
    CHECK_EQ(write_byte(AS_ARG(ends[0])), 1);
    CHECK_GE(brood_now() - began, 1);
    CHECK_LE(brood_now() - began, BROOD_SEC(100));
    close_pair(ends);
}

static int expect_reset(void *fd) {
    CHECK_EQ(brood_read(AS_INT(fd), &(char){0}, 1), -ECONNRESET);
    return 0;
}

SEEDS_TEST(a_reset_reaches_both_ends_once, 20) {
    int ends[2];
    connect_pair(ends);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, expect_reset, AS_ARG(ends[1]));
    CHECK_OK(brood_sleep(1));
    SET_FAULTS(.reset = 1);
    CHECK_EQ(write_byte(AS_ARG(ends[0])), -ECONNRESET);
    CHECK_OK(brood_simulation_set_faults(NULL));
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(write_byte(AS_ARG(ends[0])), -EPIPE);
    CHECK_EQ(brood_read(ends[1], &(char){0}, 1), 0);
    close_pair(ends);
}

static bool is_one_of(int result, int first, int second, int third) {
    return result == -first || result == -second || result == -third;
}

SEEDS_TEST(an_error_suits_its_call_and_has_no_effect, 20) {
    const int listener = brood_listen(":0", NULL);
    int ends[2] = {dial_listener(listener)};
    SET_FAULTS(.error = 1);
    CHECK(is_one_of(dial_listener(listener), ECONNREFUSED, EHOSTUNREACH, ETIMEDOUT));
    CHECK(is_one_of(brood_accept(listener, NULL, NULL), ECONNABORTED, ENFILE, ENOBUFS));
    CHECK(is_one_of(write_byte(AS_ARG(ends[0])), EIO, ENOBUFS, ENOMEM));
    CHECK_OK(brood_simulation_set_faults(NULL));
    ends[1] = brood_accept(listener, NULL, NULL);
    CHECK_EQ(brood_recv(ends[1], &(char){0}, 1, MSG_DONTWAIT), -EAGAIN);
    CHECK_OK(brood_close(listener));
    close_pair(ends);
}

// Returns how many of a thousand writes fail.
static int count_failures(void *unused) {
    (void)unused;
    int ends[2];
    int failures = 0;
    REQUIRE_OK(brood_pipe(ends));
    for (int i = 0; i < 1000; i++) failures += write_byte(AS_ARG(ends[1])) < 0;
    close_pair(ends);
    return failures;
}

PLAIN_TEST(the_environment_gives_an_unchanged_program_faults, .isolated = true) {
    CHECK_EQ(run_seed(1, count_failures, NULL), 0);
    setenv("BROOD_FAULTS", "short=1, Error=0.25,", 1);
    CHECK_LE(abs(run_seed(1, count_failures, NULL) - 250), 50);
    CHECK_EQ(brood_run(test_config(), count_failures, NULL), 0);
}

PLAIN_TEST(faults_that_make_no_sense_are_refused, .isolated = true) {
    static const char *const bad[] = {"short",   "short=",    "slow=1",
                                      "delay=2", "reset=nan", "error=1x"};
    for (size_t i = 0; i < TEST_LENGTH(bad); i++) {
        setenv("BROOD_FAULTS", bad[i], 1);
        CHECK_EQ(run_seed(1, task_return, NULL), -EINVAL);
        CHECK_CONTAINS(brood_error_message(-EINVAL), bad[i]);
    }
    CHECK_EQ(brood_simulation_set_faults(&(brood_faults){.reset = -0.1}), -EINVAL);
    CHECK_EQ(brood_simulation_set_faults(&(brood_faults){.max_delay = -1}), -EINVAL);
    CHECK_OK(brood_simulation_set_faults(&(brood_faults){.reset = 1}));
}

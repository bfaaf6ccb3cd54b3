// Sends by tasks that have all just received, which a ring makes with one system call.
#include "fixtures.h"

#include <sys/uio.h>

enum { CROWD = 8 };

struct member {
    struct channel channel;
    int (*reply)(int fd);
    int result;
};

static int receive_and_reply(void *arg) {
    struct member *const member = arg;
    CHECK_EQ(task_read_byte(AS_ARG(member->channel.near)), 1);
    member->result = member->reply(member->channel.near);
    return 0;
}

// Starts the members in `group`, and once all are waiting gives each a byte in the same turn.
static void ask_all(brood_group *group, struct member *crowd, int (*reply)(int fd)) {
    brood_group_open(group, &(brood_group_options){.same_worker = true});
    for (int i = 0; i < CROWD; i++) {
        crowd[i] = (struct member){open_channel(UNIX_SOCKET), reply, 0};
        REQUIRE_OK(brood_spawn(group, receive_and_reply, &crowd[i]));
    }
    CHECK_OK(brood_sleep(BROOD_MS(2)));
    for (int i = 0; i < CROWD; i++) CHECK_EQ(write(crowd[i].channel.far, "?", 1), 1);
}

// Checks what each member returned, and that its peer got `bytes` unless that is NULL.
static void check_replies(int (*reply)(int fd), int result, const char *bytes) {
    struct member crowd[CROWD];
    brood_group group;
    ask_all(&group, crowd, reply);
    CHECK_OK(brood_group_join(&group, 0));
    for (int i = 0; i < CROWD; i++) {
        CHECK_EQ(crowd[i].result, result);
        char got[16] = "";
        recv(crowd[i].channel.far, got, sizeof got - 1, MSG_DONTWAIT);
        if (bytes) CHECK_STR(got, bytes);
        close_channel(crowd[i].channel);
    }
}

static int send_word(int fd) {
    return brood_send(fd, "yes", 3, 0);
}

static int send_parts(int fd) {
    char word[] = "yes";
    return brood_writev(fd, (struct iovec[]){{word, 2}, {word + 2, 1}}, 2);
}

static int send_three_words(int fd) {
    return send_word(fd) + send_word(fd) + send_word(fd);
}

static int send_after_shutdown(int fd) {
    shutdown(fd, SHUT_WR);
    return send_word(fd);
}

static int send_without_room(int fd) {
    fill_up(fd);
    return BRIEFLY(send_word(fd));
}

TASK_TEST(every_reply_arrives) {
    check_replies(send_word, 3, "yes");
    check_replies(send_parts, 3, "yes");
}

TASK_TEST(failed_reply_gives_its_error_and_no_signal) {
    check_replies(send_after_shutdown, -EPIPE, "");
}

TASK_TEST(reply_without_room_waits_until_its_deadline) {
    check_replies(send_without_room, -ETIMEDOUT, NULL);
}

TASK_TEST(only_the_first_send_after_a_receive_goes_through_the_ring, .workers = 1) {
    uint64_t submitted = 0;
    // A slow machine may end a turn between a receive and its reply.
    for (int round = 0; round < 100 && submitted <= CROWD; round++) {
        const uint64_t before = current_stats().submissions;
        check_replies(send_three_words, 9, "yesyesyes");
        submitted = current_stats().submissions - before;
    }
    if (!on_ring()) return;
    CHECK_GE(submitted, CROWD + 1);
    CHECK_LE(submitted, 2 * CROWD);
}

static brood_group *crowd_group;
static int replies_until_cancel;

static int send_or_cancel_the_crowd(int fd) {
    if (--replies_until_cancel == 0) brood_group_cancel(crowd_group);
    return send_word(fd);
}

TASK_TEST(cancelled_reply_is_sent_only_if_it_says_so) {
    struct member crowd[CROWD];
    brood_group group;
    crowd_group = &group;
    replies_until_cancel = CROWD;
    ask_all(&group, crowd, send_or_cancel_the_crowd);
    CHECK_LE(brood_group_join(&group, 0), 0);
    for (int i = 0; i < CROWD; i++) {
        char got[4];
        const ssize_t size = recv(crowd[i].channel.far, got, sizeof got, MSG_DONTWAIT);
        CHECK_EQ(crowd[i].result, size < 0 ? -ECANCELED : size);
        close_channel(crowd[i].channel);
    }
    crowd_group = NULL;
}

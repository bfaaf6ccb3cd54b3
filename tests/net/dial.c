// Dialling, against the resolver of resolver.h.
#include "resolver.h"
#include "sockets.h"

#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A listener whose backlog is full, so that a connection to it neither succeeds nor fails.
struct silent {
    struct listener listener;
    int filler;
};

static struct silent open_silent(void) {
    struct silent silent = {listen_on(":0", NULL), -1};
    REQUIRE_OK(listen(silent.listener.fd, 0));
    silent.filler = dial(silent.listener.endpoint);
    REQUIRE(poll(&(struct pollfd){silent.listener.fd, POLLIN, 0}, 1, -1) == 1);
    return silent;
}

static void close_silent(const struct silent *silent) {
    CHECK_OK(brood_close(silent->filler) | brood_close(silent->listener.fd));
}

// A socket that is bound but not listening, so that a connection to it is refused.
static struct listener open_refusing(void) {
    struct listener refusing = {.fd = brood_socket(AF_INET, SOCK_STREAM, 0)};
    REQUIRE_OK(brood_address_parse(&refusing.address, ":0"));
    REQUIRE_OK(bind(refusing.fd, &refusing.address.any, refusing.address.length));
    REQUIRE_OK(brood_address_local(&refusing.address, refusing.fd));
    brood_address_format(&refusing.address, refusing.endpoint);
    return refusing;
}

// Closes both.
static void check_reached(int fd, const struct listener *listener) {
    brood_address peer;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_peer(&peer, fd));
    CHECK_STR(brood_address_format(&peer, text), listener->endpoint);
    CHECK_OK(brood_close(fd) | brood_close(listener->fd));
}

static const brood_dial_options in_turn = {.stagger = BROOD_FOREVER};

TASK_TEST(a_name_is_dialled_at_the_address_that_answers) {
    const struct listener listener = listen_on("c.test:0", NULL);
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "c6.test:%d", brood_address_port(&listener.address));
    check_reached(brood_dial(endpoint, &in_turn), &listener);
}

TASK_TEST(a_refusal_starts_the_next_attempt_at_once) {
    const struct listener refusing = open_refusing();
    const struct listener live = listen_on(":0", NULL);
    const brood_address addresses[] = {refusing.address, live.address};
    check_reached(brood_dial_addresses(addresses, 2, &in_turn), &live);
    CHECK_OK(brood_close(refusing.fd));
}

TASK_TEST(a_silent_address_is_overtaken_after_the_stagger) {
    const struct silent silent = open_silent();
    const struct listener live = listen_on(":0", NULL);
    const brood_address addresses[] = {silent.listener.address, live.address};
    const brood_time began = brood_now();
    const brood_dial_options options = {.stagger = BROOD_MS(20)};
    check_reached(brood_dial_addresses(addresses, 2, &options), &live);
    CHECK_GE(brood_now() - began, BROOD_MS(20));
    close_silent(&silent);
}

TASK_TEST(families_take_turns) {
    if (!has_ipv6_loopback()) SKIP("there is no ::1");
    const struct listener refusing = open_refusing();
    const struct listener ipv4 = listen_on(":0", NULL);
    const struct listener ipv6 = listen_on("[::1]:0", NULL);
    const brood_address addresses[] = {refusing.address, ipv4.address, ipv6.address};
    check_reached(brood_dial_addresses(addresses, 3, &in_turn), &ipv6);
    check_reached(brood_dial_addresses(addresses + 1, 2, &(brood_dial_options){.family = AF_INET}),
                  &ipv4);
    CHECK_OK(brood_close(refusing.fd));
}

// The harness fails a case that leaks a descriptor.
TASK_TEST(connections_that_lose_the_race_are_closed) {
    const struct listener live = listen_on(":0", NULL);
    const brood_address addresses[] = {live.address, live.address, live.address, live.address};
    for (int round = 0; round < 25; round++)
        CHECK_OK(
            brood_close(brood_dial_addresses(addresses, 4, &(brood_dial_options){.stagger = 1})));
    CHECK_OK(brood_close(live.fd));
}

TASK_TEST(a_deadline_ends_every_attempt) {
    const struct silent silent = open_silent();
    const brood_address addresses[] = {silent.listener.address, silent.listener.address};
    for (size_t count = 1; count <= 2; count++) {
        brood_scope deadline;
        brood_scope_enter(&deadline, BROOD_MS(10));
        const int fd = brood_dial_addresses(addresses, count, &(brood_dial_options){.stagger = 1});
        CHECK_EQ(brood_scope_exit(&deadline, fd), -ETIMEDOUT);
    }
    close_silent(&silent);
}

TASK_TEST(a_failure_lists_every_attempt) {
    const struct listener first = open_refusing();
    const struct listener second = open_refusing();
    const brood_address addresses[] = {first.address, second.address};
    CHECK_EQ(brood_dial_addresses(addresses, 2, &in_turn), -ECONNREFUSED);
    REQUIRE(count_errors(-ECONNREFUSED) == 2);
    CHECK_CONTAINS(brood_errors()->message, first.endpoint);
    CHECK_CONTAINS(brood_errors()->next->message, second.endpoint);

    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "a.test:%d", brood_address_port(&first.address));
    CHECK_EQ(brood_dial(endpoint, NULL), -ECONNREFUSED);
    CHECK_CONTAINS(brood_error_message(-ECONNREFUSED), endpoint);
    CHECK_CONTAINS(brood_error_message(-ECONNREFUSED), "Connection refused");
    CHECK_EQ(brood_dial("nowhere.invalid:1", NULL), -ENOENT);
    CHECK_EQ(brood_dial_addresses(addresses, 0, NULL), -EINVAL);
    CHECK_EQ(brood_dial_addresses(addresses, BROOD_DIAL_MAX + 1, NULL), -EINVAL);
    CHECK_OK(brood_close(first.fd) | brood_close(second.fd));
}

static bool has_one_local_port;

// Moves the process to a network of its own, where every dial is made from port 40000.
static void leave_one_local_port(void) {
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return;
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    const bool is_up =
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    close(fd);
    FILE *range = is_up ? fopen("/proc/sys/net/ipv4/ip_local_port_range", "we") : NULL;
    if (range == NULL) return;
    fputs("40000 40000", range);
    has_one_local_port = fclose(range) == 0;
}

TASK_TEST(a_dial_never_connects_to_itself, .workers = 1, .isolated = true,
          .prepare = leave_one_local_port) {
    if (!has_one_local_port) SKIP("there are no network namespaces");
    CHECK_EQ(brood_dial("127.0.0.1:40000", NULL), -ECONNREFUSED);
    CHECK_OK(brood_close(listen_on("127.0.0.1:40000", NULL).fd));
}

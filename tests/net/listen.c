// Listening on each kind of endpoint, and inheriting listeners.
#include "sockets.h"

#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void check_connects(const char *endpoint, int type) {
    const struct listener listener = listen_on(endpoint, &(brood_listen_options){.type = type});
    const int client = brood_dial(listener.endpoint, &(brood_dial_options){.type = type});
    const int server = type == SOCK_DGRAM ? listener.fd : brood_accept(listener.fd, NULL, NULL);
    check_carries(client, server);

    brood_address peer;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_peer(&peer, client));
    CHECK_STR(brood_address_format(&peer, text), listener.endpoint);
    CHECK_EQ(fcntl(listener.fd, F_GETFD), FD_CLOEXEC);
    CHECK_EQ(fcntl(client, F_GETFD), FD_CLOEXEC);
    if (server != listener.fd) CHECK_OK(brood_close(server));
    CHECK_OK(brood_close(client));
    CHECK_OK(brood_close(listener.fd));
}

static const char *unix_endpoint(const char *prefix, const char *name) {
    static char endpoint[256];
    snprintf(endpoint, sizeof endpoint, "unix:%s%s", prefix, test_path(name));
    return endpoint;
}

TASK_TEST(tcp_and_udp_work_over_ipv4) {
    check_connects("127.0.0.1:0", SOCK_STREAM);
    check_connects("127.0.0.1:0", SOCK_DGRAM);
}

TASK_TEST(tcp_and_udp_work_over_ipv6) {
    if (!has_ipv6_loopback()) SKIP("there is no ::1");
    check_connects("[::1]:0", SOCK_STREAM);
    check_connects("[::1]:0", SOCK_DGRAM);
}

TASK_TEST(unix_sockets_work_with_paths_and_abstract_names) {
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    for (size_t i = 0; i < TEST_LENGTH(types); i++) {
        // From the second type on, this replaces the file that the one before left.
        check_connects(unix_endpoint("", "socket"), types[i]);
        check_connects(unix_endpoint("@", (const char[]){(char)('a' + i), 0}), types[i]);
    }
}

TASK_TEST(no_host_means_loopback) {
    const struct listener listener = listen_on(":0", NULL);
    CHECK_CONTAINS(listener.endpoint, "127.0.0.1:");
    CHECK_OK(brood_close(listener.fd));
}

TASK_TEST(ipv6_listeners_take_ipv4_unless_told_not_to) {
    if (!has_ipv6_loopback()) SKIP("there is no ::1");
    const struct listener both = listen_on("[::ffff:127.0.0.1]:0", NULL);
    char port[16];
    snprintf(port, sizeof port, "%d", brood_address_port(&both.address));
    CHECK_OK(brood_close(dial(port)));
    const struct listener only = listen_on(":0", &(brood_listen_options){.family = AF_INET6});
    CHECK_CONTAINS(only.endpoint, "[::1]:");
    CHECK_EQ(socket_option(only.fd, IPPROTO_IPV6, IPV6_V6ONLY), 1);
    CHECK_OK(brood_close(both.fd));
    CHECK_OK(brood_close(only.fd));
}

TASK_TEST(small_writes_are_not_delayed_unless_asked) {
    for (int nagle = 0; nagle <= 1; nagle++) {
        const struct listener listener = listen_on(":0", &(brood_listen_options){.nagle = nagle});
        const int client = brood_dial(listener.endpoint, &(brood_dial_options){.nagle = nagle});
        const int server = brood_accept(listener.fd, NULL, NULL);
        CHECK_EQ(socket_option(client, IPPROTO_TCP, TCP_NODELAY), !nagle);
        CHECK_EQ(socket_option(server, IPPROTO_TCP, TCP_NODELAY), !nagle);
        CHECK_OK(brood_close(client) | brood_close(server) | brood_close(listener.fd));
    }
}

TASK_TEST(a_port_in_use_is_an_error_and_no_other_address_is_tried) {
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        const brood_listen_options options = {.type = type};
        const struct listener first = listen_on(":0", &options);
        char port[16];
        snprintf(port, sizeof port, ":%d", brood_address_port(&first.address));
        CHECK_EQ(brood_listen(port, &options), -EADDRINUSE);
        CHECK_CONTAINS(brood_error_message(-EADDRINUSE), first.endpoint);
        CHECK_OK(brood_close(first.fd));
    }
}

TASK_TEST(a_port_can_be_shared_on_request) {
    const brood_listen_options options = {.reuse_port = true};
    const struct listener first = listen_on(":0", &options);
    CHECK_OK(brood_close(listen_on(first.endpoint, &options).fd));
    CHECK_OK(brood_close(first.fd));
}

TASK_TEST(a_server_can_restart_beside_its_old_connections) {
    const struct listener first = listen_on(":0", NULL);
    const int client = dial(first.endpoint);
    const int server = brood_accept(first.fd, NULL, NULL);
    CHECK_OK(shutdown(first.fd, SHUT_RD));
    CHECK_OK(brood_close(first.fd));
    CHECK_OK(brood_close(listen_on(first.endpoint, NULL).fd));
    CHECK_OK(brood_close(client) | brood_close(server));
}

TASK_TEST(a_live_socket_or_a_plain_file_is_never_replaced) {
    const struct listener live = listen_on(unix_endpoint("", "live"), NULL);
    CHECK_EQ(brood_listen(live.endpoint, NULL), -EADDRINUSE);
    const int client = dial(live.endpoint);
    const int server = brood_accept(live.fd, NULL, NULL);
    check_carries(client, server);
    CHECK_OK(brood_close(client) | brood_close(server) | brood_close(live.fd));

    const char *const path = test_write_file("plain", "kept", 4);
    CHECK_EQ(brood_listen(unix_endpoint("", "plain"), NULL), -EADDRINUSE);
    CHECK_OK(access(path, F_OK));
}

// Passes two sockets as a service manager would, as descriptors 3 and 4, and claims a third.
static void pass_sockets(void) {
    const int passed = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(dup2(passed, 3) == 3 && dup2(passed, 4) == 4);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "3", 1);
    setenv("LISTEN_FDNAMES", "admin-2:admin:closed", 1);
    if (passed > 4) close(passed);
    close(5);
}

static void check_inherited(const char *name, int expected, const char *cause) {
    CHECK_EQ(brood_listen_inherited(name), expected);
    CHECK_CONTAINS(brood_error_message(expected), cause);
}

PLAIN_TEST(inherited_sockets_are_found_by_name, .isolated = true) {
    check_inherited(NULL, -ENOENT, "LISTEN_PID is not set");
    pass_sockets();
    CHECK_EQ(brood_listen_inherited(NULL), 3);
    CHECK_EQ(brood_listen_inherited("admin"), 4);
    CHECK_EQ(fcntl(4, F_GETFD), FD_CLOEXEC);
    check_inherited("adm", -ENOENT, "no socket called adm");
    check_inherited("closed", -EBADF, "inherited descriptor 5");
    setenv("LISTEN_FDS", "1x", 1);
    check_inherited(NULL, -EINVAL, "LISTEN_FDS");
    setenv("LISTEN_PID", "0", 1);
    check_inherited(NULL, -ENOENT, "process 0");
    close(3);
    close(4);
}

static void expect_descriptor_limit(int result) {
    CHECK_EQ(result, -EMFILE);
    CHECK_CONTAINS(brood_error_message(-EMFILE), "RLIMIT_NOFILE");
    brood_errors_clear();
}

TASK_TEST(running_out_of_descriptors_names_the_limit, .isolated = true, .workers = 1) {
    const struct listener listener = listen_on(":0", NULL);
    const uint64_t usual = test_set_limit(RLIMIT_NOFILE, 0);
    expect_descriptor_limit(brood_listen(":0", NULL));
    expect_descriptor_limit(brood_dial(listener.endpoint, NULL));
    expect_descriptor_limit(brood_lookup("localhost:80", &(brood_address){0}, 1, NULL));
    expect_descriptor_limit(brood_signals_open(&(brood_signals *){0}, (const int[]){SIGUSR1}, 1));
    test_set_limit(RLIMIT_NOFILE, usual);
    CHECK_OK(brood_close(listener.fd));
}

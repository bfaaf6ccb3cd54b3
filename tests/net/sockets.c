#include "sockets.h"

struct listener listen_on(const char *endpoint, const brood_listen_options *options) {
    struct listener listener = {.fd = brood_listen(endpoint, options)};
    REQUIRE_OK(listener.fd < 0 ? listener.fd : brood_address_local(&listener.address, listener.fd));
    brood_address_format(&listener.address, listener.endpoint);
    return listener;
}

int dial(const char *endpoint) {
    const int fd = brood_dial(endpoint, NULL);
    REQUIRE_OK(fd < 0 ? fd : 0);
    return fd;
}

void check_carries(int from, int to) {
    CHECK_EQ(brood_send(from, "x", 1, 0), 1);
    CHECK_EQ(next_byte(to), 'x');
}

int next_byte(int fd) {
    char byte;
    const int result = brood_recv(fd, &byte, 1, 0);
    return result == 1 ? byte : result;
}

int socket_option(int fd, int level, int option) {
    int value = -1;
    CHECK_OK(getsockopt(fd, level, option, &value, &(socklen_t){sizeof value}));
    return value;
}

bool has_ipv6_loopback(void) {
    const int fd = brood_listen("[::1]:0", NULL);
    return fd >= 0 && brood_close(fd) == 0;
}

// What listening and dialling share.
#pragma once
#include <brood/brood.h>
#include <errno.h>
#include <netinet/tcp.h>

// Returns 0 or an error.
static inline int set_socket_option(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) == 0 ? 0 : -errno;
}

// Returns a socket for the address, or an error. A `type` of 0 means a stream.
static inline int open_socket_for(const brood_address *address, int type, bool nagle) {
    if (type == 0) type = SOCK_STREAM;
    const int fd = brood_socket(address->any.sa_family, type, 0);
    if (fd < 0 || nagle || type != SOCK_STREAM || address->any.sa_family == AF_UNIX) return fd;
    const int result = set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (result < 0) brood_close(fd);
    return result < 0 ? result : fd;
}

// Closes `fd` if it is open, and makes `error` the caller's one error, naming the address.
static inline int fail_socket(int fd, int error, const char *action, const brood_address *address) {
    if (fd >= 0) brood_close(fd);
    if (error == -ECANCELED) return error;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    if (error != -EMFILE && error != -ENFILE) brood_errors_clear(); // those name their limit
    return brood_errors_wrap(error, "%s %s", action, brood_address_format(address, text));
}

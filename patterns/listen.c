// Listening sockets: made from an endpoint, or inherited from a service manager.
#include "patterns/sockets.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ADDRESSES = 8, FIRST_INHERITED = 3 };

// A datagram probe disturbs no live server: a socket of another type refuses it with EPROTOTYPE,
// and only a file that nothing is bound to gives ECONNREFUSED.
static bool is_stale_socket_file(const brood_address *address) {
    struct stat status;
    if (address->any.sa_family != AF_UNIX || address->path.sun_path[0] == '\0' ||
        lstat(address->path.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    const int probe = brood_socket(AF_UNIX, SOCK_DGRAM, 0);
    if (probe < 0) return false;
    const bool stale = connect(probe, &address->any, address->length) != 0 && errno == ECONNREFUSED;
    brood_close(probe);
    return stale;
}

static int set_bind_options(int fd, int family, const brood_listen_options *options) {
    if (family == AF_UNIX) return 0;
    // For TCP this only allows a restart beside old connections; for UDP it would share the port.
    int result = set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, options->type != SOCK_DGRAM);
    if (result == 0 && options->reuse_port)
        result = set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (result == 0 && family == AF_INET6)
        result = set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, options->family == AF_INET6);
    return result;
}

static int bind_and_listen(int fd, const brood_address *address,
                           const brood_listen_options *options) {
    const int result = set_bind_options(fd, address->any.sa_family, options);
    if (result < 0) return result;
    if (is_stale_socket_file(address)) unlink(address->path.sun_path);
    if (options->type == SOCK_DGRAM)
        return bind(fd, &address->any, address->length) == 0 ? 0 : -errno;
    const int backlog = options->backlog > 0 ? options->backlog : INT_MAX;
    return brood_socket_listen(fd, &address->any, address->length, backlog);
}

static int listen_at(const brood_address *address, const brood_listen_options *options) {
    const int fd = open_socket_for(address, options->type, options->nagle);
    const int result = fd < 0 ? fd : bind_and_listen(fd, address, options);
    return result < 0 ? fail_socket(fd, result, "listen on", address) : fd;
}

// Only an address that this machine lacks is passed over. A port in use is the caller's news.
static bool is_absent(int result) {
    return result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT;
}

int brood_listen(const char *endpoint, const brood_listen_options *options) {
    static const brood_listen_options defaults;
    if (options == NULL) options = &defaults;
    brood_address addresses[MOST_ADDRESSES];
    const brood_lookup_options lookup = {.type = options->type, .family = options->family};
    const int count = brood_lookup(endpoint, addresses, MOST_ADDRESSES, &lookup);
    if (count < 0) return count;

    int result = -EADDRNOTAVAIL;
    for (int i = 0; i < count && is_absent(result); i++)
        if (addresses[i].any.sa_family == AF_INET) result = listen_at(&addresses[i], options);
    for (int i = 0; i < count && is_absent(result); i++)
        if (addresses[i].any.sa_family != AF_INET) result = listen_at(&addresses[i], options);
    return result;
}

// Returns the variable's value, -ENOENT if it is not set, or -EINVAL.
static int number_from_environment(const char *variable) {
    const char *const text = secure_getenv(variable);
    if (text == NULL) return brood_fail(-ENOENT, "no socket was passed: %s is not set", variable);
    char *end;
    const long number = strtol(text, &end, 10);
    if (end == text || *end != '\0' || number < 0 || number > INT_MAX)
        return brood_fail(-EINVAL, "%s is not a number", variable);
    return (int)number;
}

// Returns where `name` is among the colon-separated names, or INT_MAX.
static int position_of(const char *name) {
    const char *names = secure_getenv("LISTEN_FDNAMES");
    for (int position = 0; names != NULL; position++) {
        const size_t length = strcspn(names, ":");
        if (length == strlen(name) && memcmp(names, name, length) == 0) return position;
        names = names[length] == ':' ? names + length + 1 : NULL;
    }
    return INT_MAX;
}

int brood_listen_inherited(const char *name) {
    const int owner = number_from_environment("LISTEN_PID");
    if (owner < 0) return owner;
    if (owner != getpid())
        return brood_fail(-ENOENT, "the sockets were passed to process %d", owner);
    const int count = number_from_environment("LISTEN_FDS");
    if (count < 0) return count;
    const int position = name == NULL ? 0 : position_of(name);
    if (position >= count)
        return brood_fail(-ENOENT, "no socket%s%s was passed", name ? " called " : "",
                          name ? name : "");

    const int fd = FIRST_INHERITED + position;
    brood_address address;
    int result = brood_address_local(&address, fd);
    if (result == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) result = -errno;
    return result < 0 ? brood_errors_wrap(result, "inherited descriptor %d", fd) : fd;
}

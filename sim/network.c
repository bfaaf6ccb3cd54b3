// The simulated network: listeners, and connections to them. Every address belongs to it, so no
// real port is taken and nothing leaves the process. A backlog has no bound.
#include "io/native/native.h"
#include "io/simulation.h"
#include "sim/channel.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 28232 };

static int socket_option(int fd, int level, int option) {
    int value = 0;
    getsockopt(fd, level, option, &value, &(socklen_t){sizeof value});
    return value;
}

static int copy_address(brood_address *copy, int fd, const struct sockaddr *address,
                        socklen_t length) {
    if (length < sizeof(sa_family_t) || length > sizeof copy->storage) return -EINVAL;
    if (address->sa_family != socket_option(fd, SOL_SOCKET, SO_DOMAIN)) return -EAFNOSUPPORT;
    *copy = (brood_address){.storage = {0}, .length = length};
    memcpy(&copy->storage, address, length);
    return 0;
}

static bool is_wildcard(const brood_address *address) {
    if (address->any.sa_family == AF_INET) return address->ipv4.sin_addr.s_addr == INADDR_ANY;
    return IN6_IS_ADDR_UNSPECIFIED(&address->ipv6.sin6_addr);
}

static bool same_host(const brood_address *left, const brood_address *right) {
    if (left->any.sa_family == AF_INET)
        return left->ipv4.sin_addr.s_addr == right->ipv4.sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&left->ipv6.sin6_addr, &right->ipv6.sin6_addr);
}

// Returns the IPv4 address that one like ::ffff:127.0.0.1 stands for, or any other unchanged.
static brood_address unmapped(const brood_address *address) {
    const struct in6_addr *const host = &address->ipv6.sin6_addr;
    if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(host)) return *address;
    return (brood_address){.ipv4 = {.sin_family = AF_INET,
                                    .sin_port = address->ipv6.sin6_port,
                                    .sin_addr = {host->s6_addr32[3]}}};
}

// Returns whether the listener takes connections to the address.
static bool serves(const struct channel *listener, const brood_address *dialled) {
    const brood_address both[] = {unmapped(&listener->local), unmapped(dialled)};
    const brood_address *const own = &both[0];
    const brood_address *const address = &both[1];
    if (brood_address_port(own) != brood_address_port(address)) return false;
    if (own->any.sa_family == AF_UNIX)
        return memcmp(own->path.sun_path, address->path.sun_path, sizeof own->path.sun_path) == 0;
    if (own->any.sa_family == address->any.sa_family)
        return is_wildcard(own) || is_wildcard(address) || same_host(own, address);
    return own->any.sa_family == AF_INET6 && is_wildcard(own) && !listener->ipv6_only;
}

// Returns one of the address's listeners, drawn evenly, or NULL.
static struct channel *find_listener(struct simulation *simulation, const brood_address *address) {
    struct channel *found = NULL;
    uint64_t count = 0;
    for (struct link *link = simulation->listeners, *next = NULL; link; link = next) {
        next = link->next;
        struct channel *const listener = container_of(link, struct channel, link);
        if (serves(listener, address) && brood__channel_find(simulation, listener->fd) &&
            random_chance(&simulation->random, 1, ++count)) {
            found = listener;
        }
    }
    return found;
}

static void take_free_port(struct simulation *simulation, brood_address *address) {
    do { // the port is at the same place in both families
        const unsigned port = FIRST_FREE_PORT + simulation->ports_used++ % FREE_PORTS;
        address->ipv4.sin_port = htons((uint16_t)port);
    } while (find_listener(simulation, address));
}

// Makes `fd` mean the file of `other`, which it closes, and keeps its O_NONBLOCK.
static void replace_file(int fd, int other) {
    if (fcntl(fd, F_GETFL) & O_NONBLOCK) brood__make_nonblocking(other);
    dup3(other, fd, O_CLOEXEC);
    close(other);
}

static int start_listening(struct simulation *simulation, int fd, brood_address address) {
    const bool shares_port = socket_option(fd, SOL_SOCKET, SO_REUSEPORT);
    const bool ipv6_only = socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY);
    if (brood_address_port(&address) == 0) take_free_port(simulation, &address);
    const struct channel *const rival = find_listener(simulation, &address);
    if (rival && !(rival->shares_port && shares_port)) return -EADDRINUSE;

    const int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE); // counts the backlog
    if (bell < 0) return brood__descriptor_created(-errno, KIND_UNKNOWN);
    replace_file(fd, bell);
    struct channel *const listener = brood__channel_add(simulation, fd, CHANNEL_LISTENER);
    if (!listener) return -ENOMEM;
    listener->local = address;
    listener->shares_port = shares_port;
    listener->ipv6_only = ipv6_only;
    list_add(&simulation->listeners, &listener->link);
    return 0;
}

int brood__simulation_listen(struct simulation *simulation, int fd, const struct sockaddr *address,
                             socklen_t length) {
    const struct channel *const channel = brood__channel_find(simulation, fd);
    if (!channel) return NOT_SIMULATED;
    if (channel->role != CHANNEL_UNCONNECTED) return -EINVAL;
    brood_address own;
    const int result = copy_address(&own, fd, address, length);
    return result < 0 ? result : start_listening(simulation, fd, own);
}

void brood__adopt_listener(struct simulation *simulation, const struct channel *channel) {
    brood_address address;
    if (channel && channel->role == CHANNEL_UNCONNECTED &&
        socket_option(channel->fd, SOL_SOCKET, SO_ACCEPTCONN) &&
        brood_address_local(&address, channel->fd) == 0) {
        start_listening(simulation, channel->fd, address);
    }
}

static struct channel *reach_listener(struct simulation *simulation, const brood_address *address) {
    struct channel *const listener = find_listener(simulation, address);
    if (listener) return listener;
    for (int fd = 0; (size_t)fd < simulation->channel_slots; fd++)
        brood__adopt_listener(simulation, brood__channel_find(simulation, fd));
    return find_listener(simulation, address);
}

// A client is on the loopback address, or is a Unix socket with no name.
static brood_address client_address(struct simulation *simulation, sa_family_t family) {
    brood_address address = {.storage = {.ss_family = family}, .length = sizeof family};
    if (family == AF_UNIX) return address;
    if (family == AF_INET) {
        address.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address.length = sizeof address.ipv4;
    } else {
        address.ipv6.sin6_addr = in6addr_loopback;
        address.length = sizeof address.ipv6;
    }
    take_free_port(simulation, &address);
    return address;
}

// Returns the server's end of a new connection whose client is `fd`, or NULL with errno set.
static struct channel *link_up(struct simulation *simulation, int fd) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return NULL;
    replace_file(fd, ends[0]);
    struct channel *const client = brood__channel_add(simulation, fd, CHANNEL_CONNECTED);
    struct channel *const server =
        client ? brood__channel_add(simulation, ends[1], CHANNEL_CONNECTED) : NULL;
    if (!server) {
        close(ends[1]);
        errno = ENOMEM;
        return NULL;
    }
    channels_join(client, server);
    return server;
}

int brood__simulated_connect(struct operation *operation) {
    struct simulation *const simulation = operation->worker->simulation;
    brood_address target;
    const int result =
        copy_address(&target, operation->fd, operation->connect.address, operation->connect.length);
    if (result < 0) return result;
    const brood_address origin = client_address(simulation, target.any.sa_family);
    struct channel *const listener = reach_listener(simulation, &target);
    if (!listener) return -ECONNREFUSED;
    struct channel *const server = link_up(simulation, operation->fd);
    if (!server) return brood__descriptor_created(-errno, KIND_SOCKET);

    server->local = server->peer->remote = target;
    server->remote = server->peer->local = origin;
    fifo_push(&listener->backlog, &server->link);
    eventfd_write(listener->fd, 1);
    return 0;
}

static int accept_now(struct operation *operation) {
    struct channel *const listener =
        brood__channel_find(operation->worker->simulation, operation->fd);
    if (!listener) return -EBADF;
    if (!listener->backlog.first) return -EAGAIN;
    eventfd_read(listener->fd, &(eventfd_t){0});
    const struct channel *const server =
        container_of(listener->backlog.first, struct channel, link);
    fifo_remove(&listener->backlog, &server->link);
    if (operation->accept.address) {
        const socklen_t room = *operation->accept.length;
        const socklen_t length = *operation->accept.length = server->remote.length;
        memcpy(operation->accept.address, &server->remote.storage, length < room ? length : room);
    }
    return server->fd;
}

int brood__simulated_accept(struct operation *operation) {
    return brood__native_retry(operation, accept_now);
}

int brood__simulation_address(struct simulation *simulation, int fd, bool of_peer,
                              brood_address *address) {
    const struct channel *const channel = brood__channel_find(simulation, fd);
    if (!channel || !channel->local.length) return NOT_SIMULATED;
    if (of_peer && channel->role == CHANNEL_LISTENER) return -ENOTCONN;
    *address = of_peer ? channel->remote : channel->local;
    return 0;
}

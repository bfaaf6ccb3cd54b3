// Socket addresses: from text, to text, and from a socket.
#include "io/endpoint.h"
#include "io/simulation.h"

#include <arpa/inet.h>
#include <brood/errors.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

int brood_address_parse(brood_address *address, const char *endpoint) {
    struct endpoint parsed;
    const int result = brood__endpoint_parse(&parsed, endpoint);
    if (result < 0) return result;
    if (parsed.needs_lookup)
        return brood_fail(-EINVAL, "\"%s\" holds a name, which needs a lookup", endpoint);
    *address = parsed.address;
    return 0;
}

// A peer chooses its own socket's name, which may hold any bytes and need not be terminated.
static void format_unix(const brood_address *address, char *text) {
    const char *const name = address->path.sun_path;
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    size_t length = address->length > start ? address->length - start : 0;
    if (length > sizeof address->path.sun_path) length = sizeof address->path.sun_path;
    if (name[0] != '\0') length = strnlen(name, length);

    text = stpcpy(text, "unix:");
    for (size_t i = 0; i < length; i++) {
        const bool control = (unsigned char)name[i] < ' ' || name[i] == '\x7f';
        text[i] = (char)(control ? '?' : name[i]);
    }
    if (name[0] == '\0') text[0] = '@';
    text[length] = '\0';
}

static void format_ipv6(const struct sockaddr_in6 *ipv6, char *text) {
    char host[INET6_ADDRSTRLEN];
    char zone[sizeof "%4294967295"] = "";
    inet_ntop(AF_INET6, &ipv6->sin6_addr, host, sizeof host);
    if (ipv6->sin6_scope_id != 0) snprintf(zone, sizeof zone, "%%%u", ipv6->sin6_scope_id);
    snprintf(text, BROOD_ADDRESS_TEXT_SIZE, "[%s%s]:%u", host, zone, ntohs(ipv6->sin6_port));
}

static void format_ipv4(const struct sockaddr_in *ipv4, char *text) {
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &ipv4->sin_addr, host, sizeof host);
    snprintf(text, BROOD_ADDRESS_TEXT_SIZE, "%s:%u", host, ntohs(ipv4->sin_port));
}

const char *brood_address_format(const brood_address *address, char text[BROOD_ADDRESS_TEXT_SIZE]) {
    switch (address->any.sa_family) {
    case AF_INET:
        format_ipv4(&address->ipv4, text);
        break;
    case AF_INET6:
        format_ipv6(&address->ipv6, text);
        break;
    case AF_UNIX:
        format_unix(address, text);
        break;
    default:
        snprintf(text, BROOD_ADDRESS_TEXT_SIZE, "(address family %u)", address->any.sa_family);
    }
    return text;
}

int brood_address_port(const brood_address *address) {
    if (address->any.sa_family == AF_INET) return ntohs(address->ipv4.sin_port);
    if (address->any.sa_family == AF_INET6) return ntohs(address->ipv6.sin6_port);
    return -EAFNOSUPPORT;
}

static int address_of(brood_address *address, int fd, bool of_peer) {
    *address = (brood_address){.storage = {0}, .length = sizeof address->storage};
    struct simulation *const simulation = this_simulation();
    const int result =
        simulation ? brood__simulation_address(simulation, fd, of_peer, address) : NOT_SIMULATED;
    if (result != NOT_SIMULATED) return result;
    if (of_peer) return getpeername(fd, &address->any, &address->length) == 0 ? 0 : -errno;
    return getsockname(fd, &address->any, &address->length) == 0 ? 0 : -errno;
}

int brood_address_local(brood_address *address, int fd) {
    return address_of(address, fd, false);
}

int brood_address_peer(brood_address *address, int fd) {
    return address_of(address, fd, true);
}

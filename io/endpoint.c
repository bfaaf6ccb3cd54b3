#include "io/endpoint.h"

#include <arpa/inet.h>
#include <brood/errors.h>
#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char unix_prefix[] = "unix:";

static bool consists_of(const char *text, const char *characters) {
    return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

// A path needs room for its terminator. An abstract name has none, and its '@' stands for a zero.
static int parse_unix(brood_address *address, const char *name) {
    const bool abstract = name[0] == '@';
    const size_t size = strlen(name) + (abstract ? 0 : 1);
    if (size == 1) return brood_fail(-EINVAL, "the socket has no name");
    if (size > sizeof address->path.sun_path)
        return brood_fail(-ENAMETOOLONG, "a socket's name has at most %zu bytes",
                          sizeof address->path.sun_path - 1);
    address->path.sun_family = AF_UNIX;
    memcpy(address->path.sun_path, name, size);
    if (abstract) address->path.sun_path[0] = '\0';
    address->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
    return 0;
}

static int parse_zone(uint32_t *index, const char *zone) {
    const unsigned long long number =
        consists_of(zone, DIGITS) ? strtoull(zone, NULL, 10) : if_nametoindex(zone);
    if (number == 0 || number > UINT32_MAX)
        return brood_fail(-EINVAL, "the zone after '%%' is not an interface");
    *index = (uint32_t)number;
    return 0;
}

static int parse_ipv6(struct endpoint *endpoint) {
    char numbers[BROOD_HOST_SIZE];
    memcpy(numbers, endpoint->host, sizeof numbers);
    char *const zone = strchr(numbers, '%');
    if (zone != NULL) *zone = '\0';

    struct sockaddr_in6 *const ipv6 = &endpoint->address.ipv6;
    if (inet_pton(AF_INET6, numbers, &ipv6->sin6_addr) != 1)
        return brood_fail(-EINVAL, "what is in brackets is not an IPv6 address");
    ipv6->sin6_family = AF_INET6;
    endpoint->address.length = sizeof *ipv6;
    return zone == NULL ? 0 : parse_zone(&ipv6->sin6_scope_id, zone + 1);
}

static int parse_ipv4_or_name(struct endpoint *endpoint) {
    const char *const host = endpoint->host;
    struct sockaddr_in *const ipv4 = &endpoint->address.ipv4;
    ipv4->sin_family = AF_INET;
    ipv4->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    endpoint->address.length = sizeof *ipv4;
    if (host[0] == '\0' || inet_pton(AF_INET, host, &ipv4->sin_addr) == 1) return 0;

    // The resolver would read "010.1" as 8.0.0.1, and "0x0" as every interface.
    struct in_addr legacy;
    if (consists_of(host, DIGITS ".") || inet_aton(host, &legacy) != 0)
        return brood_fail(-EINVAL, "an IPv4 address is four decimal numbers from 0 to 255");
    if (!consists_of(host, LETTERS DIGITS ".-_"))
        return brood_fail(-EINVAL, "a host name has only ASCII letters, digits, '.', '-' and '_'");
    endpoint->needs_lookup = true;
    return 0;
}

static int parse_service(struct endpoint *endpoint, const char *service) {
    const bool numeric = consists_of(service, DIGITS);
    const bool named = consists_of(service, LETTERS DIGITS "-_") && strpbrk(service, LETTERS);
    const unsigned long port = numeric ? strtoul(service, NULL, 10) : 0;
    const size_t size = strlen(service) + 1;
    if (!(numeric || named) || port > UINT16_MAX || size > sizeof endpoint->service)
        return brood_fail(-EINVAL, "a port is a number from 0 to 65535, or a service's name");
    memcpy(endpoint->service, service, size);
    endpoint->needs_lookup |= named;
    if (endpoint->address.any.sa_family == AF_INET6)
        endpoint->address.ipv6.sin6_port = htons((uint16_t)port);
    else
        endpoint->address.ipv4.sin_port = htons((uint16_t)port);
    return 0;
}

// `colon` is the last one in `text`.
static int parse_host(struct endpoint *endpoint, const char *text, const char *colon) {
    const bool bracketed = text[0] == '[';
    if (bracketed && colon[-1] != ']') return brood_fail(-EINVAL, "expected [ADDRESS]:PORT");
    const size_t length = (size_t)(colon - text) - (bracketed ? 2 : 0);
    if (length >= sizeof endpoint->host)
        return brood_fail(-ENAMETOOLONG, "a host has at most %d bytes", BROOD_HOST_SIZE - 1);
    memcpy(endpoint->host, text + bracketed, length);
    if (bracketed) return parse_ipv6(endpoint);
    if (strchr(endpoint->host, ':') != NULL)
        return brood_fail(-EINVAL, "expected HOST:PORT, with an IPv6 address in brackets");
    return parse_ipv4_or_name(endpoint);
}

static int parse(struct endpoint *endpoint, const char *text) {
    if (strncasecmp(text, unix_prefix, strlen(unix_prefix)) == 0)
        return parse_unix(&endpoint->address, text + strlen(unix_prefix));

    const char *const colon = strrchr(text, ':');
    if (colon == NULL && !consists_of(text, DIGITS))
        return brood_fail(-EINVAL, "expected HOST:PORT, PORT or unix:PATH");
    const int result = colon ? parse_host(endpoint, text, colon) : parse_ipv4_or_name(endpoint);
    return result < 0 ? result : parse_service(endpoint, colon ? colon + 1 : text);
}

int brood__endpoint_parse(struct endpoint *endpoint, const char *text) {
    memset(endpoint, 0, sizeof *endpoint);
    if (text == NULL) return brood_fail(-EINVAL, "no endpoint was given");
    return brood_errors_wrap(parse(endpoint, text), "bad endpoint \"%.300s\"", text);
}

int brood_endpoint_host(const char *endpoint, char host[BROOD_HOST_SIZE]) {
    struct endpoint parsed;
    const int result = brood__endpoint_parse(&parsed, endpoint);
    if (result == 0) memcpy(host, parsed.host, BROOD_HOST_SIZE);
    return result;
}

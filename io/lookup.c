// Name lookup. getaddrinfo() cannot be interrupted, so it runs on the pool's lookup lane with a
// query that owns all it touches, and a cancelled caller abandons it there.
#include "io/descriptor.h"
#include "io/endpoint.h"

#include <brood/blocking.h>
#include <brood/errors.h>
#include <brood/memory.h>
#include <brood/task.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>

struct query {
    struct endpoint endpoint;
    struct addrinfo hints;
    struct addrinfo *answer;
};

static void free_query(void *arg) {
    struct query *const query = arg;
    if (query->answer != NULL) freeaddrinfo(query->answer);
    brood_release(query, sizeof *query);
}

static int errno_of(int failure) {
    switch (failure) {
    case EAI_NONAME:
    case EAI_NODATA:
    case EAI_ADDRFAMILY:
    case EAI_SERVICE:
        return ENOENT;
    case EAI_AGAIN:
        return EAGAIN;
    case EAI_MEMORY:
        return ENOMEM;
    case EAI_FAMILY:
    case EAI_SOCKTYPE:
        return EINVAL;
    default:
        return EIO;
    }
}

static int resolve(void *arg) {
    struct query *const query = arg;
    const char *const host = query->endpoint.host;
    struct addrinfo *answer;
    errno = 0;
    const int failure =
        getaddrinfo(host[0] ? host : NULL, query->endpoint.service, &query->hints, &answer);
    // With no descriptor to read its configuration, glibc reports an unknown name.
    if (failure != 0 && (errno == EMFILE || errno == ENFILE))
        return brood__descriptor_created(-errno, KIND_UNKNOWN);
    if (failure == EAI_SYSTEM && errno != 0) return brood_fail(-errno, "%m");
    if (failure != 0) return brood_fail(-errno_of(failure), "%s", gai_strerror(failure));
    query->answer = answer;
    return 0;
}

// The addresses found so far.
struct found {
    brood_address *addresses;
    size_t capacity;
    size_t count;
    int family; // the only one wanted, or AF_UNSPEC
};

static void offer(struct found *found, const void *bytes, socklen_t length) {
    brood_address address = {.storage = {0}, .length = length};
    memcpy(&address.storage, bytes, length);
    if (found->family != AF_UNSPEC && found->family != address.any.sa_family) return;

    bool new_family = true;
    for (size_t i = 0; i < found->count; i++) {
        if (memcmp(&found->addresses[i].storage, bytes, length) == 0) return;
        new_family &= found->addresses[i].any.sa_family != address.any.sa_family;
    }
    // A long run of one family, which may be unreachable, must not crowd out the other.
    if (found->count == found->capacity && new_family && found->count > 1) found->count--;
    if (found->count < found->capacity) found->addresses[found->count++] = address;
}

static int ask_resolver(struct found *found, const struct endpoint *endpoint, int type) {
    struct query *const query = brood_allocate(sizeof *query);
    if (query == NULL) return brood_fail(-ENOMEM, "out of memory for a query");
    // AI_ADDRCONFIG would hide loopback addresses from a machine that has no others.
    *query = (struct query){
        .endpoint = *endpoint,
        .hints = {.ai_family = found->family, .ai_socktype = type ? type : SOCK_STREAM},
    };
    const brood_thread_options options = {.lane = BROOD_LANE_LOOKUP, .discard = free_query};
    const int result = brood_to_thread_with(resolve, query, &options);
    if (result == -ECANCELED) return result;
    for (const struct addrinfo *entry = query->answer; entry != NULL; entry = entry->ai_next)
        offer(found, entry->ai_addr, entry->ai_addrlen);
    free_query(query);
    return result;
}

static void offer_literal(struct found *found, const struct endpoint *endpoint) {
    const brood_address *const address = &endpoint->address;
    offer(found, &address->storage, address->length);
    if (address->any.sa_family != AF_INET || endpoint->host[0] != '\0') return;
    const struct sockaddr_in6 loopback = {
        .sin6_family = AF_INET6,
        .sin6_port = address->ipv4.sin_port,
        .sin6_addr = IN6ADDR_LOOPBACK_INIT,
    };
    offer(found, &loopback, sizeof loopback);
}

int brood_lookup(const char *endpoint, brood_address *addresses, size_t capacity,
                 const brood_lookup_options *options) {
    static const brood_lookup_options defaults;
    if (options == NULL) options = &defaults;
    if (capacity == 0) return brood_fail(-EINVAL, "a lookup needs room for an address");
    if (brood_check() < 0) return -ECANCELED;
    struct endpoint parsed;
    int result = brood__endpoint_parse(&parsed, endpoint);
    if (result < 0) return result;

    struct found found = {addresses, capacity < INT_MAX ? capacity : INT_MAX, 0, options->family};
    if (parsed.needs_lookup)
        result = ask_resolver(&found, &parsed, options->type);
    else
        offer_literal(&found, &parsed);
    if (result == -ECANCELED) return result;
    if (result == 0 && found.count == 0) result = brood_fail(-ENOENT, "no address of that family");
    return result < 0 ? brood_errors_wrap(result, "look up %s", endpoint) : (int)found.count;
}

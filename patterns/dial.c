// Dialling: a staggered race between an endpoint's addresses (RFC 8305).
#include "patterns/sockets.h"

#include <string.h>

static const brood_dial_options defaults;
static const brood_time default_stagger = BROOD_MS(250);

struct attempt {
    const brood_address *address;
    const brood_dial_options *options;
};

// When nothing listens on a local port, the kernel may pick that very port to dial from, and TCP
// then connects the socket to itself. Not inlined, so that its buffers do not lie under the wait.
__attribute__((noinline)) static bool is_connected_to_itself(int fd, const brood_address *dialled) {
    brood_address local;
    brood_address peer;
    const int port = brood_address_port(dialled);
    return port > 0 && brood_address_local(&local, fd) == 0 && brood_address_port(&local) == port &&
           brood_address_peer(&peer, fd) == 0 &&
           memcmp(&local.storage, &peer.storage, local.length) == 0;
}

// A plain close would keep the port from its server for a minute.
static int refuse_own_connection(int fd) {
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return -ECONNREFUSED;
}

// Returns the connected socket.
static int connect_once(void *arg) {
    const struct attempt *const attempt = arg;
    const brood_address *const address = attempt->address;
    const int fd = open_socket_for(address, attempt->options->type, attempt->options->nagle);
    int result = fd < 0 ? fd : brood_connect(fd, &address->any, address->length);
    if (result == 0 && is_connected_to_itself(fd, address)) result = refuse_own_connection(fd);
    return result < 0 ? fail_socket(fd, result, "connect to", address) : fd;
}

static void close_loser(void *context, const brood_call *call) {
    (void)context;
    brood_close(call->result);
}

// Puts the attempts in an order that alternates families, and otherwise keeps the given one.
static void alternate_families(struct attempt *attempts, size_t count) {
    for (size_t place = 1; place < count; place++) {
        const int previous = attempts[place - 1].address->any.sa_family;
        size_t other = place;
        while (other < count && attempts[other].address->any.sa_family == previous) other++;
        if (other == count) return;
        const struct attempt chosen = attempts[other];
        for (; other > place; other--) attempts[other] = attempts[other - 1];
        attempts[place] = chosen;
    }
}

static int race(struct attempt *attempts, size_t count, brood_time stagger) {
    brood_call calls[BROOD_DIAL_MAX];
    for (size_t i = 0; i < count; i++)
        calls[i] = (brood_call){.fn = connect_once, .arg = &attempts[i]};
    const brood_race_options options = {
        .stagger = stagger, .discard = close_loser, .same_worker = true};
    const int winner = brood_race(calls, count, &options);
    return winner < 0 ? winner : calls[winner].result;
}

int brood_dial_addresses(const brood_address *addresses, size_t count,
                         const brood_dial_options *options) {
    if (options == NULL) options = &defaults;
    if (count > BROOD_DIAL_MAX)
        return brood_fail(-EINVAL, "a dial takes at most %d addresses", BROOD_DIAL_MAX);
    struct attempt attempts[BROOD_DIAL_MAX];
    size_t usable = 0;
    for (size_t i = 0; i < count; i++)
        if (options->family == AF_UNSPEC || options->family == addresses[i].any.sa_family)
            attempts[usable++] = (struct attempt){&addresses[i], options};
    if (usable == 0) return brood_fail(-EINVAL, "there is no address to dial");
    if (usable == 1) return connect_once(attempts);
    alternate_families(attempts, usable);
    return race(attempts, usable, options->stagger ? options->stagger : default_stagger);
}

int brood_dial(const char *endpoint, const brood_dial_options *options) {
    if (options == NULL) options = &defaults;
    // On the stack these would cost a page for as long as the task lives.
    const size_t size = BROOD_DIAL_MAX * sizeof(brood_address);
    brood_address *const addresses = brood_allocate(size);
    if (addresses == NULL) return brood_fail(-ENOMEM, "no memory for the addresses to dial");
    const brood_lookup_options lookup = {.type = options->type, .family = options->family};
    int result = brood_lookup(endpoint, addresses, BROOD_DIAL_MAX, &lookup);
    if (result > 0) {
        result = brood_dial_addresses(addresses, (size_t)result, options);
        if (result != -ECANCELED) brood_errors_wrap(result, "dial %s", endpoint);
    }
    brood_release(addresses, size);
    return result;
}

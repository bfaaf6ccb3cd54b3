// Channels: the descriptors whose every end is inside the simulation.
//
// Their bytes travel through the kernel's pipes and Unix socket pairs, which are only memory: what
// one call writes, the next can read, and no timer or other thread takes part. So they are
// deterministic, and plain system calls still work on them. A TCP socket becomes one end of such a
// pair when it connects, and a listener becomes an eventfd; this table keeps their addresses.
#pragma once
#include "io/fifo.h"
#include "io/operation.h"
#include "sim/state.h"

#include <brood/net.h>

enum channel_role {
    CHANNEL_PIPE,
    CHANNEL_MESSAGES, // an end of a socket pair that is no stream
    CHANNEL_UNCONNECTED,
    CHANNEL_CONNECTED,
    CHANNEL_LISTENER,
};

struct channel {
    int fd;
    ino_t inode; // tells whether the program has closed `fd` behind our back
    enum channel_role role;
    struct channel *peer; // NULL once that has been closed
    bool reset;           // and no call has reported that yet
    bool shares_port, ipv6_only;
    brood_address local, remote; // without a length where the kernel's own are right
    struct fifo backlog;         // a listener's connections, until they are accepted
    struct link link;            // in a backlog, or for a listener in `listeners`
};

static inline void channels_join(struct channel *first, struct channel *second) {
    first->peer = second;
    second->peer = first;
}

// sim/channel.c

// Returns the channel of `fd`, or NULL if it has none. It is good until the task next switches.
struct channel *brood__channel_find(struct simulation *simulation, int fd);

// Records `fd`, which has just come to mean a new file. Returns NULL if there is no memory.
struct channel *brood__channel_add(struct simulation *simulation, int fd, enum channel_role role);

// Forgets every channel. Returns how many the program had left open.
size_t brood__channels_clear(struct simulation *simulation);
void brood__channels_destroy(struct simulation *simulation);

// Breaks a connection in both directions.
void brood__channel_reset(struct channel *channel);

// sim/network.c

// If the program has made the socket listen with listen(2) itself, simulates that listener.
void brood__adopt_listener(struct simulation *simulation, const struct channel *channel);

int brood__simulated_connect(struct operation *operation);
int brood__simulated_accept(struct operation *operation);

// sim/faults.c

// Reads BROOD_FAULTS. Returns 0 or an error made with brood_fail().
int brood__faults_from_environment(brood_faults *faults);

// Runs `perform` for an operation on a channel, with whatever faults are drawn for it.
int brood__perform_with_faults(struct operation *operation, enum channel_role role,
                               int (*perform)(struct operation *operation));

// sim/shorten.c

// Makes a transfer that moves less than it could.
int brood__perform_short(struct operation *operation, enum channel_role role);

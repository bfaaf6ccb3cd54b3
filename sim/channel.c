// The table of channels.
#include "sim/channel.h"

#include "core/memory.h"
#include "io/simulation.h"

#include <brood/errors.h>
#include <string.h>
#include <unistd.h>

enum { FEWEST_SLOTS = 64 };

static ino_t inode_of(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static struct channel *slot_of(const struct simulation *simulation, int fd) {
    return (size_t)fd < simulation->channel_slots ? simulation->channels[fd] : NULL;
}

static void discard(struct simulation *simulation, struct channel *channel) {
    if (channel->peer) channel->peer->peer = NULL;
    simulation->channels[channel->fd] = NULL;
    simulation->channel_count--;
    brood_release(channel, sizeof *channel);
}

static void forget(struct simulation *simulation, struct channel *channel) {
    if (channel->role == CHANNEL_LISTENER) list_remove(&channel->link);
    while (channel->backlog.first) {
        struct channel *const unaccepted =
            container_of(channel->backlog.first, struct channel, link);
        fifo_remove(&channel->backlog, &unaccepted->link);
        brood__channel_reset(unaccepted);
        close(unaccepted->fd);
        discard(simulation, unaccepted);
    }
    discard(simulation, channel);
}

struct channel *brood__channel_find(struct simulation *simulation, int fd) {
    struct channel *const channel = slot_of(simulation, fd);
    if (!channel || channel->inode == inode_of(fd)) return channel;
    forget(simulation, channel);
    return NULL;
}

static bool make_slot(struct simulation *simulation, int fd) {
    if ((size_t)fd < simulation->channel_slots) return true;
    size_t slots = FEWEST_SLOTS;
    while (slots <= (size_t)fd) slots *= 2;
    struct channel **const larger = brood__allocate_zeroed(slots * sizeof(struct channel *));
    if (!larger) return false;
    const size_t old_size = simulation->channel_slots * sizeof(struct channel *);
    if (old_size) memcpy(larger, simulation->channels, old_size);
    brood_release(simulation->channels, old_size);
    simulation->channels = larger;
    simulation->channel_slots = slots;
    return true;
}

struct channel *brood__channel_add(struct simulation *simulation, int fd, enum channel_role role) {
    if (slot_of(simulation, fd)) forget(simulation, slot_of(simulation, fd));
    struct channel *const channel =
        make_slot(simulation, fd) ? brood_allocate(sizeof *channel) : NULL;
    if (!channel) {
        brood_fail(-ENOMEM, "out of memory for a simulated pipe or socket");
        return NULL;
    }
    *channel = (struct channel){.fd = fd, .inode = inode_of(fd), .role = role};
    simulation->channel_count++;
    return simulation->channels[fd] = channel;
}

size_t brood__channels_clear(struct simulation *simulation) {
    size_t open = 0;
    while (simulation->listeners) { // first, because they own their backlogs
        const int fd = container_of(simulation->listeners, struct channel, link)->fd;
        struct channel *const listener = brood__channel_find(simulation, fd);
        if (listener) forget(simulation, listener);
        open += listener != NULL;
    }
    for (int fd = 0; simulation->channel_count > 0; fd++) {
        struct channel *const channel = brood__channel_find(simulation, fd);
        if (channel) forget(simulation, channel);
        open += channel != NULL;
    }
    simulation->ports_used = 0;
    return open;
}

void brood__channels_destroy(struct simulation *simulation) {
    brood__channels_clear(simulation);
    brood_release(simulation->channels, simulation->channel_slots * sizeof(struct channel *));
}

void brood__channel_reset(struct channel *channel) {
    shutdown(channel->fd, SHUT_RDWR);
    channel->reset = true;
    if (channel->peer) channel->peer->reset = true;
}

static bool is_stream(int type) {
    return (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
}

int brood__simulation_add_socket(struct simulation *simulation, int fd, int domain, int type) {
    const bool known = domain == AF_INET || domain == AF_INET6 || domain == AF_UNIX;
    if (!known || !is_stream(type) || brood__channel_add(simulation, fd, CHANNEL_UNCONNECTED))
        return fd;
    brood_close(fd);
    return -ENOMEM;
}

int brood__simulation_add_pair(struct simulation *simulation, const int ends[2], int type) {
    const enum channel_role of_sockets = is_stream(type) ? CHANNEL_CONNECTED : CHANNEL_MESSAGES;
    const enum channel_role role = type ? of_sockets : CHANNEL_PIPE;
    struct channel *const first = brood__channel_add(simulation, ends[0], role);
    struct channel *const second = first ? brood__channel_add(simulation, ends[1], role) : NULL;
    if (!second) {
        brood_close(ends[0]);
        brood_close(ends[1]);
        return -ENOMEM;
    }
    channels_join(first, second);
    return 0;
}

static bool resets_on_close(const struct channel *channel) {
    struct linger linger = {0};
    if (channel->role == CHANNEL_CONNECTED)
        getsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger});
    return linger.l_onoff && linger.l_linger == 0;
}

void brood__simulation_closing(struct simulation *simulation, int fd) {
    struct channel *const channel = brood__channel_find(simulation, fd);
    if (!channel) return;
    if (resets_on_close(channel)) brood__channel_reset(channel);
    forget(simulation, channel);
    simulation->did_io = true;
}

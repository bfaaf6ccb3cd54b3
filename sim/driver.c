// The simulated driver: one epoll driver that all the workers share, with its steps replaced.
// File calls are made on the spot, so that neither the disk nor the page cache shapes the schedule.
#include "io/epoll/poller.h"
#include "io/simulation.h"
#include "sim/channel.h"

#include <brood/memory.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// How long the other tasks stand still for a call on the blocking pool.
#define PATIENCE_WITH_POOL BROOD_SEC(1)

static bool moves_bytes(enum operation_code code) {
    switch (code) {
    case OPERATION_READ:
    case OPERATION_WRITE:
    case OPERATION_RECV:
    case OPERATION_RECV_ALLOCATED:
    case OPERATION_RECVMSG:
    case OPERATION_SEND:
    case OPERATION_SEND_ZERO_COPY:
    case OPERATION_SENDMSG:
    case OPERATION_SENDFILE:
    case OPERATION_SPLICE:
        return true;
    default:
        return false;
    }
}

static int perform_on_channel(struct operation *operation, enum channel_role role) {
    if (role == CHANNEL_LISTENER) {
        if (operation->code != OPERATION_ACCEPT) return -ENOTCONN;
        return brood__perform_with_faults(operation, role, brood__simulated_accept);
    }
    if (role == CHANNEL_UNCONNECTED && operation->code == OPERATION_CONNECT)
        return brood__perform_with_faults(operation, role, brood__simulated_connect);
    if (role == CHANNEL_CONNECTED && operation->code == OPERATION_CONNECT) return -EISCONN;
    if (!moves_bytes(operation->code)) return brood__native_perform(operation);
    return brood__perform_with_faults(operation, role, brood__native_perform);
}

static const struct channel *channel_in_use(struct simulation *simulation, int fd) {
    const struct channel *const channel = brood__channel_find(simulation, fd);
    if (!channel || channel->role != CHANNEL_UNCONNECTED) return channel;
    brood__adopt_listener(simulation, channel);
    return brood__channel_find(simulation, fd);
}

static int perform(struct operation *operation) {
    struct simulation *const simulation = operation->worker->simulation;
    simulation->did_io = true;
    const struct channel *const channel =
        operation->descriptor ? channel_in_use(simulation, operation->fd) : NULL;
    if (channel) return perform_on_channel(operation, channel->role);
    const bool transfers = operation->code == OPERATION_READ || operation->code == OPERATION_WRITE;
    if (transfers && brood__descriptor_classify(operation->fd) == KIND_FILE)
        return brood__system_call(operation);
    return brood__native_perform(operation);
}

// An end whose peer has been closed would be ready, unless a child process has that peer too.
static bool is_inside(struct simulation *simulation, int fd) {
    const struct channel *const channel = channel_in_use(simulation, fd);
    if (!channel || channel->role == CHANNEL_LISTENER) return channel != NULL;
    return channel->peer && brood__channel_find(simulation, channel->peer->fd);
}

static bool is_eventfd(int fd) {
    static const char expected[] = "anon_inode:[eventfd]";
    char path[32];
    char target[sizeof expected + 1] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof expected) > 0 && strcmp(target, expected) == 0;
}

static int await(struct operation *operation, const struct pollfd *set, size_t count) {
    struct simulation *const simulation = operation->worker->simulation;
    bool outside = false;
    bool bell = false;
    for (size_t i = 0; i < count && !outside; i++) {
        if (set[i].fd < 0 || is_inside(simulation, set[i].fd)) continue;
        bell = is_eventfd(set[i].fd);
        outside = !bell;
    }
    simulation->outside_waits += outside;
    simulation->bell_waits += bell;
    const int result = brood__poller_await(operation, set, count);
    simulation->outside_waits -= outside;
    simulation->bell_waits -= bell;
    simulation->did_io = true;
    return result;
}

// The pool's thread wakes the task by a message. Having that before anything else runs makes the
// call one step of the schedule. Behind a call that has outstayed this, there is no order to keep.
static void hold_still_for(struct task *task) {
    struct worker *const worker = task->worker;
    if (worker->simulation->outside_waits > 0) return;
    const brood_time until = clock_monotonic() + PATIENCE_WITH_POOL;
    // The waits below collect events only if the pool is slow, so leave them none to collect.
    worker->driver->methods->wait(worker->driver, 0);
    for (;;) {
        store_ordered(&worker->asleep, true);
        brood__read_mail(worker);
        if (task->state == TASK_WOKEN_EARLY || clock_monotonic() >= until) break;
        worker->driver->methods->wait(worker->driver, until);
    }
    store_ordered(&worker->asleep, false);
}

int brood__simulation_await_pool(struct task *task, abort_hook abort, void *arg) {
    struct simulation *const simulation = task->worker->simulation;
    hold_still_for(task);
    simulation->outside_waits++;
    const int result = brood__park(task, "blocking pool", abort, arg);
    simulation->outside_waits--;
    return result;
}

static void destroy(struct simulation *simulation) {
    brood__channels_destroy(simulation);
    brood__scheduler_destroy(simulation);
    brood_release(simulation, sizeof *simulation);
}

static void close_driver(struct driver *driver) {
    struct simulation *const simulation =
        container_of(driver, struct poller, native.io.base)->worker->simulation;
    if (this_simulation() == simulation) brood__simulation_settle(simulation);
    destroy(simulation);
    brood__epoll_methods.close(driver);
}

static void take_over(struct simulation *simulation, struct worker *first) {
    simulation->methods = brood__epoll_methods;
    simulation->methods.kind = BROOD_DRIVER_SIMULATED;
    simulation->methods.close = close_driver;
    first->driver->methods = &simulation->methods;
    io_driver_of(first)->perform = perform;
    native_driver_of(first)->await = await;
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        worker_at(simulation, i)->driver = first->driver;
        worker_at(simulation, i)->simulation = simulation;
    }
}

int brood__simulation_open(struct worker *first) {
    struct simulation *const simulation = brood_allocate(sizeof *simulation);
    if (!simulation) return brood__driver_fail("allocating a simulation", -ENOMEM);
    *simulation = (struct simulation){.runtime = first->runtime};
    int result = brood__faults_from_environment(&simulation->first_faults);
    if (result == 0 && !brood__scheduler_init(simulation))
        result = brood__driver_fail("allocating a simulation", -ENOMEM);
    if (result == 0) result = brood__epoll_methods.open(first);
    if (result < 0) {
        destroy(simulation);
        return result;
    }
    take_over(simulation, first);
    brood__simulation_rewind(simulation);
    return 0;
}

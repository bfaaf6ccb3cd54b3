// The simulated driver: one epoll driver that all the workers share, with its steps replaced.
// File calls are made on the spot, so that neither the disk nor the page cache shapes the schedule.
#include "io/epoll/poller.h"
#include "io/simulation.h"
#include "sim/state.h"

#include <brood/memory.h>

// How long the other tasks stand still for a call on the blocking pool.
#define PATIENCE_WITH_POOL BROOD_SEC(1)

static int perform(struct operation *operation) {
    operation->worker->simulation->did_io = true;
    const bool transfers = operation->code == OPERATION_READ || operation->code == OPERATION_WRITE;
    if (transfers && brood__descriptor_classify(operation->fd) == KIND_FILE)
        return brood__system_call(operation);
    return brood__native_perform(operation);
}

static int await(struct operation *operation, const struct pollfd *set, size_t count) {
    struct simulation *const simulation = operation->worker->simulation;
    simulation->outside_waits++;
    const int result = brood__poller_await(operation, set, count);
    simulation->outside_waits--;
    return result;
}

// The pool's thread wakes the task by a message. Having that before anything else runs makes the
// call one step of the schedule. Behind a call that has outstayed this, there is no order to keep.
static void hold_still_for(struct task *task) {
    struct worker *const worker = task->worker;
    if (worker->simulation->outside_waits > 0) return;
    const brood_time until = clock_monotonic() + PATIENCE_WITH_POOL;
    // The waits below collect events only if the pool is slow, so leave them none to collect.
    brood__poll_descriptors(worker->simulation);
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
    brood__scheduler_destroy(simulation);
    brood_release(simulation, sizeof *simulation);
}

static void close_driver(struct driver *driver) {
    struct simulation *const simulation =
        container_of(driver, struct poller, native.io.base)->worker->simulation;
    if (this_worker() && this_worker()->simulation == simulation)
        brood__simulation_settle(simulation);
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
    const int result = brood__scheduler_init(simulation)
                           ? brood__epoll_methods.open(first)
                           : brood__driver_fail("allocating a simulation", -ENOMEM);
    if (result < 0) {
        destroy(simulation);
        return result;
    }
    take_over(simulation, first);
    brood__simulation_rewind(simulation);
    return 0;
}

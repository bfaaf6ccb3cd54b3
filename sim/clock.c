// The virtual clock. It stands still while any task can run, and jumps to the next timer when none
// can. There are two exceptions, without which correct programs would fail:
//
//   tasks that never all wait, such as one that spins until a deadline, make it creep
//   while a task waits for something real, such as a subprocess, it keeps real time
#include "sim/state.h"

#include <sys/stat.h>

#define START BROOD_SEC(1000)
#define CREEP 100 // nanoseconds per reading
#define PATIENCE_WITH_THREADS BROOD_SEC(1)
enum { FREE_READINGS = 100000 };

void brood__clock_rewind(struct simulation *simulation) {
    simulation->now = START;
    simulation->readings = 0;
    simulation->deadlocks = 0;
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        struct worker *const worker = worker_at(simulation, i);
        brood__timers_next(&worker->timers); // forgets the slots of stopped timers
        brood__timers_init(&worker->timers, worker->now = START);
    }
}

brood_time brood__simulation_clock(struct simulation *simulation) {
    if (++simulation->readings > FREE_READINGS && simulation->now < BROOD_FOREVER - CREEP)
        simulation->now += CREEP;
    return simulation->now;
}

static bool has_news(const struct simulation *simulation) {
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        const struct worker *const worker = worker_at(simulation, i);
        if (load_ordered(&worker->inbox.newest) || load_ordered(&worker->offers.newest) ||
            worker->ready->next) {
            return true;
        }
    }
    return false;
}

static void set_asleep(const struct simulation *simulation, bool asleep) {
    for (unsigned i = 0; i < worker_count(simulation); i++)
        store_ordered(&worker_at(simulation, i)->asleep, asleep);
}

// Sleeps until another thread or a descriptor has news, or the real clock reaches `until`.
static void await_outside(struct simulation *simulation, brood_time until) {
    struct driver *const driver = worker_at(simulation, 0)->driver;
    set_asleep(simulation, true);
    while (!has_news(simulation) && clock_monotonic() < until) driver->methods->wait(driver, until);
    set_asleep(simulation, false);
}

static void keep_real_time(struct simulation *simulation, brood_time next_timer) {
    const brood_time began = clock_monotonic();
    const brood_time most = time_max(next_timer - simulation->now, 0);
    await_outside(simulation, next_timer == BROOD_FOREVER ? next_timer : time_add(began, most));
    simulation->now += time_min(clock_monotonic() - began, most);
}

// The directory has a link for each thread, beside its own two.
static bool has_other_threads(void) {
    struct stat threads;
    return stat("/proc/self/task", &threads) != 0 || threads.st_nlink > 3;
}

// No timer is left, so only a signal or another thread could still wake a task.
static void await_rescue(struct simulation *simulation) {
    const struct brood_runtime *const runtime = simulation->runtime;
    const bool takes_work = !runtime->borrowed && !runtime->group.joining;
    if (takes_work || (simulation->bell_waits > 0 && !simulation->exploring)) {
        await_outside(simulation, BROOD_FOREVER);
        return;
    }
    if (!simulation->deadlocks && has_other_threads())
        await_outside(simulation, clock_monotonic() + PATIENCE_WITH_THREADS);
    if (!has_news(simulation)) brood__end_deadlock(simulation);
}

void brood__simulation_idle(struct simulation *simulation) {
    brood_time next_timer = BROOD_FOREVER;
    for (unsigned i = 0; i < worker_count(simulation); i++)
        next_timer = time_min(next_timer, brood__timers_next(&worker_at(simulation, i)->timers));
    simulation->readings = 0;
    if (simulation->outside_waits > 0) {
        keep_real_time(simulation, next_timer);
    } else if (next_timer != BROOD_FOREVER) {
        simulation->now = time_max(simulation->now, next_timer);
    } else {
        await_rescue(simulation);
    }
}

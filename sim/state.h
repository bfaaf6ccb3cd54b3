// A simulation. One thread owns all of it, and takes the part of each of the runtime's workers in
// turn. Nothing here may depend on an address, on real time or on the machine, except while a task
// waits for the world outside.
#pragma once
#include "core/runtime.h"
#include "core/scheduler.h"
#include "core/simulation.h"
#include "sim/random.h"

#include <brood/simulation.h>

// Something that could run next.
struct candidate {
    struct worker *worker; // whose queue it came from
    union {
        struct runnable *runnable; // bound to that worker
        struct job job;            // free to start on any
    };
};

// Oldest first, roughly.
struct candidates {
    struct candidate *entries;
    size_t count, capacity;
};

// How one seed leans, each in sixteenths. Some bugs need tasks to alternate at every call and
// others need one task to get far ahead, so no single setting would do.
struct temper {
    unsigned preempt; // a blocking call lets others run first
    unsigned hurry;   // what became ready last runs next
    unsigned steal;   // a new task starts on a worker chosen at random
};

struct simulation {
    struct brood_runtime *runtime;
    struct random random;
    struct driver_methods methods;

    // sim/scheduler.c
    struct temper temper;
    struct candidates ready, unstarted;
    struct runnable *stoppers; // one for each worker
    uint64_t ended_before;     // the running worker's count of ended tasks, when the step began
    unsigned steps_unpolled;
    bool did_io; // since the last look at the descriptors

    // sim/clock.c
    brood_time now;
    uint64_t readings;    // since every task last waited
    size_t outside_waits; // tasks that wait for something real that takes time
    size_t bell_waits;    // tasks that wait for a signal or an eventfd, which may never ring
    unsigned deadlocks;   // how often every task has been found waiting for ever

    // sim/channel.h
    struct channel **channels; // by descriptor
    size_t channel_slots, channel_count;
    struct link *listeners;
    unsigned ports_used;
    brood_faults faults, first_faults;

    bool exploring, sweeping;
    struct sweep *sweep; // while the swept function runs
};

static inline unsigned worker_count(const struct simulation *simulation) {
    return simulation->runtime->config.workers;
}

static inline struct worker *worker_at(const struct simulation *simulation, uint64_t index) {
    return &simulation->runtime->workers[index];
}

// sim/scheduler.c

// Returns false if there is no memory. The scheduler can be destroyed either way.
bool brood__scheduler_init(struct simulation *simulation);
void brood__scheduler_destroy(struct simulation *simulation);

// Puts a simulation that has no tasks in the state in which its runtime's seed begins.
void brood__simulation_rewind(struct simulation *simulation);

// Handles the messages that are left once every task has ended.
void brood__simulation_settle(struct simulation *simulation);

// sim/clock.c

void brood__clock_rewind(struct simulation *simulation);

// Every task waits: moves the clock, waits for the world outside, or ends a deadlock.
void brood__simulation_idle(struct simulation *simulation);

// sim/deadlock.c

// Reports who waits on what, and cancels the waits.
void brood__end_deadlock(struct simulation *simulation);

// sim/config.c

// Leaves `seed` alone if BROOD_SEED is not set. Returns 0 or an error made with brood_fail().
int brood__seed_from_environment(uint64_t *seed);

// sim/sweep.c

// The task is beginning a blocking call. Returns whether that is the one to cancel at.
bool brood__sweep_count_call(struct sweep *sweep, const struct task *task);

// Cancels the function if that call has begun.
void brood__sweep_strike_if_due(struct sweep *sweep);

// Logs where a sweep has got to, if there is one.
void brood__sweep_report(const struct simulation *simulation);

// A worker: one thread's tasks, timers and driver. The fields are grouped by who writes them, and
// each group has its own cache lines.
#pragma once
#include "core/clock.h"
#include "core/driver.h"
#include "core/observer.h"
#include "core/simulation.h"
#include "core/stack.h"

#include <pthread.h>
#include <stdalign.h>

// Written by the worker with count_up(), read by anyone. The fields of brood_stats.
struct counters {
    _Atomic uint64_t tasks_started, tasks_ended, steals, placements, sleeps;
    _Atomic uint64_t submissions, linked_timeouts, cancel_requests;
};

// The C++ runtime's per-thread state, as the Itanium ABI lays it out.
struct exception_state {
    void *caught;
    unsigned uncaught;
};

typedef struct exception_state *(*exception_state_fn)(void); // returns the calling thread's

// What this worker has seen of tasks that run one function; see core/placement.c.
struct habit {
    brood_fn fn;
    uint32_t residents;
    brood_time brief_until;
};

enum { HABIT_BITS = 7 };

// When thieves first saw a worker's deque or offers in their present state; see core/steal.c.
struct sighting {
    _Atomic uint64_t state;
    _Atomic brood_time since;
};

struct worker {
    // The owner's, and hot.
    alignas(CACHE_LINE) struct task *current; // NULL on the worker's own stack
    int budget;                               // calls left before the next look at the clock

    struct message *ready, **ready_end; // runnables, first in, first out
    struct message *owed;               // ready tasks up to this one go before any new job
    int *errno_slot;
    const struct exception_state *switch_check; // `exceptions`, or with a recorder one never clear
    float_modes default_modes;
    bool crowded; // it has residents, and other workers to share them with
    struct counters counters;
    struct context context; // the worker's own stack, where core/worker.c runs
    struct stack_pool stacks;

    // The owner's.
    struct brood_runtime *runtime;
    struct driver *driver;
    struct simulation *simulation; // NULL unless simulated
    struct recorder *recorder;     // NULL unless delays are measured or a trace is written
    unsigned index;
    int allowance;  // what `budget` is refilled to
    brood_time now; // the last reading of the clock
    brood_time ticked_at, turn_ends;
    struct task *reserve;     // runs the tasks that get no stack
    struct task *interrupted; // ended the last turn, and is ready but not yet queued
    struct task *departing;   // to be sent to `destination` once it is off its stack
    struct worker *destination;
    struct shadow_table shadows;
    struct scope orphanage; // the parent of top shadows, and of tasks that get no shadow
    struct exception_state *exceptions, no_exceptions;
    uint64_t next_identity;
    uint32_t select_turns;
    uint32_t linger_probe;
    int linger_credit;
    unsigned cursor; // which worker to look at next
    bool contacted;  // another thread has sent or lost work to it since it was last idle
    brood_time spin_limit, patience, stole_at;
    brood_time patrol_at;
    unsigned patrolled; // the worker that it last looked at
    uint64_t buried_state;
    brood_time rescue_at;
    unsigned rescued_trees;
    void *signal_stack;
    pthread_t thread;
    pid_t thread_id; // 0 if it is simulated on another's thread

    // Written by the owner, read by thieves.
    alignas(CACHE_LINE) struct deque deque;
    atomic_bool advertised; // idle workers know to watch it; they may clear this

    // Written by the owner, read when placing tasks.
    alignas(CACHE_LINE) _Atomic uint32_t residents;
    _Atomic uint32_t adoptions; // how often `offers` has been emptied

    // Written by anyone with something to tell the owner.
    alignas(CACHE_LINE) struct inbox inbox;
    atomic_bool asleep;
    atomic_bool stopping;

    // Written by anyone with a task to give, and by threads of other runtimes or of none.
    alignas(CACHE_LINE) struct inbox offers; // orders that an idle worker may still take over
    _Atomic uint32_t incoming;               // orders placed here that have not started
    _Atomic uint32_t visitors;               // foreign threads in the middle of a post

    // Written by thieves.
    alignas(CACHE_LINE) struct sighting deque_sighting, offers_sighting;

    // The owner's, and large.
    alignas(CACHE_LINE) struct timer_wheel timers;
    struct habit habits[1 << HABIT_BITS];

    // The owner's, for core/checkers.c.
    void *fake_stack;
    struct stack_bounds leak_root;
};

extern __thread struct worker *brood__this_worker __attribute__((tls_model("initial-exec")));

// Returns the calling thread's worker, or NULL. In assembly, so that the compiler cannot carry one
// thread's address across a move to another.
ALWAYS_INLINE struct worker *this_worker(void) {
    struct worker *worker = NULL;
#if defined(__x86_64__)
    __asm__ volatile("movq brood__this_worker@gottpoff(%%rip), %0\n\t"
                     "movq %%fs:(%0), %0"
                     : "=r"(worker)
                     :
                     : "memory");
#else
    uintptr_t offset = 0;
    __asm__ volatile("mrs %0, tpidr_el0\n\t"
                     "adrp %1, :gottprel:brood__this_worker\n\t"
                     "ldr %1, [%1, #:gottprel_lo12:brood__this_worker]\n\t"
                     "ldr %0, [%0, %1]"
                     : "=&r"(worker), "=&r"(offset)
                     :
                     : "memory");
#endif
    return worker;
}

// Returns the simulation that the calling thread is running, or NULL.
static inline struct simulation *this_simulation(void) {
    const struct worker *const worker = this_worker();
    return worker ? worker->simulation : NULL;
}

// Reads the worker's clock, and remembers the reading.
static inline brood_time worker_clock(struct worker *worker) {
    worker->now = unlikely(worker->simulation) ? brood__simulation_clock(worker->simulation)
                                               : clock_monotonic();
    return worker->now;
}

// Sets up what needs no thread. The struct is zeroed. Returns 0 or an error made with brood_fail().
int brood__worker_init(struct worker *worker, struct brood_runtime *runtime, unsigned index);
void brood__worker_destroy(struct worker *worker);

// Makes the calling thread the worker's, or nobody's.
void brood__worker_enter(struct worker *worker);
void brood__worker_leave(void);

// Collects messages, I/O and timers, then runs tasks for one slice. Returns false if it is idle.
bool brood__worker_turn(struct worker *worker);

// From the worker's own stack: runs tasks, starting with this one, until they switch back.
void brood__worker_switch(struct worker *worker, struct task *task);

// Takes turns, steals and sleeps until the runtime stops.
void brood__worker_run(struct worker *worker);

// Sends a message and wakes the worker. Any thread that knows the worker to be alive at the call.
void brood__post(struct worker *worker, struct message *message);

// Handles the worker's own messages.
void brood__read_mail(struct worker *worker);

// Reads the clock and fires the timers that are due.
void brood__fire_timers(struct worker *worker);

// Refills the budget and fires timers. Returns whether the turn is over.
bool brood__worker_tick(struct worker *worker);

// Ends the worker's sleep, if any. It follows a sequentially consistent write that the worker
// checks before sleeping.
static inline void worker_rouse(struct worker *worker) {
    if (load_ordered(&worker->asleep) && exchange(&worker->asleep, false)) {
        worker->driver->methods->wake(worker->driver);
    }
}

ALWAYS_INLINE void ready_push(struct worker *worker, struct runnable *runnable) {
    runnable->message.next = NULL;
    *worker->ready_end = &runnable->message;
    worker->ready_end = &runnable->message.next;
}

ALWAYS_INLINE void ready_push_first(struct worker *worker, struct runnable *runnable) {
    runnable->message.next = worker->ready;
    if (!worker->ready) worker->ready_end = &runnable->message.next;
    worker->ready = &runnable->message;
}

// The queue must not be empty.
ALWAYS_INLINE struct runnable *ready_pop(struct worker *worker) {
    struct message *const first = worker->ready;
    worker->ready = first->next;
    if (!first->next) worker->ready_end = &worker->ready;
    if (unlikely(first == worker->owed)) worker->owed = NULL;
    return container_of(first, struct runnable, message);
}

static inline void requeue_interrupted(struct worker *worker) {
    if (worker->interrupted) ready_push(worker, &worker->interrupted->runnable);
    worker->interrupted = NULL;
}

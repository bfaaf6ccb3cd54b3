// What runs next on a worker, and the switch to it.
//
// Tasks switch straight to one another, and return to the worker's own stack only when nothing is
// runnable or the turn is over. Within a turn the order is: the tasks that were ready when it
// began, then the newest job (so a joiner's children run first, and fork-join is depth-first), then
// the other ready tasks. The end of the last child switches straight to its joiner.
#pragma once
#include "core/checkers.h"
#include "core/order.h"
#include "core/wait.h"

// Gives a job a stack, or the reserve stack if there is none. Returns the task to switch to.
struct task *brood__task_for(struct worker *worker, struct job job);

// Returns the task to switch to for an entry of the worker's ready queue.
ALWAYS_INLINE struct task *task_of_runnable(struct worker *worker, struct runnable *runnable) {
    if (runnable->started) return container_of(runnable, struct task, runnable);
    return brood__task_for(worker, order_job(order_of(&runnable->message)));
}

// next_task() when that may mean starting one.
struct task *brood__next_task(struct worker *worker);

// Whether the ready queue starts with a task to resume, and there is no job to weigh against it.
ALWAYS_INLINE bool ready_task_is_next(const struct worker *worker) {
    const struct message *const first = worker->ready;
    return first && deque_length(&worker->deque) <= 0 &&
           likely(container_of(first, struct runnable, message)->started);
}

// Returns the task to switch to, or NULL if there is none.
ALWAYS_INLINE struct task *next_task(struct worker *worker) {
    if (!ready_task_is_next(worker)) return brood__next_task(worker);
    struct task *const next = container_of(ready_pop(worker), struct task, runnable);
    if (worker->ready) task_prefetch(container_of(worker->ready, struct task, runnable.message));
    return next;
}

// Switches to `next`, or if that is NULL to the worker's own stack. No C++ exception is in flight.
ALWAYS_INLINE void switch_bare(struct worker *worker, struct context *from, struct task *next) {
    worker->current = next;
    if (unlikely(asan_present())) {
        brood__asan_switch(worker, from, next);
    } else {
        context_switch(from, next ? &next->context : &worker->context);
    }
}

// The switch for when a C++ exception is in flight, or the worker has a recorder.
void brood__switch_with_care(struct worker *worker, struct context *from, struct task *next);

// Is switch_bare(), keeping what each task has to itself: errno, the floating-point modes and the
// C++ exceptions in flight. Returns the worker, which is another after a move.
ALWAYS_INLINE struct worker *switch_keeping_state(struct worker *worker, struct context *from,
                                                  struct task *next) {
    const int error = *worker->errno_slot;
    float_modes modes;
    float_modes_save(&modes);
    if (unlikely((uintptr_t)worker->switch_check->caught | worker->switch_check->uncaught)) {
        brood__switch_with_care(worker, from, next);
    } else {
        switch_bare(worker, from, next);
    }
    float_modes_restore(&modes);
    worker = this_worker();
    *worker->errno_slot = error;
    return worker;
}

// Returns the task's worker when the task is next switched to.
ALWAYS_INLINE struct worker *task_suspend(struct worker *worker, struct task *task,
                                          struct task *next) {
    return switch_keeping_state(worker, &task->context, next);
}

// A task's function has returned: `expected` must be its innermost scope.
ALWAYS_INLINE void task_check_closed(const struct task *task, const struct scope *expected) {
    if (unlikely(task->scope != expected))
        brood__panic("it returned with a scope or group still open");
}

// Stealing (core/steal.c, core/idle.c).

void brood__advertise(struct worker *worker);

// Follows a push to the worker's own deque: makes sure that an idle worker, if any, is watching it.
ALWAYS_INLINE void advertise_jobs(struct worker *worker) {
    fence_light(); // against a watcher that clears the flag and then looks at the deque
    if (unlikely(!load_relaxed(&worker->advertised))) brood__advertise(worker);
}

// Changes whenever the deque's oldest job does. The low bit says whether there is one.
static inline uint64_t deque_state(const struct deque *deque) {
    const uint32_t changes = load_relaxed(&deque->emptyings) + top_index(load_relaxed(&deque->top));
    return (uint64_t)changes << 1 | (deque_length(deque) > 0);
}

// Looks at a few of the workers that have advertised, and takes work that has sat long enough. If
// it takes none, `*ripe_at` is when what it saw will have, or BROOD_FOREVER.
bool brood__steal(struct worker *worker, brood_time *ripe_at);

// Now and then between turns: looks at one advertiser, so that tasks left with a worker that is
// held up still start when no worker is ever idle.
void brood__patrol(struct worker *worker);

// Wakes one sleeping worker to look for work, if there is one.
void brood__summon(struct brood_runtime *runtime);

// Spins, steals and sleeps until the worker has something to do.
void brood__worker_idle(struct worker *worker);

static inline bool worker_has_work(const struct worker *worker) {
    return worker->ready || deque_length(&worker->deque) > 0 ||
           load_ordered(&worker->inbox.newest) || load_ordered(&worker->offers.newest) ||
           load_ordered(&worker->stopping);
}

// A job that was started out of turn is about to wait for children of its own.
void brood__note_rescued_tree(struct task *task);

// Placement (core/placement.c).

void brood__become_resident(struct task *task);
void brood__end_residence(struct task *task);

// Leaves a job that the worker was about to start to a lighter one, if that is worth it.
bool brood__place(struct worker *worker, struct job job);

// `near` is the caller's worker, or NULL.
struct worker *brood__lightest_worker(struct brood_runtime *runtime, struct worker *near);

// Gives another worker an order, which idle workers take over if it does not get to it. Any thread.
void brood__offer(struct worker *worker, struct order *order);

// Moves `from`'s offers to the caller's own worker. Returns how many there were.
size_t brood__adopt_offers(struct worker *worker, struct worker *from);

// Queues an order on the caller's own worker, for it to start or others to steal.
void brood__order_keep(struct worker *worker, struct order *order);

static inline void order_place_on(struct order *order, struct worker *worker) {
    order->placed_on = worker;
    fetch_add(&worker->incoming, 1);
}

// The one way to wait. Every blocking call has this shape:
//
//     struct task *const task = require_task(__func__);
//     int result = checkpoint(task);                  // cancelled: no effect at all
//     if (result < 0 || done without waiting) return result;
//     result = may_wait(task);                        // a starved task cannot
//     if (result < 0) return result;
//     start the operation, whose end calls brood__wake(task) exactly once
//     result = brood__park(task, "what", abort_hook, operation);
//
// If the hook answers "not yet" and the operation then ends as cancelled, return cut_short(task).
#pragma once
#include "core/panic.h"
#include "core/worker.h"

#include <errno.h>

// Returns the calling task, or NULL.
ALWAYS_INLINE struct task *this_task(void) {
    const struct worker *const worker = this_worker();
    return worker ? worker->current : NULL;
}

// Returns the calling task's worker, whose `current` is that task.
ALWAYS_INLINE struct worker *require_worker(const char *caller) {
    struct worker *const worker = this_worker();
    if (unlikely(!worker || !worker->current))
        brood__panic("%s() was called outside any task", caller);
    return worker;
}

ALWAYS_INLINE struct task *require_task(const char *caller) {
    return require_worker(caller)->current;
}

// Records that a call is returning -ECANCELED because its task is cancelled. Returns -ECANCELED.
static inline int cut_short(struct task *task) {
    task->scope->cut_short = true;
    return -ECANCELED;
}

int brood__checkpoint(struct task *task);

// Spends one call of the worker's budget. Returns whether there is anything for a checkpoint to do.
ALWAYS_INLINE bool checkpoint_due(struct worker *worker, const struct task *task) {
    return unlikely(--worker->budget <= 0 || inbox_has_mail(&worker->inbox) ||
                    task->scope->cancelled);
}

// Returns 0 or -ECANCELED. It lets other tasks run if this one has had its turn.
ALWAYS_INLINE int checkpoint(struct task *task) {
    return checkpoint_due(task->worker, task) ? brood__checkpoint(task) : 0;
}

// Makes the task's error say which limit it ran into. Returns -ENOMEM.
int brood__fail_starved(const struct task *task);

// Returns 0, or -ENOMEM if the task must not park.
ALWAYS_INLINE int may_wait(const struct task *task) {
    return unlikely(task->starved) ? brood__fail_starved(task) : 0;
}

// Suspends the calling task until it is woken (returns 0) or `abort` stops the wait (returns
// cut_short()). `abort` runs when the task is or becomes cancelled; NULL waits regardless.
// A wake that comes before the park is kept for it. `what` is a string literal.
int brood__park(struct task *task, const char *what, abort_hook abort, void *arg);

void brood__wake_remote(struct task *task);

// Ends the park of a task of this worker. Returns true if the caller must now queue it, and false
// if it had not parked yet.
ALWAYS_INLINE bool unpark(struct task *task) {
    if (unlikely(task->state != TASK_PARKED)) {
        if (task->state != TASK_PARKED_RECORDED) {
            task->state = TASK_WOKEN_EARLY;
            return false;
        }
        brood__record_wake(task);
    }
    task->state = TASK_RUNNING;
    task->abort = NULL;
    return true;
}

// brood__wake() for the task's own worker.
ALWAYS_INLINE void wake_local(struct task *task) {
    if (unpark(task)) ready_push(task->worker, &task->runnable);
}

// The same, but ahead of the other ready tasks. Between two of these, a task must have been to the
// back.
ALWAYS_INLINE void wake_local_first(struct task *task) {
    if (unpark(task)) ready_push_first(task->worker, &task->runnable);
}

// Ends the task's current or next park. Any thread. What the waker wrote before is visible to the
// task, and the task may be gone before this returns.
ALWAYS_INLINE void brood__wake(struct task *task) {
    if (likely(task->worker == this_worker())) {
        wake_local(task);
    } else {
        brood__wake_remote(task);
    }
}

// The earliest deadline that the task can see, in O(1), for a linked timeout. It can be wrong
// either way once a deadline has been moved, so a link that fires proves nothing: ask
// brood__notice().
static inline brood_time deadline_hint(const struct task *task) {
    return task->scope->nearest;
}

// Reads the mail and the clock, and corrects deadline_hint(). Returns 0 or cut_short(). Never
// switches.
int brood__notice(struct task *task);

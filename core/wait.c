#include "core/scheduler.h"

#include <brood/errors.h>
#include <brood/scope.h>
#include <brood/task.h>

ALWAYS_INLINE void reside(struct task *task) {
    if (unlikely(!task->resident)) brood__become_resident(task);
}

ALWAYS_INLINE int report_cancellation(struct worker *worker, struct task *task) {
    if (unlikely(inbox_has_mail(&worker->inbox))) brood__read_mail(worker);
    return unlikely(task->scope->cancelled) ? cut_short(task) : 0;
}

// A starved task may be outside the scope tree, where no news reaches it.
static void refresh_starved(struct task *task) {
    if (!brood__scope_cancelled_afar(&task->job.group->scope)) return;
    struct scope *visible = &task->root;
    do {
        visible->cancelled = true;
        visible = visible->children ? container_of(visible->children, struct scope, sibling) : NULL;
    } while (visible && !visible->shielded);
}

static void end_turn(struct worker *worker, struct task *task) {
    worker->interrupted = task;
    task_suspend(worker, task, NULL);
}

int brood__checkpoint(struct task *task) {
    struct worker *const worker = task->worker;
    if (worker->budget <= 0 && brood__worker_tick(worker) && !task->starved) {
        reside(task);
        end_turn(worker, task);
    }
    return report_cancellation(worker, task);
}

int brood_check(void) {
    struct task *const task = require_task(__func__);
    if (unlikely(task->starved)) refresh_starved(task);
    if (inbox_has_mail(&task->worker->inbox))
        brood__read_mail(task->worker); // it may start a timer
    if (task->worker->timers.earliest != BROOD_FOREVER) brood__fire_timers(task->worker);
    return report_cancellation(task->worker, task);
}

int brood__notice(struct task *task) {
    const int result = brood_check();
    task->scope->nearest = brood_deadline();
    return result;
}

int brood__fail_starved(const struct task *task) {
    if (task != task->worker->reserve) {
        return brood_fail(-ENOMEM, "out of memory to start a task that can wait (see RLIMIT_AS)");
    }
    return brood_fail(-ENOMEM,
                      "no stack could be mapped for a task (see RLIMIT_AS and vm.max_map_count)");
}

static NOINLINE int yield_unhurried(struct worker *worker, struct task *task) {
    if (task->starved) return brood_check() < 0 ? -ECANCELED : brood__fail_starved(task);
    reside(task);
    if (worker->budget <= 0 && brood__worker_tick(worker)) {
        end_turn(worker, task);
    } else {
        ready_push(worker, &task->runnable);
        struct task *const next = next_task(worker);
        if (next != task) task_suspend(worker, task, next);
    }
    return report_cancellation(worker, task);
}

int brood_yield(void) {
    struct worker *const worker = require_worker(__func__);
    struct task *const task = worker->current;
    // A starved task is never a resident.
    if (unlikely(--worker->budget <= 0 || !task->resident || !ready_task_is_next(worker))) {
        return yield_unhurried(worker, task);
    }
    // Popped first, so that finding the next stack waits for none of the push's stores.
    struct task *const next = container_of(ready_pop(worker), struct task, runnable);
    __builtin_prefetch(worker->ready);
    ready_push(worker, &task->runnable);
    return report_cancellation(task_suspend(worker, task, next), task);
}

int brood__park(struct task *task, const char *what, abort_hook abort, void *arg) {
    if (unlikely(task->state != TASK_RUNNING || task->scope->cancelled)) {
        if (task->state == TASK_RUNNING && abort && abort(arg)) return cut_short(task);
        abort = NULL;
        if (task->state == TASK_WOKEN_EARLY) {
            task->state = TASK_RUNNING;
            return 0;
        }
    }
    reside(task);
    task->state = TASK_PARKED;
    task->abort = abort;
    task->abort_arg = arg;
    task->waiting_for = what;
    task->parked_at = task->worker->now;
    struct worker *const worker = this_worker();
    task_suspend(worker, task, next_task(worker));
    if (likely(!task->aborted)) return 0;
    task->aborted = false;
    return cut_short(task);
}

static void wake_by_message(struct message *message) {
    wake_local(container_of(message, struct task, runnable.message));
}

void brood__wake_remote(struct task *task) {
    if (unlikely(task->worker->recorder)) task->wake_sent_at = clock_monotonic();
    task->runnable.message.handle = wake_by_message;
    brood__post(task->worker, &task->runnable.message);
}

// The life of a task: from a job, onto a stack, to its end and whatever runs next.
#include "core/errors.h"
#include "core/locals.h"
#include "core/runtime.h"
#include "core/scheduler.h"

#include <dlfcn.h>
#include <stdio.h>

struct task *brood__task_for(struct worker *worker, struct job job) {
    struct stack_pool *pool = &worker->stacks;
    const struct order *const order = job.fn ? NULL : job.arg;
    if (unlikely(order && order->stack_size)) pool = brood__stack_pool_for(pool, order->stack_size);
    struct task *task = likely(pool) ? stack_take(pool) : NULL;
    if (unlikely(!task)) {
        task = worker->reserve; // free, because its tasks never wait
        task->starved = task->untidy = true;
    }
    task->job = job;
    return task;
}

struct task *brood__next_task(struct worker *worker) {
    if (unlikely(worker->simulation)) return NULL; // the simulator chooses
    while (!worker->owed && deque_length(&worker->deque) > 0) {
        const struct job job = deque_newest(&worker->deque);
        if (!deque_pop(&worker->deque)) break;
        if (!worker->crowded || !brood__place(worker, job)) return brood__task_for(worker, job);
    }
    return worker->ready ? task_of_runnable(worker, ready_pop(worker)) : NULL;
}

static NOINLINE void attach_afar(struct task *task, struct scope *origin) {
    struct scope *const shadow = brood__shadow_acquire(task->worker, origin);
    scope_link(&task->root, shadow ? shadow : &task->worker->orphanage);
    if (shadow) {
        container_of(shadow, struct shadow, scope)->members++;
    } else {
        task->root.cancelled = brood__scope_cancelled_afar(origin);
        task->starved = task->untidy = true;
    }
}

// Hangs the task from its group's scope, or from this worker's shadow of it.
ALWAYS_INLINE void attach(struct task *task, struct group *group) {
    if (likely(group->scope.worker == task->worker)) {
        scope_link(&task->root, &group->scope);
    } else {
        attach_afar(task, &group->scope);
    }
}

// The join cannot finish while this worker has other children of the group, so their ends are
// reported together, by the last. Only a limit needs to hear of each.
static NOINLINE void detach_afar(struct worker *worker, struct scope *parent, struct group *group,
                                 int64_t ended) {
    if (parent->kind == SCOPE_SHADOW) {
        struct shadow *const shadow = container_of(parent, struct shadow, scope);
        shadow->unreported += ended;
        if (--shadow->members > 0 && !group->limit) return;
        ended = shadow->unreported;
        shadow->unreported = 0;
        brood__shadow_release(parent);
    }
    if (ended > 0) brood__group_count_ends(group, worker, ended);
}

// Takes the task out of the scope tree, and counts the ends on its stack since attach(). Returns
// the group's joiner if it can now go on.
ALWAYS_INLINE struct task *detach(struct worker *worker, struct task *task, struct group *group,
                                  int64_t ended) {
    list_remove(&task->root.sibling);
    if (likely(task->root.parent == &group->scope)) return group_count_ends(group, worker, ended);
    detach_afar(worker, task->root.parent, group, ended);
    return NULL;
}

// The end of a task that did anything but succeed in an ordinary group without waiting.
static NOINLINE void finish(struct task *task, int result) {
    task_check_closed(task, &task->root);
    struct order *const order = task->order;
    bool excused = order && order->excused;
    if (result == -ECANCELED && !excused) {
        if (!task->root.cancelled) brood__scope_catch_up(&task->root);
        excused = task->root.cancelled;
        task->root.cut_short |= excused;
    }

    struct error *for_handle = NULL;
    if (result < 0 && !excused) {
        task->errors = brood__errors_take(result);
        if (order && order->handle) for_handle = brood__errors_copy(task->errors);
    }
    brood__group_settle(task->job.group, task, result, excused);
    if (task->resident) brood__end_residence(task);
    if (order) {
        if (unlikely(task->worker->recorder)) brood__record_end(task->worker, result);
        brood__order_finish(order, result, for_handle);
    }

    if (task->errors) brood__errors_free(task->errors);
    if (task->locals) brood__locals_release(task->locals);
    task->order = NULL;
    task->errors = NULL;
    task->locals = NULL;
    task->identity = 0;
    task->root.cut_short = task->starved = task->untidy = task->rescued = false;
}

// Runs the task's job, then its siblings from the deque for as long as each ends plainly: they need
// no switch, no new place in the scope tree, and only one report to the group. Returns how many
// ended.
ALWAYS_INLINE int64_t run_siblings(struct task *task, const struct group *group) {
    const bool ordinary = group->ordinary;
    struct worker *worker = this_worker();
    struct job job = task->job;
    for (int64_t ended = 1;; ended++) {
        count_up(&worker->counters.tasks_started, 1);
        float_modes_restore(&worker->default_modes);
        const int result = likely(job.fn) ? job.fn(job.arg) : brood__order_run(task, job.arg);
        worker = this_worker();
        count_up(&worker->counters.tasks_ended, 1);
        worker->budget--;
        if (unlikely(result < 0 || task->untidy || task->root.cut_short ||
                     task->scope != &task->root || !ordinary)) {
            finish(task, result);
            return ended;
        }

        job = deque_newest(&worker->deque);
        if (job.group != group || unlikely(!job.fn || worker->budget <= 0) ||
            !deque_pop(&worker->deque)) {
            return ended;
        }
        task->job.fn = job.fn;
        task->job.arg = job.arg;
    }
}

static void stack_comes_home(struct message *message) {
    struct task *const task = container_of(message, struct task, runnable.message);
    stack_give(task->slab->pool, task);
}

// The worker sends the task once it has switched away from its stack.
static void depart(struct task *task, struct worker *destination,
                   void (*arrive)(struct message *)) {
    task->runnable.message.handle = arrive;
    task->worker->departing = task;
    task->worker->destination = destination;
}

// Frees an ended task's stack, and returns what to switch to: perhaps that same stack with a new
// job.
ALWAYS_INLINE struct task *successor(struct worker *worker, struct task *task,
                                     struct task *joiner) {
    // Before the stack is given up: a timer may trim the pool.
    bool carry_on = likely(worker->budget > 0) || !brood__worker_tick(worker);
    struct stack_pool *const pool = task->slab->pool;
    if (unlikely(pool->worker != worker)) {
        depart(task, pool->worker, stack_comes_home);
        carry_on = false;
    } else if (likely(task != worker->reserve)) {
        stack_give(pool, task);
    }

    if (joiner) {
        if (likely(carry_on && !worker->owed)) {
            joiner->state = TASK_RUNNING;
            return joiner;
        }
        wake_local(joiner);
    }
    return carry_on ? next_task(worker) : NULL;
}

void brood__task_main(struct context *context) {
    if (asan_present()) brood__asan_first_arrival();
    struct task *const task = container_of(context, struct task, context);
    for (;;) {
        struct group *const group = task->job.group;
        attach(task, group);
        const int64_t ended = run_siblings(task, group);

        struct worker *const worker = this_worker();
        struct task *const next = successor(worker, task, detach(worker, task, group, ended));
        if (unlikely(worker->recorder)) brood__record_switch(worker, next);
        if (next != task) switch_bare(worker, &task->context, next);
    }
}

void brood__switch_with_care(struct worker *worker, struct context *from, struct task *next) {
    if (worker->recorder) brood__record_switch(worker, next);
    const struct exception_state exceptions = *worker->exceptions;
    *worker->exceptions = (struct exception_state){0};
    switch_bare(worker, from, next);
    *this_worker()->exceptions = exceptions;
}

static void arrive(struct message *message) {
    ready_push(this_worker(), container_of(message, struct runnable, message));
}

int brood_move(unsigned worker) {
    struct task *const task = require_task(__func__);
    struct brood_runtime *const runtime = task->worker->runtime;
    struct group *const group = task->job.group;
    if (runtime_check_worker(runtime, worker) < 0) return -EINVAL;
    struct scope *const given = task->order ? task->order->scope : NULL;
    if (task->scope != (given ? given : &task->root) || group->same_worker) {
        return brood_fail(
            -EBUSY, "a task cannot move with a scope or group open, or in a same_worker group");
    }
    int result = checkpoint(task);
    if (result < 0 || worker == task->worker->index) return result;
    if ((result = may_wait(task)) < 0) return result;

    if (given) brood__order_leave_scope(task->order, 0);
    if (task->resident) brood__end_residence(task);
    task->untidy = true;
    detach(task->worker, task, group, 0);
    depart(task, &runtime->workers[worker], arrive);
    task_suspend(task->worker, task, NULL);
    attach(task, group);
    if (given) brood__order_enter_scope(task->order);
    return 0;
}

unsigned brood_worker_index(void) {
    return require_task(__func__)->worker->index;
}

unsigned brood_worker_count(void) {
    return require_task(__func__)->worker->runtime->config.workers;
}

bool brood_in_task(void) {
    return this_task() != NULL;
}

const char *brood_task_name(void) {
    const struct task *const task = require_task(__func__);
    return task->order ? task->order->name : "";
}

uint64_t brood__task_identity(struct task *task) {
    enum { BLOCK = 1 << 20 }; // identities that a worker takes at a time
    static _Atomic uint64_t blocks;
    if (!task->identity) {
        struct worker *const worker = task->worker;
        if (worker->next_identity % BLOCK == 0)
            worker->next_identity = fetch_add(&blocks, 1) * BLOCK + 1;
        task->identity = worker->next_identity++;
        task->untidy = true;
    }
    return task->identity;
}

brood_fn brood__task_function(const struct task *task) {
    return task->order ? task->order->job.fn : task->job.fn;
}

const char *brood__task_describe(const struct task *task, char *buffer, size_t size) {
    const char *const fn = (const char *)brood__task_function(task);
    Dl_info symbol;
    if (task->order && task->order->name[0]) {
        snprintf(buffer, size, "\"%s\"", task->order->name);
    } else if (!dladdr(fn, &symbol)) {
        snprintf(buffer, size, "at %p", (const void *)fn);
    } else if (symbol.dli_saddr == fn) {
        snprintf(buffer, size, "%s()", symbol.dli_sname);
    } else { // what addr2line takes
        snprintf(buffer, size, "at %s+%#tx", symbol.dli_fname, fn - (const char *)symbol.dli_fbase);
    }
    return buffer;
}

#include "core/order.h"

#include "core/handle.h"
#include "core/locals.h"
#include "core/memory.h"
#include "core/runtime.h"
#include "core/scheduler.h"

#include <string.h>

struct order *brood__order_wrap(struct job job) {
    struct order *const order = brood_allocate(sizeof *order);
    if (!order) return NULL;
    memset(order, 0, offsetof(struct order, name) + 1);
    order->job = job;
    return order;
}

static int check_options(const struct brood_runtime *runtime, const brood_spawn_options *options) {
    if (options->stack_size > STACK_SIZE_MAX) {
        return brood_fail(-EINVAL, "a stack of %zu bytes is over the limit of 1 GiB",
                          options->stack_size);
    }
    if (options->worker == 0 || options->worker == BROOD_LEAST_LOADED) return 0;
    return runtime_check_worker(runtime, options->worker - 1);
}

static bool apply_options(struct order *order, const brood_spawn_options *options) {
    order->destination = options->worker;
    order->timeout = options->timeout;
    if (options->stack_size) order->stack_size = brood__stack_size(options->stack_size);
    if (options->name) {
        const size_t length = strnlen(options->name, TASK_NAME_SIZE - 1);
        *(char *)mempcpy(order->name, options->name, length) = '\0';
    }
    if (!options->handle) return true;
    *options->handle = order->handle = brood__handle_create();
    return order->handle != NULL;
}

int brood__order_create(struct order **created, const struct brood_runtime *runtime, struct job job,
                        const brood_spawn_options *options) {
    if (options && check_options(runtime, options) < 0) return -EINVAL;
    struct order *const order = brood__order_wrap(job);
    if (!order || (options && !apply_options(order, options))) {
        brood_release(order, sizeof *order);
        brood_fail(-ENOMEM, "out of memory for a new task");
        return -ENOMEM;
    }
    *created = order;
    return 0;
}

void brood__order_withdraw(struct order *order, const brood_spawn_options *options) {
    brood__locals_release(order->locals);
    if (order->handle) {
        brood_task_release(order->handle);
        *options->handle = NULL;
    }
    brood__order_finish(order, -ECANCELED, NULL);
}

static void enqueue(struct message *message) {
    ready_push(this_worker(), &order_of(message)->runnable);
}

void brood__order_dispatch(struct order *order, struct worker *worker) {
    struct brood_runtime *const runtime =
        (worker ? worker : order->job.group->scope.worker)->runtime;
    if (unlikely(runtime->recorded)) order->dispatched_at = clock_monotonic();
    if (order->destination == 0) {
        if (worker) {
            brood__order_keep(worker, order);
        } else {
            brood__offer(&runtime->workers[load_relaxed(&runtime->door)], order);
        }
    } else if (order->destination == BROOD_LEAST_LOADED) {
        struct worker *const lightest = brood__lightest_worker(runtime, worker);
        order_place_on(order, lightest);
        if (lightest == worker) {
            brood__order_keep(worker, order);
        } else {
            brood__offer(lightest, order);
        }
    } else if (worker && order->destination == BROOD_ON_WORKER(worker->index)) {
        ready_push(worker, &order->runnable);
    } else {
        order->runnable.message.handle = enqueue;
        brood__post(&runtime->workers[order->destination - 1], &order->runnable.message);
    }
}

void brood__order_enter_scope(struct order *order) {
    brood_scope_enter_until((brood_scope *)order->scope, order->deadline);
    if (order->handle) brood_scope_attach((brood_scope *)order->scope, &order->handle->cancel);
}

int brood__order_leave_scope(struct order *order, int result) {
    return brood_scope_exit((brood_scope *)order->scope, result);
}

static NOINLINE int run_in_scope(const struct task *task, struct order *order) {
    brood_scope scope;
    order->scope = (struct scope *)&scope;
    order->deadline = order->timeout ? brood_after(order->timeout) : BROOD_FOREVER;
    brood__order_enter_scope(order);
    int result = order->job.fn(order->job.arg);
    task_check_closed(task, order->scope);
    result = brood__order_leave_scope(order, result);
    order->excused = result == -ECANCELED && brood_scope_cancelled(&scope);
    order->scope = NULL;
    return result;
}

int brood__order_run(struct task *task, struct order *order) {
    task->order = order;
    task->locals = order->locals;
    task->untidy = true;
    if (order->placed_on) fetch_sub(&order->placed_on->incoming, 1);
    return order->timeout || order->handle ? run_in_scope(task, order)
                                           : order->job.fn(order->job.arg);
}

void brood__order_finish(struct order *order, int result, struct error *errors) {
    if (order->handle) brood__handle_finish(order->handle, result, errors);
    brood_release(order, sizeof *order);
}

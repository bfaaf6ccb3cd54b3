// Adding tasks to a group, and holding them back at its limit.
#include "core/locals.h"
#include "core/runtime.h"
#include "core/scheduler.h"

static void count_spawn(struct group *group, const struct worker *worker, int64_t change) {
    if (group->scope.worker == worker) {
        group->balance += change;
    } else {
        fetch_add(&group->remote_spawns, change);
    }
}

void brood__group_admit(struct group *group) {
    while (group->held && group->admitted < group->limit) {
        struct order *const order = order_of(group->held);
        group->held = group->held->next;
        if (!group->held) group->held_end = &group->held;
        group->admitted++;
        if (order == group->awaited) {
            group->awaited = NULL;
            wake_local(group->scope.task);
        }
        brood__order_dispatch(order, group->scope.worker);
    }
}

// At home: puts an order in line for room in its group.
static void hold(struct message *message) {
    struct group *const group = order_of(message)->job.group;
    message->next = NULL;
    *group->held_end = message;
    group->held_end = &message->next;
    brood__group_admit(group);
}

static bool leave_line(void *arg) {
    struct group *const group = arg;
    struct message **referrer = &group->held;
    while (order_of(*referrer) != group->awaited) referrer = &(*referrer)->next;
    *referrer = (*referrer)->next;
    if (!*referrer) group->held_end = referrer;
    group->awaited = NULL;
    return true;
}

// Returns an error only if the order has not been admitted and never will be.
static int spawn_limited(struct task *task, struct group *group, struct order *order) {
    struct message *const message = &order->runnable.message;
    if (group->scope.worker != task->worker) {
        message->handle = hold;
        brood__post(group->scope.worker, message);
        return 0;
    }
    if (group->scope.task != task || group->admitted < group->limit) {
        hold(message);
        return 0;
    }
    const int result = checkpoint(task);
    if (result < 0) return result;
    group->awaited = order;
    hold(message);
    return brood__park(task, "room in its group", leave_line, group);
}

static int spawn_order(struct task *task, struct job job, const brood_spawn_options *options) {
    struct group *const group = job.group;
    const unsigned home = BROOD_ON_WORKER(group->scope.worker->index);
    if (group->same_worker && options && options->worker && options->worker != home &&
        options->worker != BROOD_LEAST_LOADED) {
        return brood_fail(-EINVAL, "a child of a same_worker group cannot run on another worker");
    }
    struct order *order = NULL;
    int result = brood__order_create(&order, task->worker->runtime, job, options);
    if (result < 0) return result;
    if (group->same_worker) order->destination = home;
    order->locals = brood__locals_retain(task->locals);

    count_spawn(group, task->worker, 1);
    if (!group->limit) {
        brood__order_dispatch(order, task->worker);
    } else if ((result = spawn_limited(task, group, order)) < 0) {
        count_spawn(group, task->worker, -1);
        brood__order_withdraw(order, options);
    }
    return result;
}

static NOINLINE int spawn(struct task *task, struct job job, const brood_spawn_options *options) {
    struct group *const group = job.group;
    struct worker *const worker = task->worker;
    if (options && options->handle) *options->handle = NULL;
    if (group->scope.kind != SCOPE_GROUP)
        brood__panic("brood_spawn() into a group that is not open");
    if (!job.fn) brood__panic("brood_spawn() with no function");
    if (group->scope.worker->runtime != worker->runtime) {
        brood__panic("brood_spawn() into a group of another runtime: use brood_runtime_submit()");
    }
    if (task->starved) return brood__fail_starved(task);
    if (options || task->locals || group->limit || group->same_worker || worker->recorder)
        return spawn_order(task, job, options);

    count_spawn(group, worker, 1);
    if (!deque_push(&worker->deque, job)) {
        count_spawn(group, worker, -1);
        return brood_fail(-ENOMEM, "out of memory for more unstarted tasks (see RLIMIT_AS)");
    }
    advertise_jobs(worker);
    return 0;
}

int brood_spawn(brood_group *public_group, brood_fn fn, void *arg) {
    struct worker *const worker = require_worker(__func__);
    struct task *const task = worker->current;
    struct group *const group = (struct group *)public_group;
    const struct job job = {fn, arg, group};
    if (unlikely(!group->ordinary || group->scope.worker != worker || task->locals ||
                 task->starved || !fn || !deque_try_push(&worker->deque, job))) {
        return spawn(task, job, NULL);
    }
    group->balance++;
    advertise_jobs(worker);
    return 0;
}

int brood_spawn_with(brood_group *group, brood_fn fn, void *arg,
                     const brood_spawn_options *options) {
    return spawn(require_task(__func__), (struct job){fn, arg, (struct group *)group}, options);
}

// An order: an unstarted task that needs more than the three words of a job, because it has
// options, inherits task-locals, waits for room in its group, or travels to another worker.
#pragma once
#include "core/group.h"
#include "core/task.h"

#include <brood/runtime.h>

enum { TASK_NAME_SIZE = 48 };

struct order {
    struct runnable runnable;
    struct job job;
    unsigned destination;     // as brood_spawn_options.worker
    bool excused;             // it ended with the -ECANCELED of its handle's cancel
    bool sent_back;           // to `placed_on`, by a thief
    struct worker *placed_on; // whose `incoming` counts it
    size_t stack_size;        // 0: the runtime's
    brood_time timeout;       // 0: none
    union {
        brood_time dispatched_at; // until it starts, with a recorder
        brood_time deadline;      // once it has started
    };
    struct scope *scope; // while it runs, if it has a timeout or a handle
    struct locals *locals;
    struct brood_task *handle;
    char name[TASK_NAME_SIZE];
};

// Returns an order with no options, or NULL.
struct order *brood__order_wrap(struct job job);

// Makes an order and, if asked, its handle. Returns 0 or an error made with brood_fail().
int brood__order_create(struct order **created, const struct brood_runtime *runtime, struct job job,
                        const brood_spawn_options *options);

// Frees an order that will not run, and takes back the handle that `options` received.
void brood__order_withdraw(struct order *order, const brood_spawn_options *options);

// Sends an order on its way to its destination. `worker` is the caller's, or NULL from outside.
void brood__order_dispatch(struct order *order, struct worker *worker);

// Runs the order as the calling task.
int brood__order_run(struct task *task, struct order *order);

// The scope that carries a running order's timeout and its handle's cancel. A move reopens it.
void brood__order_enter_scope(struct order *order);
int brood__order_leave_scope(struct order *order, int result);

// Tells the handle, which takes `errors`, and frees the order.
void brood__order_finish(struct order *order, int result, struct error *errors);

// For home: starts held orders while the group has room.
void brood__group_admit(struct group *group);

// The job that stands for an order in a deque.
static inline struct job order_job(struct order *order) {
    return (struct job){NULL, order, order->job.group};
}

static inline struct order *order_of(struct message *message) {
    return container_of(message, struct order, runnable.message);
}

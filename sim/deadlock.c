// The end of a run in which every task waits for ever: a report, then cancellation, so that the
// tasks clean up and the caller gets a result.
#include "sim/state.h"

#include <inttypes.h>

// Clean-up can deadlock too, but a task that waits again whenever it is cancelled never ends.
enum { MOST_ATTEMPTS = 1000 };

// Returns the scope after `scope` in a walk of the tree under `top`, or NULL.
static struct scope *next_scope(const struct scope *top, const struct scope *scope) {
    if (scope->children) return container_of(scope->children, struct scope, sibling);
    while (scope != top && !scope->sibling.next) scope = scope->parent;
    return scope == top ? NULL : container_of(scope->sibling.next, struct scope, sibling);
}

static void visit_tree(struct scope *top, void (*visit)(struct task *task)) {
    for (const struct scope *scope = top; scope; scope = next_scope(top, scope)) {
        if (scope->kind == SCOPE_TASK_ROOT) visit(scope->task);
    }
}

static void visit_tasks(struct simulation *simulation, void (*visit)(struct task *task)) {
    visit_tree(&simulation->runtime->group.scope, visit);
    for (unsigned i = 0; i < worker_count(simulation); i++)
        visit_tree(&worker_at(simulation, i)->orphanage, visit);
}

static void report_task(struct task *task) {
    char name[128];
    brood__runtime_log(task->worker->runtime, "  task %s on worker %u waits for %s",
                       brood__task_describe(task, name, sizeof name), task->worker->index,
                       task->waiting_for);
}

static void cancel_wait(struct task *task) {
    brood__worker_enter(task->worker);
    if (task->abort) brood__scope_cancel(task->scope);
}

void brood__end_deadlock(struct simulation *simulation) {
    struct brood_runtime *const runtime = simulation->runtime;
    if (simulation->deadlocks++ == 0) {
        brood__runtime_log(runtime, "deadlock with seed %" PRIu64 ": every task waits for ever",
                           runtime->config.seed);
        visit_tasks(simulation, report_task);
        brood__sweep_report(simulation);
        brood__worker_enter(runtime->group.scope.worker);
        brood__scope_cancel(&runtime->group.scope);
    } else if (simulation->deadlocks < MOST_ATTEMPTS) {
        visit_tasks(simulation, cancel_wait); // behind shields
    } else {
        brood__panic("deadlock with seed %" PRIu64 ", which cancelling the tasks does not end",
                     runtime->config.seed);
    }
}

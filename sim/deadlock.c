// The end of a run in which every task waits for ever: a report, then cancellation, so that the
// tasks clean up and the caller gets a result.
#include "observe/dump.h"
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

static void report(const struct simulation *simulation) {
    struct brood_runtime *const runtime = simulation->runtime;
    const brood_config *const config = &runtime->config;
    brood__runtime_log(runtime, "deadlock with seed %" PRIu64 ": every task waits for ever",
                       config->seed);
    if (config->log) brood__dump(runtime, BROOD_DUMP_TEXT, config->log, config->log_context);
    brood__sweep_report(simulation);
}

// Reaches the waits that are behind shields.
static void cancel_each_wait(const struct scope *top) {
    brood__worker_enter(top->worker);
    for (const struct scope *scope = top; scope; scope = next_scope(top, scope)) {
        if (scope->kind == SCOPE_TASK_ROOT && scope->task->abort)
            brood__scope_cancel(scope->task->scope);
    }
}

void brood__end_deadlock(struct simulation *simulation) {
    struct brood_runtime *const runtime = simulation->runtime;
    if (simulation->deadlocks++ == 0) {
        report(simulation);
        brood__worker_enter(runtime->group.scope.worker);
        brood__scope_cancel(&runtime->group.scope);
    } else if (simulation->deadlocks < MOST_ATTEMPTS) {
        cancel_each_wait(&runtime->group.scope);
        for (unsigned i = 0; i < worker_count(simulation); i++)
            cancel_each_wait(&worker_at(simulation, i)->orphanage);
    } else {
        brood__panic("deadlock with seed %" PRIu64 ", which cancelling the tasks does not end",
                     runtime->config.seed);
    }
}

// Handing tasks to a runtime: the main task of brood_run(), and any thread's through submit.
#include "core/errors.h"
#include "core/runtime.h"
#include "core/scheduler.h"

int brood_runtime_submit(brood_runtime *runtime, brood_fn fn, void *arg,
                         const brood_spawn_options *options) {
    if (options && options->handle) *options->handle = NULL;
    if (!fn) brood__panic("brood_runtime_submit() with no function");
    struct order *order = NULL;
    const int result =
        brood__order_create(&order, runtime, (struct job){fn, arg, &runtime->group}, options);
    if (result < 0) return result;

    // A shutdown waits for this count to drop, so a task that gets past here is in the group it
    // joins.
    const bool refused = fetch_add(&runtime->submitters, 2) & 1;
    if (!refused) {
        struct worker *const worker = this_worker();
        fetch_add(&runtime->group.remote_spawns, 1);
        brood__order_dispatch(order, worker && worker->runtime == runtime ? worker : NULL);
    }
    fetch_sub(&runtime->submitters, 2);
    if (!refused) return 0;
    brood__order_withdraw(order, options);
    return brood_fail(-ESHUTDOWN, "the runtime is shutting down");
}

struct main_call {
    brood_fn fn;
    void *arg;
    int result;
    struct error *errors;
};

static int run_main(void *arg) {
    struct main_call *const call = arg;
    const struct task *const task = require_task(__func__);
    call->result = call->fn(call->arg);
    task_check_closed(task, &task->root);
    if (call->result < 0) call->errors = brood__errors_take(call->result);
    brood__runtime_begin_shutdown(task->worker->runtime, 0);
    return 0;
}

int brood_run(const brood_config *config, brood_fn main_task, void *arg) {
    if (this_worker()) brood__panic("brood_run() inside a task: spawn into a group instead");
    struct brood_runtime *runtime = NULL;
    int result = brood__runtime_start(&runtime, config, true);
    if (!runtime) return result;

    struct main_call call = {.fn = main_task, .arg = arg};
    const brood_spawn_options options = {.name = "main", .worker = BROOD_ON_WORKER(0)};
    result = brood_runtime_submit(runtime, run_main, &call, &options);
    if (result < 0) brood__runtime_begin_shutdown(runtime, 0);
    brood__runtime_work(&runtime->workers[0]);
    const bool deadlocked = runtime->shutdown_result == -EDEADLK; // only a simulation can tell
    brood_runtime_destroy(runtime);
    if (result < 0) return result;
    brood__errors_set(call.errors);
    return deadlocked ? brood_fail(-EDEADLK, "deadlock: every task waited for ever") : call.result;
}

brood_runtime *brood_runtime_current(void) {
    const struct task *const task = this_task();
    return task ? task->worker->runtime : NULL;
}

brood_driver brood_runtime_driver(const brood_runtime *runtime) {
    return runtime->config.driver;
}

unsigned brood_runtime_workers(const brood_runtime *runtime) {
    return runtime->config.workers;
}

// Handing tasks to a runtime: the main task of brood_run(), and any thread's through submit.
#include "core/run.h"

#include "core/errors.h"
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

static int run_main(void *arg) {
    struct main_call *const call = arg;
    const struct task *const task = require_task(__func__);
    call->result = call->fn(call->arg);
    task_check_closed(task, &task->root);
    if (call->result < 0) call->errors = brood__errors_take(call->result);
    brood__runtime_begin_shutdown(task->worker->runtime, 0);
    return 0;
}

void brood__main_start(struct brood_runtime *runtime, struct main_call *call) {
    const brood_spawn_options options = {.name = "main", .worker = BROOD_ON_WORKER(0)};
    const int result = brood_runtime_submit(runtime, run_main, call, &options);
    if (result == 0) return;
    call->result = result;
    call->errors = brood__errors_take(result);
    brood__runtime_begin_shutdown(runtime, 0);
}

int brood__main_result(const struct main_call *call, int shutdown_result) {
    brood__errors_set(call->errors);
    if (shutdown_result != -EDEADLK) return call->result; // only a simulation can tell
    return brood_fail(-EDEADLK, "deadlock: every task waited for ever");
}

int brood_run(const brood_config *config, brood_fn main_task, void *arg) {
    if (this_worker()) brood__panic("brood_run() inside a task: spawn into a group instead");
    struct brood_runtime *runtime = NULL;
    const int result = brood__runtime_start(&runtime, config, true);
    if (!runtime) return result;

    struct main_call call = {.fn = main_task, .arg = arg};
    brood__main_start(runtime, &call);
    brood__runtime_work(&runtime->workers[0]);
    const int shutdown_result = runtime->shutdown_result;
    brood_runtime_destroy(runtime);
    return brood__main_result(&call, shutdown_result);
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

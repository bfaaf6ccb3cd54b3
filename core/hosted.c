// A worker that a host's loop drives. Between steps it counts as asleep, so that anyone who sends
// it work makes its descriptor readable.
#include "core/runtime.h"
#include "core/scheduler.h"

#define STEP_LENGTH BROOD_MS(1)

int brood_runtime_descriptor(const brood_runtime *runtime) {
    if (!runtime->config.hosted) return brood_fail(-EINVAL, "the runtime is not hosted");
    const struct driver *const driver = runtime->workers[0].driver;
    return load_acquire(&runtime->finished) ? -ESHUTDOWN : driver->methods->descriptor(driver);
}

static struct worker *hosted_worker(const brood_runtime *runtime, const char *caller) {
    if (!runtime->config.hosted || !pthread_equal(runtime->workers[0].thread, pthread_self()) ||
        this_worker()) {
        brood__panic("%s() is for the thread that created a hosted runtime, outside any task",
                     caller);
    }
    return load_acquire(&runtime->finished) ? NULL : &runtime->workers[0];
}

brood_time brood_runtime_timeout(const brood_runtime *runtime) {
    struct worker *const worker = hosted_worker(runtime, __func__);
    if (!worker) return BROOD_FOREVER;
    if (runtime->step_unfinished || worker_has_work(worker)) return 0;
    const brood_time next = brood__timers_next(&worker->timers);
    return next == BROOD_FOREVER ? next : time_max(next - worker_clock(worker), 0);
}

void brood_runtime_step(brood_runtime *runtime) {
    struct worker *const worker = hosted_worker(runtime, __func__);
    if (!worker) return;
    brood__worker_enter(worker);
    store_relaxed(&worker->asleep, false);
    const brood_time until = worker_clock(worker) + STEP_LENGTH;
    do {
        runtime->step_unfinished = brood__worker_turn(worker);
    } while (runtime->step_unfinished && worker->now < until);
    store_ordered(&worker->asleep, true);
    // Whatever was sent before that woke nobody.
    if (load_ordered(&worker->inbox.newest) || load_ordered(&worker->offers.newest))
        worker_rouse(worker);
    brood__worker_leave();
}

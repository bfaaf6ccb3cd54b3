// The calls that send work to the blocking pool.
#include "io/native/native.h"
#include "io/pool.h"
#include "io/simulation.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <string.h>

static __thread const struct errand *running_errand;

static char *copy_text(const char *text) {
    const size_t size = strlen(text) + 1;
    char *const copy = brood_allocate(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static void release_message(const struct errand *errand) {
    if (errand->message) brood_release(errand->message, strlen(errand->message) + 1);
}

void brood__errand_run(struct errand *errand) {
    running_errand = errand;
    errand->result = errand->fn(errand->arg);
    running_errand = NULL;
    const brood_error *const error = brood_errors();
    if (!error) return;
    if (error->code == errand->result) errand->message = copy_text(error->message);
    brood_errors_clear();
}

void brood__errand_discard(struct errand *errand) {
    errand->discard(errand->arg);
    release_message(errand);
    brood_release(errand, sizeof *errand);
}

bool brood_thread_cancelled(void) {
    return running_errand && load_relaxed(&running_errand->cancelled);
}

// Returns the function's result, or why it has none. `*errand` becomes NULL if it is abandoned.
static int await_errand(struct errand **errand) {
    struct task *const task = (*errand)->task;
    int result = may_wait(task);
    if (result == 0) result = brood__errand_send(*errand);
    if (result < 0) return result;
    result = task->worker->simulation
                 ? brood__simulation_await_pool(task, brood__errand_stop, errand)
                 : brood__park(task, "blocking pool", brood__errand_stop, errand);
    if (result < 0) return result;

    struct errand *const done = *errand;
    if (done->message) brood_fail(done->result, "%s", done->message);
    release_message(done);
    done->message = NULL;
    const bool gave_up = done->result == -ECANCELED && load_relaxed(&done->cancelled);
    return gave_up ? cut_short(task) : done->result;
}

static int await_or_abandon(const struct errand *model) {
    struct errand *errand = brood_allocate(sizeof *errand);
    if (!errand) return brood_fail(-ENOMEM, "out of memory for a call on the blocking pool");
    *errand = *model;
    const int result = await_errand(&errand);
    if (errand && result == -ECANCELED) {
        brood__errand_discard(errand);
    } else {
        brood_release(errand, sizeof *errand);
    }
    return result;
}

int brood_to_thread(brood_fn fn, void *arg) {
    return brood_to_thread_with(fn, arg, NULL);
}

int brood_to_thread_with(brood_fn fn, void *arg, const brood_thread_options *options) {
    struct errand errand = {.fn = fn,
                            .arg = arg,
                            .discard = options ? options->discard : NULL,
                            .lane = options ? options->lane : BROOD_LANE_GENERAL,
                            .task = require_task(__func__)};
    if (errand.lane >= LANE_FILES) return brood_fail(-EINVAL, "there is no lane %u", errand.lane);
    const int result = checkpoint(errand.task);
    if (result < 0 && errand.discard) errand.discard(arg);
    if (result < 0) return result;
    return errand.discard ? await_or_abandon(&errand) : await_errand(&(struct errand *){&errand});
}

int brood__pool_run(struct operation *operation, brood_fn fn, void *arg) {
    if (operation->worker->simulation) return fn(arg);
    struct errand errand = {.fn = fn, .arg = arg, .lane = LANE_FILES, .task = operation->task};
    int result = operation_may_wait(operation);
    if (result == 0) result = brood__errand_send(&errand);
    // No thread can be started. Callers would take -EAGAIN for "not ready", and try for ever.
    if (result == -EAGAIN) return brood_fail(-ENOMEM, "%s", brood_error_message(result));
    if (result < 0) return result;
    count_up(&operation->worker->counters.submissions, 1);
    result = brood__operation_park(operation, brood__errand_stop, &(struct errand *){&errand});
    return result < 0 ? result : errand.result;
}

static int make_system_call(void *operation) {
    return brood__system_call(operation);
}

int brood__pool_execute(struct operation *operation) {
    if (operation->worker->simulation) return brood__call_without_sigpipe(operation);
    return brood__pool_run(operation, make_system_call, operation);
}

// Building a runtime and taking it down.
//
// Each worker opens its own driver, on its own thread, and reports. Only when all have does the
// creator let them run, or tell them to close again. At the end they meet once more before any
// driver is closed, because until then any of them may wake any other.
#include "core/runtime.h"

#include "core/errors.h"
#include "core/memory.h"
#include "core/overflow.h"
#include "core/scheduler.h"

#include <stdio.h>

enum { UNDECIDED, RUN, ABANDON };

static int resolve_config(struct brood_runtime *runtime, brood_config *config, unsigned cpus) {
    if (config->workers > BROOD_WORKERS_MAX) {
        return brood_fail(-EINVAL, "%u workers is over the limit of %d", config->workers,
                          BROOD_WORKERS_MAX);
    }
    if (config->stack_size > STACK_SIZE_MAX) {
        return brood_fail(-EINVAL, "a stack of %zu bytes is over the limit of 1 GiB",
                          config->stack_size);
    }
    if (config->hosted && (config->workers > 1 || runtime->borrowed)) {
        return brood_fail(-EINVAL,
                          "a hosted runtime has one worker, and comes from brood_runtime_create()");
    }
    if (brood__simulation_configure(config) < 0 || brood__observer_configure(config) < 0)
        return -EINVAL;
    if (config->hosted) config->workers = 1;
    if (!config->workers) config->workers = cpus < BROOD_WORKERS_MAX ? cpus : BROOD_WORKERS_MAX;
    config->stack_size =
        brood__stack_size(config->stack_size ? config->stack_size : STACK_SIZE_DEFAULT);
    if (!config->ring_entries) config->ring_entries = 256;
    if (!config->blocking_threads) config->blocking_threads = 64;
    if (!config->link_horizon) config->link_horizon = BROOD_SEC(1);
    if (!config->log && runtime->borrowed) config->log = brood__log_to_stderr;
    runtime->oversubscribed = config->workers > cpus || cpus == 1;
    return 0;
}

void brood__runtime_open_group(struct brood_runtime *runtime) {
    struct group *const group = &runtime->group;
    scope_init_top(&group->scope, SCOPE_GROUP, &runtime->workers[0]);
    brood__group_init(group, &(brood_group_options){.policy = BROOD_SUPERVISE});
    group->ordinary = false; // it has no opener to wake
}

// Returns the runtime with its workers zeroed, or NULL with `*result` set.
static struct brood_runtime *allocate(const brood_config *config, bool borrowed, int *result) {
    struct brood_runtime draft = {.borrowed = borrowed};
    if (config) draft.config = *config;
    *result = resolve_config(&draft, &draft.config, brood__cpus_available(&draft.cpus));
    if (*result < 0) return NULL;

    draft.block_size = CACHE_LINE + sizeof draft + draft.config.workers * sizeof(struct worker);
    draft.block = brood__allocate_zeroed(draft.block_size);
    if (!draft.block) {
        *result = brood_fail(-ENOMEM, "out of memory for a runtime");
        return NULL;
    }
    struct brood_runtime *const runtime =
        (void *)((char *)draft.block + -(uintptr_t)draft.block % CACHE_LINE);
    *runtime = draft;
    runtime->workers = (struct worker *)(runtime + 1);
    brood__runtime_open_group(runtime);
    brood__overflow_watch();
    return runtime;
}

static void release(struct brood_runtime *runtime) {
    const unsigned first_thread = runtime->borrowed || runtime->config.hosted;
    for (unsigned i = 0; i < runtime->thread_count; i++) {
        pthread_join(runtime->workers[first_thread + i].thread, NULL);
    }
    brood__observer_stop(runtime);
    for (unsigned i = 0; i < runtime->config.workers; i++)
        brood__worker_destroy(&runtime->workers[i]);
    brood__overflow_unwatch();
    brood_release(runtime->block, runtime->block_size);
}

static void signal_word(_Atomic uint32_t *word, uint32_t amount) {
    fetch_add(word, amount);
    brood__futex_wake_all(word);
}

// Returns the word once it is at least `least`.
static uint32_t await_word(_Atomic uint32_t *word, uint32_t least) {
    uint32_t value = 0;
    while ((value = load_acquire(word)) < least) brood__futex_wait(word, value);
    return value;
}

static void note_start(struct brood_runtime *runtime, int result) {
    if (result < 0)
        brood__failures_add(&runtime->start_failures, result, brood__errors_take(result));
}

static bool start_failed(const struct brood_runtime *runtime) {
    return load_ordered(&runtime->start_failures.first_code) != 0;
}

// On the worker's own thread.
static int open_worker(struct worker *worker) {
    struct brood_runtime *const runtime = worker->runtime;
    worker->thread_id = gettid();
    brood__checkers_open_worker(worker);
    if (!brood__signal_stack_open(&worker->signal_stack)) {
        return brood_fail(-ENOMEM, "cannot map a worker's signal stack (see RLIMIT_AS)");
    }
    if (worker->index > 0) return runtime->workers[0].driver->methods->open(worker);
    const int result = brood__driver_open_first(worker);
    if (result == 0) runtime->config.driver = worker->driver->methods->kind;
    return result;
}

static void close_worker(struct worker *worker) {
    if (worker->driver) worker->driver->methods->close(worker->driver);
    brood__signal_stack_close(worker->signal_stack);
    brood__checkers_close_worker(worker);
}

static void destroy_extensions(struct brood_runtime *runtime) {
    for (size_t slot = 0; slot < EXTENSION_SLOTS; slot++) {
        struct extension *const extension = load_acquire(&runtime->extensions[slot]);
        if (extension) extension->destroy(extension);
    }
}

void brood__runtime_work(struct worker *worker) {
    struct brood_runtime *const runtime = worker->runtime;
    const bool pinned = runtime->config.pin_workers && !runtime->config.hosted;
    if (pinned) brood__thread_pin(&runtime->cpus, worker->index);
    brood__worker_enter(worker);
    brood__worker_run(worker);

    if (fetch_sub(&runtime->running, 1) == 1) {
        destroy_extensions(runtime);
        signal_word(&runtime->finished, 1);
    }
    await_word(&runtime->finished, 1);
    for (unsigned spins = 0; load_acquire(&worker->visitors) > 0;) await_other_thread(&spins);
    brood__read_mail(worker); // dismissed shadows, and stacks on their way home
    close_worker(worker);
    brood__worker_leave();
    if (pinned) sched_setaffinity(0, sizeof runtime->cpus, &runtime->cpus);
}

static void *worker_main(void *arg) {
    struct worker *const worker = arg;
    struct brood_runtime *const runtime = worker->runtime;
    note_start(runtime, open_worker(worker));
    signal_word(&runtime->reports, 1);
    if (await_word(&runtime->verdict, RUN) == RUN) {
        brood__runtime_work(worker);
    } else {
        close_worker(worker);
    }
    return NULL;
}

static void start_thread(struct worker *worker) {
    char name[32];
    snprintf(name, sizeof name, "brood-%u", worker->index);
    const int result = brood__thread_start(&worker->thread, name, worker_main, worker);
    note_start(worker->runtime, result);
    if (result == 0) worker->runtime->thread_count++;
}

// One thread runs all the workers of a simulation.
static unsigned threads_for(const brood_config *config) {
    return config->seed ? 1 : config->workers;
}

// Returns whether worker 0 was opened on the calling thread.
static bool open_workers(struct brood_runtime *runtime) {
    const unsigned count = runtime->config.workers;
    for (unsigned i = 0; i < count && !start_failed(runtime); i++) {
        note_start(runtime, brood__worker_init(&runtime->workers[i], runtime, i));
    }
    if (start_failed(runtime)) return false;

    const bool on_caller = runtime->borrowed || runtime->config.hosted;
    if (on_caller) {
        runtime->workers[0].thread = pthread_self();
        note_start(runtime, open_worker(&runtime->workers[0]));
    } else {
        start_thread(&runtime->workers[0]);
        await_word(&runtime->reports, runtime->thread_count); // it chooses the driver
    }
    for (unsigned i = 1; i < threads_for(&runtime->config) && !start_failed(runtime); i++)
        start_thread(&runtime->workers[i]);
    await_word(&runtime->reports, runtime->thread_count);
    return on_caller;
}

int brood__runtime_start(struct brood_runtime **started, const brood_config *config,
                         bool borrowed) {
    int result = 0;
    *started = NULL;
    brood__fences_recheck();
    struct brood_runtime *const runtime = allocate(config, borrowed, &result);
    if (!runtime) return result;
    atomic_init(&runtime->running, threads_for(&runtime->config));

    const bool on_caller = open_workers(runtime);
    if (!start_failed(runtime)) note_start(runtime, brood__observer_start(runtime));
    result = load_ordered(&runtime->start_failures.first_code);
    signal_word(&runtime->verdict, result == 0 ? RUN : ABANDON);
    if (result == 0) {
        *started = runtime;
        return 0;
    }
    brood__errors_set(brood__failures_take(&runtime->start_failures));
    if (on_caller) close_worker(&runtime->workers[0]);
    release(runtime);
    return result;
}

// On worker 0: does what a join would, for the group that has no opener.
static void join_own_group(struct message *message) {
    struct brood_runtime *const runtime = container_of(message, struct brood_runtime, shutdown);
    struct group *const group = &runtime->group;
    group->joining = true;
    if (runtime->config.seed) runtime->grace_ends = brood_after(runtime->grace_ends);
    if (group_empty(group)) {
        brood__runtime_stop(runtime);
    } else {
        brood__scope_set_deadline(&group->scope, runtime->grace_ends);
    }
}

void brood__runtime_begin_shutdown(struct brood_runtime *runtime, brood_time grace) {
    if (fetch_or(&runtime->submitters, 1) & 1) return;
    for (unsigned spins = 0; load_acquire(&runtime->submitters) != 1;) await_other_thread(&spins);
    // Only a simulation's own thread can read its clock.
    runtime->grace_ends = runtime->config.seed ? grace : brood_after(grace);
    runtime->shutdown.handle = join_own_group;
    brood__post(&runtime->workers[0], &runtime->shutdown);
}

void brood__runtime_stop(struct brood_runtime *runtime) {
    struct group *const group = &runtime->group;
    if (load_relaxed(&group->events) & GROUP_CUT_SHORT) runtime->shutdown_result = -ETIMEDOUT;
    timer_stop(&group->scope.timer);
    brood__shadows_dismiss(&group->scope);
    for (unsigned i = 0; i < runtime->config.workers; i++) {
        store_ordered(&runtime->workers[i].stopping, true);
        worker_rouse(&runtime->workers[i]);
    }
}

int brood_runtime_shutdown(brood_runtime *runtime, brood_time grace) {
    const struct worker *const caller = this_worker();
    if (caller && (caller->runtime == runtime || runtime->config.hosted)) {
        brood__panic("brood_runtime_shutdown() would wait for the task that calls it");
    }
    if (runtime->config.hosted && !pthread_equal(runtime->workers[0].thread, pthread_self())) {
        brood__panic("brood_runtime_shutdown() is for the thread that created a hosted runtime");
    }
    if (runtime->borrowed)
        return brood_fail(-EINVAL, "only its main task ends a runtime of brood_run()");
    brood__runtime_begin_shutdown(runtime, grace);
    if (runtime->config.hosted && !load_acquire(&runtime->finished))
        brood__runtime_work(runtime->workers);
    await_word(&runtime->finished, 1);
    return runtime->shutdown_result;
}

void brood_runtime_destroy(brood_runtime *runtime) {
    if (!runtime) return;
    if (!load_acquire(&runtime->finished)) {
        if (runtime->borrowed)
            brood__panic("brood_runtime_destroy() on the runtime of brood_run()");
        brood_runtime_shutdown(runtime, 0);
    }
    release(runtime);
}

int brood_runtime_create(brood_runtime **runtime, const brood_config *config) {
    const int result = brood__runtime_start(runtime, config, false);
    if (*runtime && (*runtime)->config.hosted) store_ordered(&(*runtime)->workers[0].asleep, true);
    return result;
}

// What the workers of one runtime share.
#pragma once
#include "core/group.h"
#include "core/thread.h"
#include "core/worker.h"
#include "core/worker_set.h"

#include <errno.h>

// State that another module keeps per runtime, such as the blocking pool. It embeds this, and
// installs itself in its slot with a compare-and-swap when first needed.
struct extension {
    // Called once every task has ended, before any driver is closed.
    void (*destroy)(struct extension *extension);
};

enum extension_slot { EXTENSION_BLOCKING_POOL, EXTENSION_IO, EXTENSION_SLOTS = 8 };

struct brood_runtime {
    // Fixed once the workers are running.
    brood_config config; // with the defaults filled in, and the driver in use
    cpu_set_t cpus;      // where the creating thread could run; empty if unknown
    struct worker *workers;
    bool oversubscribed; // more workers than CPUs, so spinning would only hold the others up
    bool borrowed;       // by brood_run(), which alone may stop it
    bool recorded;       // its workers have recorders; see core/observer.h
    void *block;         // the allocation that holds this struct and the workers
    size_t block_size;
    exception_state_fn exception_state; // NULL without a C++ runtime
    struct observer *observer;          // NULL unless the config asks for one
    struct link listing;                // in brood__runtimes, where debuggers look
    _Atomic(struct extension *) extensions[EXTENSION_SLOTS];
    _Atomic unsigned door; // the worker that gets submitted tasks; it changes if that one is stuck

    // Written when a worker runs out of work, or has some to spare after a quiet spell
    // (core/idle.c).
    alignas(CACHE_LINE) _Atomic uint32_t searchers;
    struct worker_set sleepers, advertisers;

    // Written by brood_runtime_submit().
    alignas(CACHE_LINE) _Atomic uint64_t submitters; // two per call in progress; bit 0: refusing

    // Starting and stopping (core/runtime.c).
    alignas(CACHE_LINE) _Atomic uint32_t reports; // threads that have set up, or failed to
    _Atomic uint32_t verdict;                     // whether they are to run
    _Atomic uint32_t running;                     // workers still in their loop
    _Atomic uint32_t finished;
    struct failures start_failures;
    unsigned thread_count;
    struct message shutdown;
    brood_time grace_ends;
    int shutdown_result;
    bool step_unfinished; // hosted: the last step stopped with work left

    alignas(CACHE_LINE) struct group group; // of the main task and submitted tasks; on worker 0
};

// Returns 0, or an error if there is no worker with this index.
static inline int runtime_check_worker(const struct brood_runtime *runtime, unsigned index) {
    if (index < runtime->config.workers) return 0;
    brood_fail(-EINVAL, "there is no worker %u: the runtime has %u", index,
               runtime->config.workers);
    return -EINVAL;
}

// Builds a runtime, as brood_runtime_create() does. If `borrowed`, worker 0 gets no thread: the
// caller goes on to brood__runtime_work().
int brood__runtime_start(struct brood_runtime **started, const brood_config *config, bool borrowed);

// Gives the runtime a fresh, empty group.
void brood__runtime_open_group(struct brood_runtime *runtime);

// Runs a worker on the calling thread until the runtime stops, then closes its driver.
void brood__runtime_work(struct worker *worker);

// Refuses new tasks, and has the runtime stop once the others have ended. Any thread.
void brood__runtime_begin_shutdown(struct brood_runtime *runtime, brood_time grace);

// The runtime's own group has emptied for good: makes every worker leave its loop.
void brood__runtime_stop(struct brood_runtime *runtime);

// Sends a line to the runtime's log.
void brood__runtime_log(const struct brood_runtime *runtime, const char *format, ...)
    BROOD_PRINTF(2, 3);

// Sends one line per error to the log of the task's runtime.
void brood__log_errors(const struct task *task, const brood_error *errors);

// The log sink that brood_run() uses by default.
void brood__log_to_stderr(void *context, const char *line);

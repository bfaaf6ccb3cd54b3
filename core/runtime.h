// What the workers of one runtime share.
#pragma once
#include "core/group.h"
#include "core/worker.h"

#include <sched.h>

enum { WORKER_SET_WORDS = BROOD_WORKERS_MAX / 64 };

struct worker_set {
    _Atomic uint64_t words[WORKER_SET_WORDS];
};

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
    void *block;         // the allocation that holds this struct and the workers
    size_t block_size;
    _Atomic(struct extension *) extensions[EXTENSION_SLOTS];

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
    _Atomic(struct error *) start_errors;
    _Atomic int start_result;
    unsigned thread_count;
    struct message shutdown;
    brood_time grace_ends;
    int shutdown_result;

    alignas(CACHE_LINE) struct group group; // of the main task and submitted tasks; on worker 0
};

// The runtime's own group has emptied for good: makes every worker leave its loop.
void brood__runtime_stop(struct brood_runtime *runtime);

// Sends a line to the runtime's log.
void brood__runtime_log(const struct brood_runtime *runtime, const char *format, ...)
    BROOD_PRINTF(2, 3);

// Starts a named thread, with the signals that a host may be waiting for blocked.
// Returns 0 or an error made with brood_fail().
int brood__thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *arg);

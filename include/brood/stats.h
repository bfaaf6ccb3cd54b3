/// @file
/// Counters of what the workers have done, and histograms of how long it took.
#pragma once
#include <brood/runtime.h>

#include <stdio.h>

BROOD_BEGIN_DECLS

/// How many buckets a brood_histogram has.
#define BROOD_HISTOGRAM_BUCKETS 22

/// Durations, counted by size. Bucket `i` has those of at most `BROOD_US(1) << i` that no earlier
/// bucket has. The last has all the rest, which are over a second.
typedef struct {
    uint64_t buckets[BROOD_HISTOGRAM_BUCKETS]; ///< How many fell in each.
    brood_time total;                          ///< Their sum.
} brood_histogram;

/// Counts since the runtime started. The histograms stay empty without `measure_delays`.
typedef struct {
    uint64_t tasks_started;   ///< Tasks that began to run.
    uint64_t tasks_ended;     ///< Tasks that returned.
    uint64_t steals;          ///< Unstarted tasks taken from another worker.
    uint64_t placements;      ///< Unstarted tasks left to a lighter worker.
    uint64_t sleeps;          ///< Times a worker ran out of work and slept.
    uint64_t submissions;     ///< I/O operations given to the driver.
    uint64_t linked_timeouts; ///< Submissions that carried a linked timeout.
    uint64_t cancel_requests; ///< Requests to stop a submission.
    brood_histogram delays;   ///< From a task's spawn, wake or yield until it ran.
    brood_histogram turns;    ///< How long tasks kept the worker from collecting I/O.
    uint64_t reserved[10];
} brood_stats;

/// For brood_runtime_stats(): the sum over all workers.
#define BROOD_ALL_WORKERS (~0U)

/// Reads one worker's counters, or their sum. Returns 0, or -EINVAL if there is no such worker.
/// Any thread.
BROOD_API int brood_runtime_stats(const brood_runtime *runtime, unsigned worker,
                                  brood_stats *stats);

/// Writes each worker's counters to `stream` in Prometheus's text format, and flushes it. With
/// `measure_delays` the histograms follow. Returns 0, or the error of a failed write. It
/// never switches and ignores cancellation. Any thread.
BROOD_API int brood_runtime_metrics(const brood_runtime *runtime, FILE *stream);

BROOD_END_DECLS

/// @file
/// Counters of what the workers have done.
#pragma once
#include <brood/runtime.h>

BROOD_BEGIN_DECLS

/// Counts since the runtime started.
typedef struct {
    uint64_t tasks_started;   ///< Tasks that began to run.
    uint64_t tasks_ended;     ///< Tasks that returned.
    uint64_t steals;          ///< Unstarted tasks taken from another worker.
    uint64_t placements;      ///< Unstarted tasks left to a lighter worker.
    uint64_t sleeps;          ///< Times a worker ran out of work and slept.
    uint64_t submissions;     ///< I/O operations given to the driver.
    uint64_t linked_timeouts; ///< Submissions that carried a linked timeout.
    uint64_t cancel_requests; ///< Requests to stop a submission.
    uint64_t reserved[56];
} brood_stats;

/// For brood_runtime_stats(): the sum over all workers.
#define BROOD_ALL_WORKERS (~0U)

/// Reads one worker's counters, or their sum. Returns 0, or -EINVAL if there is no such worker.
/// Any thread.
BROOD_API int brood_runtime_stats(const brood_runtime *runtime, unsigned worker,
                                  brood_stats *stats);

BROOD_END_DECLS

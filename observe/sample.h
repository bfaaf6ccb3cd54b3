// The backtrace of the task that a worker is running, taken without that worker's help.
#pragma once
#include "core/worker.h"
#include "observe/unwind.h"

enum { NO_SYSTEM_CALL = -1 };

struct sample {
    struct backtrace backtrace; // empty if the thread could not be reached
    long system_call;           // the one that the thread is blocked in, or NO_SYSTEM_CALL
};

// Samples `task`. Returns false, with an empty sample, if `worker` has gone on to something else.
bool brood__sample(const struct peeker *peeker, const struct worker *worker,
                   const struct task *task, struct sample *sample);

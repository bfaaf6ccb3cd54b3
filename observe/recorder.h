// Times a worker's tasks, for the histograms and the trace. core/observer.h has the entry points.
// All its times are from the real clock, in a simulation too.
#pragma once
#include "core/observer.h"
#include "observe/events.h"

// Written by the worker with count_up(), read by anyone.
struct histogram {
    _Atomic uint64_t buckets[BROOD_HISTOGRAM_BUCKETS];
    _Atomic uint64_t total; // wraps
};

struct recorder {
    char apart[CACHE_LINE];  // from the recorder before it
    struct event_ring *ring; // NULL without a trace
    bool measuring;          // it keeps the histograms

    struct task *running; // NULL on the worker's own stack, and once the task has returned
    brood_time run_began, run_delay;
    brood_time turn_began; // 0 between turns
    struct histogram delays, turns;
};

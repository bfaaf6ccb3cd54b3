#include "core/runtime.h"

#include <brood/stats.h>

_Static_assert(sizeof(brood_stats) == 512, "brood_stats must grow into its reserved fields");

static void add_worker(brood_stats *stats, const struct worker *worker) {
    const struct counters *const counters = &worker->counters;
    stats->tasks_started += load_relaxed(&counters->tasks_started);
    stats->tasks_ended += load_relaxed(&counters->tasks_ended);
    stats->steals += load_relaxed(&counters->steals);
    stats->placements += load_relaxed(&counters->placements);
    stats->sleeps += load_relaxed(&counters->sleeps);
    stats->submissions += load_relaxed(&counters->submissions);
    stats->linked_timeouts += load_relaxed(&counters->linked_timeouts);
    stats->cancel_requests += load_relaxed(&counters->cancel_requests);
    if (worker->recorder) brood__recorder_read(worker->recorder, stats);
}

int brood_runtime_stats(const brood_runtime *runtime, unsigned worker, brood_stats *stats) {
    *stats = (brood_stats){0};
    if (worker == BROOD_ALL_WORKERS) {
        for (unsigned i = 0; i < runtime->config.workers; i++)
            add_worker(stats, &runtime->workers[i]);
        return 0;
    }
    const int result = runtime_check_worker(runtime, worker);
    if (result == 0) add_worker(stats, &runtime->workers[worker]);
    return result;
}

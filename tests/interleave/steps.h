// Steps that the scenarios with tasks share.
#pragma once
#include "explorer.h"

static inline void spawn_on(unsigned worker, brood_group *group, brood_fn fn, void *arg) {
    const brood_spawn_options options = {.worker = BROOD_ON_WORKER(worker)};
    EXPECT(brood_spawn_with(group, fn, arg, &options) == 0);
}

static inline int wait_for_cancel(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_FOREVER);
}

// Counts in plain memory, so that whoever reads the count too early races with it.
static inline int count_run(void *runs) {
    ++*(int *)runs;
    return 0;
}

// A scenario whose body is the main task.
#define TASK_SCENARIO(name, departures, workers)                                                   \
    static void name##_task(void *unused);                                                         \
    SCENARIO(name, departures) {                                                                   \
        explorer_run(workers, name##_task, NULL);                                                  \
    }                                                                                              \
    static void name##_task(__attribute__((unused)) void *unused)

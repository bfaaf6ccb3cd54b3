// Runs a scenario with its 1st, 2nd, ... request for each resource failing, until a run makes fewer
// requests than that. It does so twice: with that request alone failing, and with all from it on.
//
// Each run must end, and leave no block, mapping, thread, descriptor or child process behind. It
// must succeed unless a request failed, and then may give only an error that means a shortage. The
// scenario checks its own results.
#pragma once
#include "inject.h"
#include "tasks.h"

// The scenario is the main task of a runtime.
void sweep_task(brood_fn scenario);

// The scenario is a plain function, which starts its own runtimes.
void sweep_function(int (*scenario)(void));

// A case that sweeps over the task that follows.
#define SCENARIO(name, ...)                                                                        \
    static int name##_task(void *unused);                                                          \
    THREAD_TEST(name, .workers = 2, __VA_ARGS__) {                                                 \
        sweep_task(name##_task);                                                                   \
    }                                                                                              \
    static int name##_task(__attribute__((unused)) void *unused)

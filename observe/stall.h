// The stall detector. It looks at the workers from outside, so it costs them nothing.
// For the observer's thread.
#pragma once
#include "core/runtime.h"
#include "observe/printer.h"

// What a worker was doing at a look. If two looks agree, one task has held it in between: any task
// that lets others run makes its worker read the clock about once a turn.
struct posture {
    const struct task *current;
    brood_time ticked_at;
    uint64_t tasks_started;
};

// One for each worker. All zero at first.
struct vigil {
    struct posture posture;
    brood_time since;
    bool reported;
};

// How often to look.
static inline brood_time stall_interval(const struct brood_runtime *runtime) {
    return runtime->config.stall_limit / 8;
}

// Looks at each worker, and reports the stalls that have begun or ended.
void brood__stalls_check(const struct brood_runtime *runtime, struct vigil *vigils,
                         struct printer *printer);

// Where the I/O layer hands control to the simulator, which sim/ implements. All but the first are
// called only on a worker whose `simulation` is set.
#pragma once
#include "core/wait.h"

// Opens the driver of every worker, given the first. Returns 0 or an error made with brood_fail().
int brood__simulation_open(struct worker *first);

// Stands in for the brood__park() that follows sending a call to the blocking pool.
int brood__simulation_await_pool(struct task *task, abort_hook abort, void *arg);

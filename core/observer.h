// Where the core tells observe/ what happens.
//
// A worker has a `recorder` only while delays are measured or a trace is written. The common paths
// never test for one. Instead it sends them down slow paths that they have anyway:
//
//   a switch  finds what looks like a C++ exception in flight (`switch_check` in core/worker.h)
//   a wake    finds its task TASK_PARKED_RECORDED rather than TASK_PARKED
//   a spawn   finds that its group is not `ordinary`, and makes an order, which can carry a time
//   an end    finds the same, and so does not run on into the task's siblings
#pragma once
#include <brood/stats.h>

struct recorder;
struct scope;
struct task;
struct worker;

// Fills in the config's means of observing from the environment, and checks them. Returns 0 or an
// error made with brood_fail().
int brood__observer_configure(brood_config *config);

// Before any worker runs. Returns 0 or an error made with brood_fail().
int brood__observer_start(struct brood_runtime *runtime);

// Once none does, whether or not there was a start.
void brood__observer_stop(struct brood_runtime *runtime);

// The rest are for the thread of a worker that has a recorder.

// The worker is about to run `next`, or if that is NULL to go back to its own stack.
void brood__record_switch(struct worker *worker, struct task *next);

// The running task has returned, and still has its order.
void brood__record_end(struct worker *worker, int result);

// A task in TASK_PARKED_RECORDED is being woken.
void brood__record_wake(struct task *task);

void brood__record_steal(struct worker *thief, const struct worker *victim, size_t count);

// A scope or shadow of this worker is being cancelled, perhaps by its deadline.
void brood__record_cancel(const struct scope *scope, bool expired);

// Adds the recorder's histograms to `stats`. Any thread.
void brood__recorder_read(const struct recorder *recorder, brood_stats *stats);

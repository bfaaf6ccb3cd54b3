// A runtime's blocking pool: lanes of threads that start on demand, each with a queue of errands.
//
// One mutex guards it all. A task queues an errand and parks; the thread that has run it wakes the
// task. A cancel takes an errand back if it is still queued. If it is running, the task goes on
// waiting, unless the errand can be abandoned: then it becomes the thread's, and so does a share of
// the pool, which may outlive its runtime.
#pragma once
#include "io/fifo.h"
#include "io/operation.h"

#include <brood/blocking.h>

enum { LANE_FILES = BROOD_LANE_LOOKUP + 1, LANE_COUNT };

enum errand_state { ERRAND_QUEUED, ERRAND_RUNNING, ERRAND_DONE, ERRAND_ABANDONED };

struct errand {
    struct link link;
    brood_fn fn;
    void *arg;
    void (*discard)(void *arg); // if set, the errand is on the heap and can be abandoned
    unsigned lane;
    struct task *task;
    struct pool *pool;
    enum errand_state state; // under the mutex
    atomic_bool cancelled;
    int result;
    char *message; // of its brood_fail(), or NULL
};

// Queues an errand. Returns 0, after which the task must park with brood__errand_stop(), or an
// error.
int brood__errand_send(struct errand *errand);

// The abort hook for an errand. If it returns true, the errand has not run or has been abandoned.
// An abandoned errand is no longer the caller's, and `*errand` is set to NULL.
bool brood__errand_stop(void *errand_pointer);

// Runs an errand on this thread, and keeps its result and message.
void brood__errand_run(struct errand *errand);

// Frees an errand that can be abandoned, and its argument.
void brood__errand_discard(struct errand *errand);

// Runs `fn(arg)` on the files' lane, as a step of an operation. Returns -ENOMEM if the lane has no
// thread and cannot start one.
int brood__pool_run(struct operation *operation, brood_fn fn, void *arg);

// Makes the operation's system call on the files' lane.
int brood__pool_execute(struct operation *operation);

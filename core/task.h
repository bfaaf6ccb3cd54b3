// A started task. The struct sits at the top of its stack, and both serve one task after another.
// Only the task's worker touches it, except for `runnable`, which a waker on another thread sends.
#pragma once
#include "core/context.h"
#include "core/deque.h"
#include "core/scope.h"

struct error;
struct locals;
struct order;
struct slab;

// What a worker's ready queue holds: a task to resume, or an order that must start here.
struct runnable {
    struct message message; // links it into an inbox, then into the ready queue
    bool started;
};

enum task_state {
    TASK_RUNNING, // or in the ready queue
    TASK_PARKED,
    TASK_PARKED_RECORDED, // on a worker with a recorder, which is to hear of its wake
    TASK_WOKEN_EARLY,     // still running, and its next park returns at once
};

// Asks a parked task's operation to stop, on the task's worker, at most once per park.
// Returns true if it has stopped, and no wake will come; false if a wake is still to come.
typedef bool (*abort_hook)(void *arg);

struct task {
    struct context context;
    struct runnable runnable;
    uint8_t state; // enum task_state
    bool aborted;  // the last park ended by its abort hook
    bool resident; // it has waited for something other than its children; see core/placement.c
    bool starved;  // it has no stack of its own, or no place in the scope tree, and cannot wait
    bool untidy;   // it has left something for its end to clear up
    bool rescued;  // see rescue_buried_job()
    struct worker *worker;
    struct scope *scope; // the innermost

    abort_hook abort; // NULL unless parked and not yet asked to stop
    void *abort_arg;

    // For task dumps, while it is parked.
    const char *waiting_for; // a string literal
    brood_time parked_at;
    const void *waiting_on; // at a gate: the queue or lock

    struct job job;
    struct order *order; // NULL after a plain spawn
    struct error *errors;
    struct locals *locals;
    uint64_t identity; // 0 until it needs one
    brood_time resident_since;

    struct slab *slab;
    const struct task *further_down; // while idle: a hint, see core/stack.h
    char *stack_bottom;              // the guard ends here
    unsigned valgrind_id;
    int descriptor; // for task dumps: the one whose I/O it waits for, or negative

    struct scope root; // ties the task into its group's scope

    void *fake_stack; // AddressSanitizer's, while the task is switched out

    // With a recorder, on the real clock; otherwise 0.
    brood_time waiting_since, ready_since;
    brood_time wake_sent_at; // goes with `runnable`, from a waker on another thread
};

static inline bool task_parked(const struct task *task) {
    return task->state == TASK_PARKED || task->state == TASK_PARKED_RECORDED;
}

// Among many tasks each stack is a miss in the cache and the TLB, so fetch the next while one runs.
// It only forms addresses, so `task` may be anything.
ALWAYS_INLINE void task_prefetch(const struct task *task) {
    enum { FRAME_LINES = 6 };
#pragma GCC unroll 16
    for (int line = -FRAME_LINES; line < (int)(offsetof(struct task, root.token) / CACHE_LINE) + 1;
         line++) {
        __builtin_prefetch((const char *)task + line * CACHE_LINE, 1);
    }
}

// Returns a number that no other task of the process has had.
uint64_t brood__task_identity(struct task *task);

// Returns the function that the task was spawned with.
brood_fn brood__task_function(const struct task *task);

// Writes the task's name, or its function's if it has none. Returns `buffer`.
const char *brood__task_describe(const struct task *task, char *buffer, size_t size);

// What a worker needs from an I/O driver. Each worker has one; core/ knows nothing else about I/O.
#pragma once
#include <brood/runtime.h>

struct worker;

// The first member of each driver's own state.
struct driver {
    const struct driver_methods *methods;
};

// All but `wake` are called by the worker's own thread, outside any task.
struct driver_methods {
    brood_driver kind;

    // Sets worker->driver, or returns an error made with brood_fail().
    int (*open)(struct worker *worker);

    // Every task has ended, and nobody will call `wake` again.
    void (*close)(struct driver *driver);

    // Submits what is queued and wakes the tasks whose operations have finished, without waiting.
    // Called on every turn of a busy worker, so it makes no system call when it has nothing to do.
    // Returns whether it left work for an immediate next call.
    bool (*poll)(struct driver *driver);

    // Is `poll`, but first sleeps until an operation finishes, `wake` is called or the clock
    // reaches `until`, which may be BROOD_FOREVER. It may return early.
    void (*wait)(struct driver *driver, brood_time until);

    // Ends the current or next `wait`, and makes `descriptor` readable. Any thread.
    void (*wake)(struct driver *driver);

    // For a hosted runtime: readable when `poll` has work, and no longer once it has done it.
    int (*descriptor)(const struct driver *driver);
};

// Opens worker 0's driver, choosing among those linked in by the runtime's config and what the
// kernel allows. The other workers then open the same kind. Returns 0 or an error made with
// brood_fail().
int brood__driver_open_first(struct worker *worker);

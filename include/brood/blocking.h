/// @file
/// The blocking pool: threads for code that would otherwise hold up a worker.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// A set of threads with its own bound and its own queue. Threads start on demand, block every
/// signal, and end after ten idle seconds.
typedef enum {
    BROOD_LANE_GENERAL, ///< For your calls: at most `blocking_threads` threads.
    BROOD_LANE_LOOKUP   ///< For name lookups, which may hang: as many again.
} brood_lane;

/// How to run a call on the pool.
typedef struct {
    brood_lane lane; ///< Default: BROOD_LANE_GENERAL. File calls have a lane of their own.
    /// Lets a cancel abandon a running call. `arg` must then own all that the function touches.
    /// Exactly when the result is -ECANCELED, `arg` is no longer the caller's: `discard(arg)` runs
    /// once, on any thread, after the function has returned or in its place. That may be after the
    /// runtime has stopped.
    void (*discard)(void *arg);
    uint64_t reserved[4];
} brood_thread_options;

/// Runs `fn(arg)` on a pool thread and waits for it. Tasks only.
///
/// Returns what `fn` returned, with the messages of its brood_fail(); -ECANCELED if the caller was
/// cancelled before it started; or -EAGAIN or -ENOMEM if the pool has no thread and cannot start
/// one. A call that has started is waited for, and can poll brood_thread_cancelled().
BROOD_API int brood_to_thread(brood_fn fn, void *arg);

/// Is brood_to_thread() with options, which may choose a lane or allow abandoning. Tasks only.
BROOD_API int brood_to_thread_with(brood_fn fn, void *arg, const brood_thread_options *options);

/// Returns whether the task that sent the running function to the pool has been cancelled.
/// Any thread; false outside such a function.
BROOD_API bool brood_thread_cancelled(void);

BROOD_END_DECLS

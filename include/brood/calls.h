/// @file
/// One-call forms: a timeout, a gather and a race that cannot be left open.
#pragma once
#include <brood/clock.h>

BROOD_BEGIN_DECLS

/// Runs `fn(arg)` in the calling task, and cancels it after `timeout`. Returns what it returned,
/// except that the -ECANCELED of this timeout becomes -ETIMEDOUT. Tasks only.
BROOD_API BROOD_MUST_USE int brood_wait_for(brood_time timeout, brood_fn fn, void *arg);

/// One function for brood_gather() or brood_race() to run as a task.
typedef struct {
    brood_fn fn;  ///< What to run.
    void *arg;    ///< Passed to `fn`.
    int result;   ///< Set to what `fn` returned, or to -ECANCELED if it was never started.
    bool started; ///< Set to whether `fn` ran.
    uint64_t reserved[1];
} brood_call;

/// Options for brood_gather().
typedef struct {
    bool collect_all; ///< A failure cancels nothing. Default: it cancels the other calls.
    bool same_worker; ///< The calls stay on the caller's worker and can share its state.
    unsigned limit;   ///< The most calls running at once. Default: no limit.
    uint64_t reserved[4];
} brood_gather_options;

/// Runs the calls at the same time and waits until all have ended. Returns 0 if all succeeded.
/// Otherwise it returns the first failure, and brood_errors() lists them all; or -ECANCELED if the
/// caller's cancellation cut any short. Each call's `result` is set either way. Tasks only.
BROOD_API BROOD_MUST_USE int brood_gather(brood_call *calls, size_t count,
                                          const brood_gather_options *options);

/// Frees what a call that succeeded too late has made. It runs in the task that called
/// brood_race(), which may be cancelled, after every call has ended.
typedef void (*brood_race_discard_fn)(void *context, const brood_call *call);

/// Options for brood_race().
typedef struct {
    brood_time stagger; ///< The wait between starts, which a failure cuts short. Default: none.
    brood_race_discard_fn discard; ///< Gets each success but the winner. Default: they are ignored.
    void *context;                 ///< Passed to `discard`.
    bool same_worker;              ///< The calls stay on the caller's worker.
    uint64_t reserved[4];
} brood_race_options;

/// Starts the calls in order, and cancels the rest when one succeeds. Returns the winner's index
/// once all have ended, even if the caller was cancelled meanwhile. Without a winner it returns the
/// first failure, and brood_errors() lists them all; or -ECANCELED; or -EINVAL if `count` is 0 or
/// above INT_MAX. Tasks only.
BROOD_API BROOD_MUST_USE int brood_race(brood_call *calls, size_t count,
                                        const brood_race_options *options);

BROOD_END_DECLS

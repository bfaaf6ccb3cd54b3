/// @file
/// Signals as a blocking call, and as cancellation.
///
/// A watched signal is caught on whichever thread the kernel picks, so no thread has to block it,
/// and no mask is changed. One that every thread blocks stays pending for the host.
#pragma once
#include <brood/runtime.h>

BROOD_BEGIN_DECLS

/// A watch on some signals, which remembers those that come while nobody waits.
typedef struct brood_signals brood_signals;

/// Starts catching `count` signals, in place of the process's own actions for them. Every watch on
/// a signal gets it. Returns 0, -ENOMEM, -EMFILE, or -EINVAL for no signals or for one that cannot
/// be waited for, such as SIGKILL or SIGSEGV. Never switches. Tasks only.
BROOD_API BROOD_MUST_USE int brood_signals_open(brood_signals **watch, const int *signals,
                                                size_t count);

/// Waits for a watched signal. Repeats of one that has not been taken yet count once. Returns its
/// number, or -ECANCELED, in which case none was taken. Tasks only.
BROOD_API BROOD_MUST_USE int brood_signals_wait(brood_signals *watch);

/// Frees a watch that nobody waits on. Signals with no other watch get their earlier actions back.
/// NULL is ignored. Never cancelled. Tasks only.
BROOD_API void brood_signals_close(brood_signals *watch);

/// Calls `fn(arg)`, and cancels it on SIGINT or SIGTERM. Stores the signal in `caught`, or 0 if
/// none came, unless that is NULL. Returns what `fn` returned, or 0 if that is the -ECANCELED of
/// the signal; or an error of brood_signals_open(), without calling `fn`. Tasks only.
///
/// A signal that the process ignores stays ignored. Half a second after the first signal the
/// earlier actions are back, so a second Ctrl-C ends a clean-up that takes too long.
BROOD_API BROOD_MUST_USE int brood_until_signal(brood_fn fn, void *arg, int *caught);

/// Is brood_run() with the main task under brood_until_signal(). Any thread, but not a task.
BROOD_API int brood_run_until_signal(const brood_config *config, brood_fn main_task, void *arg,
                                     int *caught);

BROOD_END_DECLS

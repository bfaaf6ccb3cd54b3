/// @file
/// Simulation: one thread, a virtual clock, and a schedule and faults drawn from a seed.
///
/// Set `seed` in the config, or the BROOD_SEED variable, to simulate any program. The same seed
/// gives the same run. If every task waits for ever, the log says who waits on what, the tasks are
/// cancelled, and brood_run() returns -EDEADLK.
#pragma once
#include <brood/runtime.h>

BROOD_BEGIN_DECLS

/// Returns the seed of the simulation that the caller is a task of, or else 0. Any thread.
BROOD_API uint64_t brood_simulation_seed(void);

/// What goes wrong with simulated pipes and stream sockets. Each chance is from 0 to 1, per call.
typedef struct {
    double short_transfer; ///< A read or write moves fewer bytes than it could, but at least one.
    double delay;          ///< A call first waits for up to `max_delay`.
    double reset;          ///< The connection is reset, and both ends get -ECONNRESET.
    double error;          ///< A call fails, with no effect, with an error that the real one has.
    brood_time max_delay;  ///< Default: 10 ms.
    uint64_t reserved[8];
} brood_faults;

/// Sets the faults of the caller's simulation from now on; NULL means none. A run begins with those
/// of the BROOD_FAULTS variable, or with none. Returns 0, or -EINVAL if a field is out of range.
/// Outside a simulation it only checks them. Never switches. Any thread.
BROOD_API int brood_simulation_set_faults(const brood_faults *faults);

/// Simulates `main_task(arg)` with one seed after another, until a run fails.
///
/// It tries `seeds` of them, from the config's `seed` or from 1. If BROOD_SEED is set it tries just
/// that one. A run fails if the task returns an error, if it deadlocks (-EDEADLK), or if it leaves
/// a simulated pipe or socket open (-EMFILE). Only a run that fails reaches the log, followed by
/// its seed; so does one that crashes. Every run must start from the same state.
///
/// Returns 0 or that run's error, which brood_errors() explains, and stores its seed or 0 in
/// `failed_seed` unless that is NULL. `config` may be NULL. Any thread, but not a task.
BROOD_API BROOD_MUST_USE int brood_explore(const brood_config *config, brood_fn main_task,
                                           void *arg, uint64_t seeds, uint64_t *failed_seed);

/// Options for brood_sweep(). The callbacks run in the calling task, and the sweep never cancels
/// them.
typedef struct {
    brood_fn prepare; ///< Runs before each round. An error ends the sweep.
    /// Judges a round by what the function returned and what it left behind. An error ends the
    /// sweep. Default: the function must succeed, or return the -ECANCELED that it was given.
    int (*check)(void *arg, int result);
    unsigned most_calls; ///< Where to stop, for a function that would go on. Default: 1,000.
    uint64_t reserved[4];
} brood_sweep_options;

/// Runs `fn(arg)` again and again, and cancels it at its 1st, 2nd, ... Nth blocking call.
///
/// The calls of the tasks that it spawns count too. Each call gets two rounds: one cancelled just
/// before it, and one once it has begun. The sweep ends when the function finishes uncancelled.
///
/// Returns N; or the first error, with a message that names the call; or -ECANCELED. A task of a
/// simulation may call it, one at a time, beside other tasks that it leaves alone. In any other
/// task it is -EINVAL. Outside a task it makes a simulation of its own, with BROOD_SEED or seed 1.
BROOD_API BROOD_MUST_USE int brood_sweep(brood_fn fn, void *arg,
                                         const brood_sweep_options *options);

BROOD_END_DECLS

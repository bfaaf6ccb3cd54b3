/// @file
/// Simulation: one thread, a virtual clock, and a schedule and faults drawn from a seed.
///
/// Set `seed` in the config, or the BROOD_SEED variable, to simulate any program.
#pragma once
#include <brood/runtime.h>

BROOD_BEGIN_DECLS

/// Returns the seed of the simulation that the caller is a task of, or else 0. Any thread.
BROOD_API uint64_t brood_simulation_seed(void);

BROOD_END_DECLS

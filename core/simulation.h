// Where the core hands control to the simulator, which sim/ implements. A worker's `simulation` is
// NULL in an ordinary runtime, and then only brood__simulation_configure() is ever called.
#pragma once
#include <brood/runtime.h>

struct simulation;
struct worker;

// Decides whether to simulate: if so, sets the config's seed, driver and default worker count.
// Returns 0 or an error made with brood_fail().
int brood__simulation_configure(brood_config *config);

// Reads the virtual clock.
brood_time brood__simulation_clock(struct simulation *simulation);

// Stands in for brood__worker_tick(). It leaves no budget, so every blocking call comes here.
bool brood__simulation_tick(struct worker *worker);

// Stands in for brood__worker_run(), for all the workers at once.
void brood__simulation_run(struct simulation *simulation);

// Runs a scenario under many schedules, on the real core/ and a model of the machine.
//
// The scenario's threads take turns on one real thread. By default each runs until it blocks, and
// each atomic load sees the newest store. A *departure* is a preemption, another choice of who runs
// next, or a load that sees an older store where C11 allows that. The search tries every schedule
// with up to some number of departures, and then random ones with more.
//
// A schedule fails on a broken EXPECT, a panic, a deadlock, a livelock, a leak, a use after free or
// a data race. Only the threads' stacks and Brood's allocations are modelled, so a scenario keeps
// its shared state there.
//
//     INTERLEAVE_DEEPER  how many departures to add to each bound; each also means ten times as
//     many
//                        random schedules
#pragma once
#include "support.h"

// A case whose body is a scenario. No schedule of up to `departures` may fail.
#define SCENARIO(name, departures)                                                                 \
    static void name##_scenario(void);                                                             \
    PLAIN_TEST(name) {                                                                             \
        explore_and_check(name##_scenario, departures);                                            \
    }                                                                                              \
    static void name##_scenario(void)

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : explorer_fail("%s:%d: expected %s", __FILE__, __LINE__, #condition))

// Returns what the first schedule to fail ran into, or "". It tries no random ones.
const char *explore(void (*scenario)(void), unsigned departures);

// Fails the running case, and prints the steps, if any schedule fails.
void explore_and_check(void (*scenario)(void), unsigned departures);

// The rest is for scenarios.

__attribute__((noreturn)) void explorer_fail(const char *format, ...) BROOD_PRINTF(1, 2);

// Departures happen only while this is on, as it is at first. Turn it off to set a scene.
void explorer_focus(bool on);

// Starting and joining order memory as they do with pthreads.
unsigned explorer_start(void *(*body)(void *), void *arg);
void explorer_join(unsigned thread);

// Holds the calling thread, and so a task's worker, until another raises the flag.
void explorer_await(const bool *flag);
void explorer_raise(bool *flag);

// Runs `main_task` on a runtime whose other workers have gone to sleep. Its start and its end are
// out of focus.
void explorer_run(unsigned workers, void (*main_task)(void *), void *arg);

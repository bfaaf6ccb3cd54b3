// Small tasks and steps that many cases are built from.
#pragma once
#include "support.h"
#include <stdatomic.h>

// An integer as a task's argument, and back.
#define AS_ARG(number) ((void *)(intptr_t)(number))
#define AS_INT(arg) ((int)(intptr_t)(arg))

// Spawns a task or stops the program. The rest are brood_spawn_options fields.
#define SPAWN(group, fn, arg) REQUIRE_OK(brood_spawn(group, fn, arg))
#define SPAWN_WITH(group, fn, arg, ...)                                                            \
    REQUIRE_OK(brood_spawn_with(group, fn, arg, &(brood_spawn_options){__VA_ARGS__}))
// Spawns on the worker with this index, modulo the worker count.
#define SPAWN_ON(index, group, fn, arg)                                                            \
    SPAWN_WITH(group, fn, arg, .worker = BROOD_ON_WORKER((index) % brood_worker_count()))

// Opens a group with these brood_group_options fields.
#define OPEN(group, ...) brood_group_open(group, &(brood_group_options){__VA_ARGS__})

// Task bodies.

int task_return(void *result); // returns AS_INT(result)
int task_fail(void *code);     // fails with AS_INT(code) and the message "failed with CODE"
int task_wait_forever(void *unused);
int task_count(void *counter);    // adds one to an atomic_int
int task_wait_event(void *event); // returns brood_event_wait()
int task_set_event(void *event);

// Lets the tasks of the caller's worker run until they wait, even if the caller is cancelled.
void settle(void);

// Sleeps, even if the caller is cancelled.
void sleep_shielded(brood_time duration);

// Waits for the event, even if the caller is cancelled.
void wait_shielded(brood_event *event);

// Lets other tasks run until the counter has reached `target`, even if the caller is cancelled.
void yield_until(const atomic_int *counter, int target);

// These keep the caller's thread, so a task holds its worker: until the counter has reached
// `target`, or for a duration.
void hog_until(const atomic_int *counter, int target);
void hog_for(brood_time duration);

// Creates a queue of `int`s, or stops the program.
brood_queue *int_queue(size_t capacity);

// Counts the caller's errors with this code, or all of them for a code of 0.
unsigned count_errors(int code);

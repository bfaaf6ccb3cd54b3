// Steps for cases that own a runtime.
#pragma once
#include "tasks.h"

static inline brood_runtime *start_runtime(const brood_config *config) {
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, config));
    return runtime;
}

static inline brood_task *submit(brood_runtime *runtime, brood_fn fn, void *arg) {
    brood_task *task = NULL;
    REQUIRE_OK(brood_runtime_submit(runtime, fn, arg, &(brood_spawn_options){.handle = &task}));
    return task;
}

// Waits for the task, releases its handle and returns its result.
static inline int finish(brood_task *task) {
    int result = 0;
    CHECK_OK(brood_task_wait(task, &result));
    brood_task_release(task);
    return result;
}

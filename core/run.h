// The steps of brood_run(), which brood_explore() repeats on one runtime.
#pragma once
#include "core/runtime.h"

struct main_call {
    brood_fn fn;
    void *arg;
    int result;
    struct error *errors;
};

// Submits the main task. The runtime stops when that ends, or at once if it cannot be submitted.
void brood__main_start(struct brood_runtime *runtime, struct main_call *call);

// Once the runtime has stopped: returns what brood_run() does, and sets the caller's errors.
int brood__main_result(const struct main_call *call, int shutdown_result);

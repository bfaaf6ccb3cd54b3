// Task handles, shared by the task and the user.
#pragma once
#include "core/token.h"

#include <brood/sync.h>
#include <brood/task.h>

struct error;

struct brood_task {
    _Atomic unsigned references;
    atomic_bool done; // publishes `result` and `errors`
    int result;
    struct error *errors;
    brood_event ended;
    struct brood_token cancel; // its first reference is never dropped: it goes with the handle
};

// Returns a handle with the task's and the user's references, or NULL.
struct brood_task *brood__handle_create(void);

// Takes `errors`, wakes the waiters and drops the task's reference.
void brood__handle_finish(struct brood_task *handle, int result, struct error *errors);

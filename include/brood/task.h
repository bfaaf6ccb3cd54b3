/// @file
/// The running task, and handles to other tasks.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// Lets other tasks run. Returns 0, or -ECANCELED if the caller is cancelled. Tasks only.
BROOD_API int brood_yield(void);

/// Returns -ECANCELED if the caller is cancelled or past a deadline, else 0. Never switches.
/// Tasks only.
BROOD_API int brood_check(void);

/// Returns the index of the caller's worker, from 0. Tasks only.
BROOD_API unsigned brood_worker_index(void);

/// Returns how many workers the caller's runtime has. Tasks only.
BROOD_API unsigned brood_worker_count(void);

/// Returns whether the caller is a task. Any thread.
BROOD_API bool brood_in_task(void);

/// Returns the caller's name, or "" if it was spawned without one. Tasks only.
BROOD_API const char *brood_task_name(void);

/// Moves the caller to another worker, and so to another thread. Returns 0, -ECANCELED, -ENOMEM,
/// -EINVAL if there is no such worker, or -EBUSY if the caller has a scope or group of its own open
/// or belongs to a `same_worker` group. Tasks only.
///
/// Compilers keep the addresses of thread-locals, `errno` included, across calls: do not use one
/// both before and after a move in the same function.
BROOD_API BROOD_MUST_USE int brood_move(unsigned worker);

/// A handle to a task. It stays valid, even after the task's group is joined, until it is released.
typedef struct brood_task brood_task;

/// Cancels this one task and its descendants. Its -ECANCELED is then not a failure. Any thread.
BROOD_API void brood_task_cancel(brood_task *task);

/// Waits for the task to end and stores what it returned in `result`, unless that is NULL.
/// Returns 0, or -ECANCELED if the caller is cancelled, which leaves the task running. If the task
/// failed, the caller's error list becomes a copy of the task's. Any thread.
BROOD_API BROOD_MUST_USE int brood_task_wait(brood_task *task, int *result);

/// Returns whether the task has ended. Any thread.
BROOD_API bool brood_task_done(const brood_task *task);

/// Frees the handle without affecting the task. NULL is ignored. Any thread.
BROOD_API void brood_task_release(brood_task *task);

/// Sets the caller's task-local value for `key`, which is any address. Tasks that the caller spawns
/// from now on inherit it; the pointer is copied, not what it points to. Returns 0 or -ENOMEM.
/// Tasks only.
BROOD_API BROOD_MUST_USE int brood_local_set(const void *key, void *value);

/// Returns the caller's task-local value for `key`, or NULL. Tasks only.
BROOD_API void *brood_local_get(const void *key);

BROOD_END_DECLS

/// @file
/// Mutexes, events, semaphores and conditions. A zeroed one is ready, and none needs freeing.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// A lock that tasks get in the order they asked. It may be held across waits.
typedef struct {
    uint64_t opaque[6];
} brood_mutex;

/// Takes the mutex. Returns 0, or -ECANCELED without it. Tasks only.
BROOD_API BROOD_MUST_USE int brood_mutex_lock(brood_mutex *mutex);

/// Takes the mutex if it is free. Returns 0 or -EAGAIN, and ignores cancellation. Tasks only.
BROOD_API BROOD_MUST_USE int brood_mutex_try_lock(brood_mutex *mutex);

/// Releases the mutex. Never switches. For the task that holds it.
BROOD_API void brood_mutex_unlock(brood_mutex *mutex);

/// A flag to wait for. A zeroed one is not set.
typedef struct {
    uint64_t opaque[6];
} brood_event;

/// Sets the event and wakes all its waiters. Any thread.
BROOD_API void brood_event_set(brood_event *event);

/// Makes later waits wait again. Any thread.
BROOD_API void brood_event_clear(brood_event *event);

/// Returns whether the event is set. Any thread.
BROOD_API bool brood_event_is_set(brood_event *event);

/// Waits until the event is set. Returns 0 or -ECANCELED. Any thread.
BROOD_API BROOD_MUST_USE int brood_event_wait(brood_event *event);

/// A count of permits, handed out in the order asked. A zeroed one has none.
typedef struct {
    uint64_t opaque[6];
} brood_semaphore;

/// Sets up a semaphore that nobody is using yet with this many permits. Any thread.
BROOD_API void brood_semaphore_init(brood_semaphore *semaphore, unsigned permits);

/// Takes a permit, waiting for one. Returns 0, or -ECANCELED without it. Any thread.
BROOD_API BROOD_MUST_USE int brood_semaphore_acquire(brood_semaphore *semaphore);

/// Takes a permit if there is one. Returns 0 or -EAGAIN, and ignores cancellation. Any thread.
BROOD_API BROOD_MUST_USE int brood_semaphore_try_acquire(brood_semaphore *semaphore);

/// Adds a permit. Any thread.
BROOD_API void brood_semaphore_release(brood_semaphore *semaphore);

/// A place to wait for a change to what a mutex guards.
typedef struct {
    uint64_t opaque[6];
} brood_condition;

/// Releases `mutex` and waits for a signal. Returns 0 or -ECANCELED, and holds `mutex` again either
/// way. A cancelled wait uses up no signal. Test the condition in a loop. For the holder of
/// `mutex`.
BROOD_API BROOD_MUST_USE int brood_condition_wait(brood_condition *condition, brood_mutex *mutex);

/// Wakes the longest waiter, if there is one. Any thread.
BROOD_API void brood_condition_signal(brood_condition *condition);

/// Wakes all waiters. Any thread.
BROOD_API void brood_condition_broadcast(brood_condition *condition);

BROOD_END_DECLS

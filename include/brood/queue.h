/// @file
/// Queues: many producers, many consumers, items copied by value, capacity exact.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// A first-in, first-out queue. Tasks of any runtime and plain threads may all use it; a plain
/// thread blocks where a task would wait.
typedef struct brood_queue brood_queue;

/// A capacity that only memory limits.
#define BROOD_UNBOUNDED SIZE_MAX

/// Creates a queue of `capacity` items of `item_size` bytes. Returns 0, -ENOMEM, or -EINVAL if
/// `capacity` is 0 or its size in bytes overflows. Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_create(brood_queue **queue, size_t capacity,
                                                size_t item_size);

/// Frees a queue that nobody waits on, with any items in it. NULL is ignored. Any thread.
BROOD_API void brood_queue_destroy(brood_queue *queue);

/// Copies an item in, waiting for room. Returns 0, -EPIPE once closed, -ENOMEM or -ECANCELED; on
/// any error the item was not put. Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_put(brood_queue *queue, const void *item);

/// Copies the oldest item out, waiting for one. Returns 0, -EPIPE once closed and empty, or
/// -ECANCELED, in which case no item was taken. Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_get(brood_queue *queue, void *item);

/// Is brood_queue_put(), but returns -EAGAIN when full and ignores cancellation. Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_try_put(brood_queue *queue, const void *item);

/// Is brood_queue_get(), but returns -EAGAIN when empty and ignores cancellation. Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_try_get(brood_queue *queue, void *item);

/// Refuses further puts, waiting ones included. Gets drain what is left. Any thread.
BROOD_API void brood_queue_close(brood_queue *queue);

/// Returns how many items the queue held at some moment during the call. Any thread.
BROOD_API size_t brood_queue_length(const brood_queue *queue);

/// Marks one item as dealt with. Returns 0, or -EINVAL if every item put already is. Any thread.
BROOD_API int brood_queue_task_done(brood_queue *queue);

/// Waits until every item put has had its brood_queue_task_done(). Returns 0 or -ECANCELED.
/// Any thread.
BROOD_API BROOD_MUST_USE int brood_queue_join(brood_queue *queue);

/// One operation for brood_select(): a put if `put` is set, otherwise a get.
typedef struct {
    brood_queue *queue; ///< NULL skips this case.
    void *get;          ///< Where a get stores its item.
    const void *put;    ///< The item to put.
    int result;         ///< Set in the chosen case: 0, -EPIPE or -ENOMEM.
    uint32_t reserved;
} brood_select_case;

/// The most cases in one select.
#define BROOD_SELECT_MAX 1024

/// Waits until one of the operations can finish, and does exactly that one. Among ready cases it
/// takes turns. Returns the chosen index; or, with none done, -ECANCELED, -ENOMEM, or -EINVAL if
/// there are too many cases or none has a queue. Any thread.
BROOD_API BROOD_MUST_USE int brood_select(brood_select_case *cases, size_t count);

/// Is brood_select(), but returns -EAGAIN if no case is ready and ignores cancellation. Any thread.
BROOD_API BROOD_MUST_USE int brood_try_select(brood_select_case *cases, size_t count);

BROOD_END_DECLS

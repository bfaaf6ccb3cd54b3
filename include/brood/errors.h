/// @file
/// Error lists: each task has one, which its group inherits when the task fails.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// One failure. The library owns it.
typedef struct brood_error {
    const struct brood_error *next; ///< The next failure, or NULL.
    int code;                       ///< A negative errno.
    const char *message;            ///< Never NULL.
} brood_error;

/// Makes a formatted message the caller's one error. Returns `code`.
/// Any thread: outside a task, the list belongs to the thread.
BROOD_API int brood_fail(int code, const char *format, ...) BROOD_PRINTF(2, 3);

/// Returns the caller's errors, oldest first, or NULL. They are valid until the list next changes.
/// Any thread. After brood_run() fails, the calling thread's list says why.
BROOD_API const brood_error *brood_errors(void);

/// Returns the message of the caller's first error with this `code`, or the errno's description if
/// there is none. It is valid until the list next changes. Any thread.
BROOD_API const char *brood_error_message(int code);

/// Puts "context: " before each of the caller's messages. Returns `code`.
/// A list that does not hold `code` is first replaced by that errno's description. A `code` of zero
/// or more changes nothing, so any result can be passed through. Any thread.
BROOD_API int brood_errors_wrap(int code, const char *format, ...) BROOD_PRINTF(2, 3);

/// Removes the caller's errors with this `code`. Returns the first code left, or 0. Any thread.
BROOD_API int brood_errors_drop(int code);

/// Empties the caller's list. Any thread.
BROOD_API void brood_errors_clear(void);

/// Sends one formatted line to the log of the caller's runtime. Tasks only.
BROOD_API void brood_log(const char *format, ...) BROOD_PRINTF(1, 2);

BROOD_END_DECLS

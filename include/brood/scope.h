/// @file
/// Scopes: a deadline and a cancel switch around any stretch of code. They nest.
#pragma once
#include <brood/clock.h>

BROOD_BEGIN_DECLS

/// A scope. It usually lives in a stack frame, and must not move between enter and exit.
typedef struct {
    uint64_t opaque[24];
} brood_scope;

/// Enters a scope that is cancelled after `timeout`, or at once if that is zero or less.
/// BROOD_FOREVER means no deadline. Never switches. Tasks only.
BROOD_API void brood_scope_enter(brood_scope *scope, brood_time timeout);

/// Enters a scope that is cancelled when the clock reaches `deadline`. Never switches. Tasks only.
BROOD_API void brood_scope_enter_until(brood_scope *scope, brood_time deadline);

/// Enters a scope that hides outer cancellation, for clean-up, and has its own `timeout`.
/// Never switches. Tasks only.
BROOD_API void brood_scope_enter_shielded(brood_scope *scope, brood_time timeout);

/// Cancels a scope: from now on every blocking call inside it returns -ECANCELED.
/// For the task that entered it and that task's descendants; anyone else uses a brood_token.
BROOD_API void brood_scope_cancel(brood_scope *scope);

/// Moves the scope's deadline to an instant, earlier or later. An expired scope stays expired.
/// For the task that entered it and that task's descendants.
BROOD_API void brood_scope_set_deadline(brood_scope *scope, brood_time deadline);

/// Leaves the caller's innermost scope. Returns `result`, except that -ECANCELED becomes -ETIMEDOUT
/// if this scope's deadline passed and no outer scope that it can see is cancelled.
/// Never switches. For the task that entered it.
BROOD_API BROOD_MUST_USE int brood_scope_exit(brood_scope *scope, int result);

/// After exit, returns whether the scope's own deadline cut a call short.
BROOD_API bool brood_scope_expired(const brood_scope *scope);

/// After exit, returns whether brood_scope_cancel() or a token cancelled the scope.
BROOD_API bool brood_scope_cancelled(const brood_scope *scope);

/// Returns the earliest deadline that the caller can see: BROOD_FOREVER if there is none, and 0 if
/// the caller is cancelled. Tasks only.
BROOD_API brood_time brood_deadline(void);

/// Exits the scope if it is still open. BROOD_AUTO_SCOPE calls this.
BROOD_API void brood_scope_cleanup(brood_scope *scope);

/// Declares and enters a scope that is exited when `name` goes out of scope, so an early `return`
/// is safe. Only an explicit brood_scope_exit() turns -ECANCELED into -ETIMEDOUT.
#define BROOD_AUTO_SCOPE(name, timeout)                                                            \
    brood_scope name __attribute__((cleanup(brood_scope_cleanup)));                                \
    brood_scope_enter(&(name), (timeout))

/// Is the `int` result of a call made in a scope of its own, with this `timeout`:
/// `BROOD_WITHIN(BROOD_SEC(5), brood_dial(endpoint, NULL))`. Tasks only.
#define BROOD_WITHIN(timeout, ...)                                                                 \
    BROOD_IN_SCOPE_(brood_scope_enter, timeout, __COUNTER__, __VA_ARGS__)

/// Is BROOD_WITHIN() with a shield, for clean-up in a task that may be cancelled:
/// `BROOD_SHIELDED(BROOD_SEC(1), brood_unlink(temporary))`. Tasks only.
#define BROOD_SHIELDED(timeout, ...)                                                               \
    BROOD_IN_SCOPE_(brood_scope_enter_shielded, timeout, __COUNTER__, __VA_ARGS__)

/// @cond
// The number keeps the names of nested uses apart; the first step expands it.
#define BROOD_IN_SCOPE_(enter, timeout, number, ...)                                               \
    BROOD_IN_NUMBERED_SCOPE_(enter, timeout, number, __VA_ARGS__)
#define BROOD_IN_NUMBERED_SCOPE_(enter, timeout, number, ...)                                      \
    __extension__({                                                                                \
        brood_scope brood_scope_##number;                                                          \
        enter(&brood_scope_##number, (timeout));                                                   \
        const int brood_result_##number = brood_scope_exit(&brood_scope_##number, (__VA_ARGS__));  \
        brood_result_##number;                                                                     \
    })
/// @endcond

BROOD_END_DECLS

/// @file
/// Tokens: cancellation from outside a scope's own tasks.
#pragma once
#include <brood/scope.h>

BROOD_BEGIN_DECLS

/// A counted cancel switch that scopes attach to.
typedef struct brood_token brood_token;

/// Creates a token with one reference. Returns 0 or -ENOMEM. Any thread.
BROOD_API BROOD_MUST_USE int brood_token_create(brood_token **token);

/// Adds a reference and returns `token`. Any thread.
BROOD_API brood_token *brood_token_retain(brood_token *token);

/// Drops a reference; the last one frees the token. NULL is ignored. Any thread.
BROOD_API void brood_token_release(brood_token *token);

/// Cancels every scope that is attached, now or later. Any thread, but not a signal handler.
BROOD_API void brood_token_cancel(brood_token *token);

/// Returns whether the token has been cancelled. Any thread.
BROOD_API bool brood_token_cancelled(const brood_token *token);

/// Lets `token` cancel `scope`, which holds a reference until it is exited. A scope takes one
/// token; nest scopes for more. For the task that entered the scope.
BROOD_API void brood_scope_attach(brood_scope *scope, brood_token *token);

BROOD_END_DECLS

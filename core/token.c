#include "core/token.h"

#include "core/memory.h"
#include "core/wait.h"

#include <brood/errors.h>

int brood_token_create(brood_token **token) {
    *token = brood_allocate(sizeof **token);
    if (!*token) return brood_fail(-ENOMEM, "out of memory for a token");
    token_init(*token);
    return 0;
}

brood_token *brood_token_retain(brood_token *token) {
    fetch_add(&token->references, 1);
    return token;
}

void brood_token_release(brood_token *token) {
    if (token && fetch_sub(&token->references, 1) == 1) brood_release(token, sizeof *token);
}

bool brood_token_cancelled(const brood_token *token) {
    return load_acquire(&token->cancelled);
}

void brood_token_cancel(brood_token *token) {
    // A task that this cancels may drop the last of the references that the caller relies on.
    brood_token_retain(token);
    pthread_mutex_lock(&token->lock);
    if (!exchange(&token->cancelled, true)) {
        for (struct link *link = token->scopes; link; link = link->next) {
            brood__scope_cancel(container_of(link, struct scope, token_link));
        }
    }
    pthread_mutex_unlock(&token->lock);
    brood_token_release(token);
}

void brood_scope_attach(brood_scope *public_scope, brood_token *token) {
    struct scope *const scope = (struct scope *)public_scope;
    if (scope->kind == SCOPE_CLOSED || scope->task != require_task(__func__)) {
        brood__panic("brood_scope_attach() on a scope that this task does not have open");
    }
    if (scope->token) brood__panic("brood_scope_attach() on a scope that already has a token");
    scope->token = brood_token_retain(token);
    pthread_mutex_lock(&token->lock);
    list_add(&token->scopes, &scope->token_link);
    pthread_mutex_unlock(&token->lock);
    if (brood_token_cancelled(token)) brood__scope_cancel(scope);
}

// Once this returns no canceller is touching the scope, though its notice may be in the inbox.
void brood__token_detach(struct scope *scope) {
    struct brood_token *const token = scope->token;
    pthread_mutex_lock(&token->lock);
    list_remove(&scope->token_link);
    pthread_mutex_unlock(&token->lock);
    brood_token_release(token);
}

// Tokens. Their lock guards only the list of attached scopes, and is never held across a wait.
#pragma once
#include "core/atomic.h"
#include "core/list.h"

#include <brood/token.h>

#include <pthread.h>

struct brood_token {
    _Atomic size_t references;
    atomic_bool cancelled;
    pthread_mutex_t lock;
    struct link *scopes;
};

static inline void token_init(struct brood_token *token) {
    *token = (struct brood_token){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

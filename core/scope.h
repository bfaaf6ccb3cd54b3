// Scopes, and how cancellation crosses workers.
//
// Each worker has its own forest of scopes, which no other thread walks. A task's scopes hang from
// its root, and the root from its group's scope. Where that scope is on another worker, a local
// *shadow* stands in for it, and for each of its ancestors (core/shadow.c).
//
// What any thread may change is one word, `deadline`. It then tells the scope's worker and each
// shadow's, and they push `cancelled` down their own subtrees and abort the waits there. So a
// blocking call tests one local flag at any depth, and no worker relays news for another.
#pragma once
#include "core/inbox.h"
#include "core/timer_wheel.h"

struct brood_token;
struct shadow;
struct task;
struct worker;

// The final values of `deadline`. Whichever comes first stays.
#define SCOPE_EXPIRED INT64_MIN
#define SCOPE_CANCELLED (INT64_MIN + 1)

enum scope_kind { SCOPE_CLOSED, SCOPE_PLAIN, SCOPE_GROUP, SCOPE_TASK_ROOT, SCOPE_SHADOW };

struct MAY_ALIAS scope {
    // Fixed while the scope is open, so descendants on other workers may read them.
    struct scope *parent; // NULL at the top
    struct worker *worker;
    struct task *task; // NULL for a shadow, and for the runtime's own group
    uint8_t kind;      // enum scope_kind
    bool shielded;

    // The worker's own.
    bool cancelled;    // by itself, or by an outer scope that it can see
    bool cut_short;    // a call inside has returned -ECANCELED
    bool origin_alive; // a shadow that is in the tree, so its origin cannot be exited

    // Shared.
    atomic_bool cancel_called;
    _Atomic uint8_t notice_sent; // bit 0: `notice` is on its way; above: senders still posting it
    _Atomic brood_time deadline;
    _Atomic(struct shadow *) shadows; // grows until the scope is exited

    // The worker's own.
    struct link sibling;
    struct link *children;
    brood_time nearest; // the earliest deadline in sight, unless one has been moved
    struct brood_token *token;
    struct timer timer;

    struct message notice;
    struct link token_link; // under the token's lock
};

// A worker's stand-in for a scope that lives on another worker.
struct shadow {
    struct scope scope;   // in the tree only while it has children
    struct scope *origin; // valid only while `scope` has children
    struct shadow *next_of_origin;
    struct shadow *next_in_bucket;
    struct message dismissal;
    // For the shadow of a group: its children on this worker, and ends that home has yet to hear
    // of.
    int64_t members, unreported;
};

struct shadow_table {
    struct shadow **buckets; // by origin
    size_t bucket_count, count;
};

// Returns the scope of a brood_scope or brood_group, having checked that a task is using an open
// one.
struct scope *brood__scope_for_descendant(void *public_scope, const char *caller);

// Any thread.
void brood__scope_cancel(struct scope *scope);
void brood__scope_set_deadline(struct scope *scope, brood_time deadline);

// Brings a scope or shadow of this worker up to date with its deadline word.
void brood__scope_refresh(struct scope *scope);

// Refreshes the scope and every outer one, in case news of a cancellation is still on its way.
void brood__scope_catch_up(struct scope *scope);

// Returns whether the scope or an outer one that it can see is cancelled, by reading the shared
// words rather than waiting to be told. For the scope's task and its descendants.
bool brood__scope_cancelled_afar(const struct scope *scope);

// The rest of scope_close() for a scope that was cancelled or that other threads have seen.
int brood__scope_close_eventful(struct scope *scope, int result);

// Returns this worker's shadow of `origin`, in the tree, or NULL if there is no memory for it.
// The caller gives it a child at once.
struct scope *brood__shadow_acquire(struct worker *worker, struct scope *origin);

// Takes a shadow that has lost its last child out of the tree, with any ancestors that leaves bare.
void brood__shadow_release(struct scope *scope);

// Tells the workers that hold shadows of a closed scope to free them.
void brood__shadows_dismiss(struct scope *origin);
void brood__shadow_table_destroy(struct shadow_table *table);

void brood__token_detach(struct scope *scope);

// The scope that a shadow stands for, or any other scope itself.
static inline struct scope *scope_origin(const struct scope *scope) {
    if (scope->kind == SCOPE_SHADOW) return container_of(scope, struct shadow, scope)->origin;
    return (struct scope *)(uintptr_t)scope; // NOLINT(performance-no-int-to-ptr)
}

// The next real scope whose cancellation this one can see, or NULL.
static inline struct scope *scope_outer(const struct scope *scope) {
    if (scope->shielded) return NULL;
    const struct scope *outer = scope->parent;
    if (outer && outer->kind == SCOPE_TASK_ROOT) outer = outer->parent;
    return outer ? scope_origin(outer) : NULL;
}

// Hangs a scope from a parent on the same worker.
ALWAYS_INLINE void scope_link(struct scope *scope, struct scope *parent) {
    scope->parent = parent;
    scope->cancelled = parent->cancelled;
    scope->nearest = parent->nearest;
    list_add(&parent->children, &scope->sibling);
}

// Prepares a scope with no deadline. It still has to be linked.
ALWAYS_INLINE void scope_init(struct scope *scope, enum scope_kind kind, struct worker *worker,
                              struct task *task) {
    scope->worker = worker;
    scope->task = task;
    scope->kind = (uint8_t)kind;
    scope->shielded = false;
    scope->cut_short = false;
    atomic_init(&scope->cancel_called, false);
    atomic_init(&scope->notice_sent, 0);
    atomic_init(&scope->deadline, BROOD_FOREVER);
    atomic_init(&scope->shadows, NULL);
    scope->children = NULL;
    scope->token = NULL;
    scope->timer.link.referrer = NULL;
}

// Prepares a scope with no parent.
static inline void scope_init_top(struct scope *scope, enum scope_kind kind,
                                  struct worker *worker) {
    scope_init(scope, kind, worker, NULL);
    scope->parent = NULL;
    scope->cancelled = false;
    scope->nearest = BROOD_FOREVER;
}

// Ends a scope that has no children left. Returns what brood_scope_exit() does.
ALWAYS_INLINE int scope_close(struct scope *scope, int result) {
    if (unlikely(scope->cancelled | load_relaxed(&scope->notice_sent) | (scope->token != NULL) |
                 (load_relaxed(&scope->shadows) != NULL))) {
        result = brood__scope_close_eventful(scope, result);
    }
    timer_stop(&scope->timer);
    list_remove(&scope->sibling);
    scope->kind = SCOPE_CLOSED;
    return result;
}

#include "core/wait.h"

#include <brood/scope.h>

_Static_assert(sizeof(struct scope) <= sizeof(brood_scope), "brood_scope is too small");

static bool is_final(brood_time deadline) {
    return deadline <= SCOPE_CANCELLED;
}

static void abort_wait(struct task *task) {
    const abort_hook abort = task->abort;
    task->abort = NULL;
    if (abort && abort(task->abort_arg)) {
        task->aborted = true;
        wake_local(task);
    }
}

// The first scope at or after `link` that a cancellation from above would change.
static struct scope *first_exposed(struct link *link) {
    for (; link; link = link->next) {
        struct scope *const scope = container_of(link, struct scope, sibling);
        if (!scope->cancelled && !scope->shielded) return scope;
    }
    return NULL;
}

// Walks without recursion, since the tree can be deeper than a task's stack.
static void cancel_subtree(struct scope *top) {
    for (struct scope *scope = top;;) {
        scope->cancelled = true;
        if (scope->task && scope->task->scope == scope) abort_wait(scope->task);
        struct scope *next = first_exposed(scope->children);
        for (; !next; scope = scope->parent) {
            if (scope == top) return;
            next = first_exposed(scope->sibling.next);
        }
        scope = next;
    }
}

enum { NOTICE_SENT = 1, NOTICE_POSTING = 2 };

static void read_notice(struct message *message) {
    struct scope *const scope = container_of(message, struct scope, notice);
    // Before reading the word: a later change sends again.
    fetch_and(&scope->notice_sent, (uint8_t)~NOTICE_SENT);
    brood__scope_refresh(scope);
}

// On return the worker's next blocking call sees the change, whoever's notice carries it.
static void notify(struct scope *scope) {
    if (scope->worker == this_worker()) {
        brood__scope_refresh(scope);
        return;
    }
    uint8_t state = load_relaxed(&scope->notice_sent);
    while (!compare_swap(&scope->notice_sent, &state,
                         state & NOTICE_SENT ? state : state + NOTICE_SENT + NOTICE_POSTING)) {
    }
    if (!(state & NOTICE_SENT)) {
        scope->notice.handle = read_notice;
        brood__post(scope->worker, &scope->notice);
        fetch_sub(&scope->notice_sent, NOTICE_POSTING);
    }
    for (unsigned spins = 0; state & NOTICE_SENT && state != NOTICE_SENT;) {
        await_other_thread(&spins);
        state = load_acquire(&scope->notice_sent);
    }
}

// Tells every worker with tasks under the scope that its word has changed. One that adds a shadow
// after this has read the list reads the word afterwards.
static void announce(struct scope *scope) {
    notify(scope);
    for (struct shadow *shadow = load_ordered(&scope->shadows); shadow;
         shadow = shadow->next_of_origin) {
        notify(&shadow->scope);
    }
}

// Every worker that has the scope or a shadow keeps its own timer, so none depends on another's
// being free. The word has the last say: a deadline that was moved later leaves the timers alone.
static void deadline_due(struct timer *timer) {
    struct scope *const scope = container_of(timer, struct scope, timer);
    if (scope->cancelled) return;
    struct scope *const origin = scope_origin(scope);
    brood_time deadline = load_ordered(&origin->deadline);
    do {
        if (deadline > timer->deadline) {
            brood__scope_refresh(scope);
            return;
        }
    } while (!is_final(deadline) && !compare_swap(&origin->deadline, &deadline, SCOPE_EXPIRED));
    announce(origin);
}

ALWAYS_INLINE void start_timer(struct scope *scope, brood_time deadline) {
    scope->nearest = time_min(scope->nearest, deadline);
    scope->timer.fire = deadline_due;
    timer_start(&scope->worker->timers, &scope->timer, deadline);
}

void brood__scope_refresh(struct scope *scope) {
    if (scope->kind == SCOPE_SHADOW && !scope->origin_alive) return;
    const brood_time deadline = load_ordered(&scope_origin(scope)->deadline);
    timer_stop(&scope->timer);
    if (scope->cancelled) return;
    if (is_final(deadline)) {
        if (unlikely(scope->worker->recorder))
            brood__record_cancel(scope, deadline == SCOPE_EXPIRED);
        cancel_subtree(scope);
    } else if (deadline != BROOD_FOREVER) {
        start_timer(scope, deadline);
    }
}

void brood__scope_catch_up(struct scope *scope) {
    for (; scope; scope = scope->shielded ? NULL : scope->parent) {
        if (is_final(load_ordered(&scope_origin(scope)->deadline))) brood__scope_refresh(scope);
    }
}

bool brood__scope_cancelled_afar(const struct scope *scope) {
    for (; scope; scope = scope_outer(scope)) {
        if (is_final(load_ordered(&scope->deadline))) return true;
    }
    return false;
}

// Stores a new word unless the old is final. Returns the old.
static brood_time replace_deadline(struct scope *scope, brood_time word) {
    brood_time old = load_ordered(&scope->deadline);
    while (!is_final(old) && !compare_swap(&scope->deadline, &old, word)) {
    }
    return old;
}

void brood__scope_cancel(struct scope *scope) {
    store_relaxed(&scope->cancel_called, true);
    replace_deadline(scope, SCOPE_CANCELLED);
    announce(scope);
}

void brood__scope_set_deadline(struct scope *scope, brood_time deadline) {
    const bool sooner = deadline < load_relaxed(&scope->deadline);
    const bool passed = deadline <= (sooner ? brood_now() : 0);
    const brood_time old = replace_deadline(scope, passed ? SCOPE_EXPIRED : deadline);
    if (scope->worker == this_worker()) {
        const bool alone = scope->shielded || !scope->parent;
        scope->nearest = alone ? deadline : time_min(scope->parent->nearest, deadline);
    }
    if (passed || deadline < old) announce(scope);
}

int brood__scope_close_eventful(struct scope *scope, int result) {
    if (scope->token) brood__token_detach(scope);
    // Whoever sent a notice has finished doing so: they were descendants, or held the token's lock.
    while (load_relaxed(&scope->notice_sent)) brood__read_mail(scope->worker);
    if (load_relaxed(&scope->shadows)) brood__shadows_dismiss(scope);
    // Another thread may have cancelled an outer scope since the call that was cut short.
    if (inbox_has_mail(&scope->worker->inbox)) brood__read_mail(scope->worker);

    if (!scope->shielded && scope->parent->cancelled) {
        scope->parent->cut_short |= scope->cut_short || result == -ECANCELED;
        return result;
    }
    const bool expired = load_relaxed(&scope->deadline) == SCOPE_EXPIRED;
    return expired && result == -ECANCELED ? -ETIMEDOUT : result;
}

// `deadline` is SCOPE_EXPIRED if it has passed.
ALWAYS_INLINE void enter(struct task *task, struct scope *scope, brood_time deadline,
                         bool shielded) {
    scope_init(scope, SCOPE_PLAIN, task->worker, task);
    scope_link(scope, task->scope);
    task->scope = scope;
    if (shielded) {
        scope->shielded = true;
        scope->cancelled = false;
        scope->nearest = BROOD_FOREVER;
    }
    if (deadline == BROOD_FOREVER) return;
    atomic_init(&scope->deadline, deadline);
    if (likely(deadline != SCOPE_EXPIRED)) {
        start_timer(scope, deadline);
    } else {
        scope->cancelled = true;
    }
}

ALWAYS_INLINE brood_time deadline_after(struct worker *worker, brood_time timeout) {
    if (timeout == BROOD_FOREVER) return BROOD_FOREVER;
    return timeout > 0 ? time_add(worker_clock(worker), timeout) : SCOPE_EXPIRED;
}

void brood_scope_enter(brood_scope *scope, brood_time timeout) {
    struct task *const task = require_task(__func__);
    enter(task, (struct scope *)scope, deadline_after(task->worker, timeout), false);
}

void brood_scope_enter_shielded(brood_scope *scope, brood_time timeout) {
    struct task *const task = require_task(__func__);
    enter(task, (struct scope *)scope, deadline_after(task->worker, timeout), true);
}

void brood_scope_enter_until(brood_scope *scope, brood_time deadline) {
    struct task *const task = require_task(__func__);
    const bool passed = deadline != BROOD_FOREVER && deadline <= worker_clock(task->worker);
    enter(task, (struct scope *)scope, passed ? SCOPE_EXPIRED : deadline, false);
}

int brood_scope_exit(brood_scope *public_scope, int result) {
    struct task *const task = require_task(__func__);
    struct scope *const scope = (struct scope *)public_scope;
    if (unlikely(task->scope != scope)) {
        brood__panic(
            "brood_scope_exit() out of order: this is not its innermost open scope or group");
    }
    task->scope = scope->parent;
    return scope_close(scope, result);
}

void brood_scope_cleanup(brood_scope *scope) {
    if (((const struct scope *)scope)->kind == SCOPE_CLOSED) return;
    const int result = brood_scope_exit(scope, 0);
    (void)result;
}

struct scope *brood__scope_for_descendant(void *public_scope, const char *caller) {
    struct scope *const scope = public_scope;
    require_task(caller);
    if (scope->kind == SCOPE_CLOSED)
        brood__panic("%s() on a scope or group that is not open", caller);
    return scope;
}

void brood_scope_cancel(brood_scope *scope) {
    brood__scope_cancel(brood__scope_for_descendant(scope, __func__));
}

void brood_scope_set_deadline(brood_scope *scope, brood_time deadline) {
    brood__scope_set_deadline(brood__scope_for_descendant(scope, __func__), deadline);
}

bool brood_scope_expired(const brood_scope *public_scope) {
    const struct scope *const scope = (const struct scope *)public_scope;
    return scope->cut_short && load_relaxed(&scope->deadline) == SCOPE_EXPIRED;
}

bool brood_scope_cancelled(const brood_scope *scope) {
    return load_relaxed(&((const struct scope *)scope)->cancel_called);
}

brood_time brood_deadline(void) {
    const struct task *const task = require_task(__func__);
    brood_time earliest = BROOD_FOREVER;
    for (const struct scope *scope = task->scope; scope; scope = scope_outer(scope)) {
        earliest = time_min(earliest, load_relaxed(&scope->deadline));
    }
    return time_max(earliest, 0);
}

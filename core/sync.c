// Mutexes, events, semaphores and conditions: each is a gate that counts, with its own rules.
#include "core/gate.h"
#include "core/mutex.h"

#include <brood/scope.h>
#include <brood/sync.h>

enum { LINE_PASS, LINE_CLEAR };
enum { MUTEX_SPINS = 32 };
#define NO_CEILING (INT64_MAX / GATE_COUNT_ONE)

static int attempt(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter) {
    if (waiter->line == LINE_CLEAR) {
        gate->count = 0;
        return 0;
    }
    if (gate->count <= rules->floor) return -EAGAIN;
    gate->count -= rules->cost;
    return 0;
}

static const struct gate_rules mutex_rules = {attempt, .floor = -1, .cost = 1,
                                              .ceiling = NO_CEILING};
static const struct gate_rules semaphore_rules = {attempt, .cost = 1, .ceiling = NO_CEILING};
static const struct gate_rules event_rules = {attempt, .cost = 0, .ceiling = 1};
static const struct gate_rules condition_rules = {attempt, .cost = 1, .ceiling = 0};

enum passage { PASSED, SHUT, CROWDED };

// Passes if that needs no more than the word.
ALWAYS_INLINE enum passage pass_alone(struct gate *gate, const struct gate_rules *rules) {
    uint64_t word = load_acquire(&gate->word);
    do {
        if (word & GATE_QUEUED) return CROWDED;
        if ((int64_t)word <= rules->floor * GATE_COUNT_ONE) return SHUT;
    } while (rules->cost && !compare_swap(&gate->word, &word, word - GATE_COUNT_ONE));
    return PASSED;
}

ALWAYS_INLINE int try_pass(struct gate *gate, const struct gate_rules *rules) {
    const enum passage passage = pass_alone(gate, rules);
    if (passage == CROWDED) return brood__gate_try(gate, rules, LINE_PASS, NULL);
    return passage == PASSED ? 0 : -EAGAIN;
}

ALWAYS_INLINE int pass(struct gate *gate, const struct gate_rules *rules, const char *what) {
    struct task *const task = this_task();
    if (task && checkpoint(task) < 0) return -ECANCELED;
    if (likely(pass_alone(gate, rules) == PASSED)) return 0;
    return brood__gate_wait(gate, rules, task, LINE_PASS, NULL, what);
}

ALWAYS_INLINE void add(struct gate *gate, const struct gate_rules *rules, uint64_t news) {
    uint64_t word = load_relaxed(&gate->word);
    while (likely(!(word & GATE_QUEUED))) {
        const bool full = (int64_t)word >= rules->ceiling * GATE_COUNT_ONE;
        if (compare_swap(&gate->word, &word, full ? word : word + GATE_COUNT_ONE)) return;
    }
    gate_tell(gate, rules, news);
}

_Static_assert(sizeof(struct mutex) <= sizeof(brood_mutex), "brood_mutex is too small");
_Static_assert(sizeof(struct gate) <= sizeof(brood_event), "brood_event is too small");

ALWAYS_INLINE int note_holder(struct mutex *mutex, struct task *task, int result) {
    if (result < 0) return result;
    store_relaxed(&mutex->holder,
                  likely(task->identity) ? task->identity : brood__task_identity(task));
    store_relaxed(&mutex->holder_worker, task->worker);
    return 0;
}

ALWAYS_INLINE bool holds(const struct task *task, const struct mutex *mutex) {
    return task->identity && load_relaxed(&mutex->holder) == task->identity;
}

// A guess. With no holder named, the mutex is on its way to a waiter, perhaps one that is ready
// here.
static bool held_elsewhere(const struct mutex *mutex, const struct worker *worker) {
    const struct worker *const holder = load_relaxed(&mutex->holder_worker);
    return holder ? holder != worker : !worker->ready;
}

static NOINLINE int lock_contended(struct mutex *mutex, struct task *task) {
    if (holds(task, mutex)) brood__panic("brood_mutex_lock() on a mutex that it already holds");
    // A holder on another worker may be about to let go. One on this worker cannot, while we spin.
    for (unsigned i = 0; i < MUTEX_SPINS && held_elsewhere(mutex, task->worker); i++) {
        cpu_relax();
        const enum passage passage = pass_alone(&mutex->gate, &mutex_rules);
        if (passage == PASSED) return 0;
        if (passage == CROWDED) break;
    }
    return brood__gate_wait(&mutex->gate, &mutex_rules, task, LINE_PASS, NULL, "mutex");
}

int brood_mutex_lock(brood_mutex *public_mutex) {
    struct task *const task = require_task(__func__);
    struct mutex *const mutex = (struct mutex *)public_mutex;
    if (checkpoint(task) < 0) return -ECANCELED;
    const bool passed = pass_alone(&mutex->gate, &mutex_rules) == PASSED;
    return note_holder(mutex, task, likely(passed) ? 0 : lock_contended(mutex, task));
}

int brood_mutex_try_lock(brood_mutex *public_mutex) {
    struct task *const task = require_task(__func__);
    struct mutex *const mutex = (struct mutex *)public_mutex;
    return note_holder(mutex, task, try_pass(&mutex->gate, &mutex_rules));
}

void brood_mutex_unlock(brood_mutex *public_mutex) {
    struct mutex *const mutex = (struct mutex *)public_mutex;
    if (unlikely(!holds(require_task(__func__), mutex))) {
        brood__panic("brood_mutex_unlock() on a mutex that it does not hold");
    }
    store_relaxed(&mutex->holder, 0);
    store_relaxed(&mutex->holder_worker, NULL);
    add(&mutex->gate, &mutex_rules, GATE_NEWS_ONE);
}

void brood_event_set(brood_event *event) {
    add((struct gate *)event, &event_rules, GATE_NEWS_FLOOD);
}

void brood_event_clear(brood_event *event) {
    struct gate *const gate = (struct gate *)event;
    uint64_t word = load_relaxed(&gate->word);
    while (!(word & GATE_QUEUED)) {
        if (compare_swap(&gate->word, &word, 0)) return;
    }
    brood__gate_try(gate, &event_rules, LINE_CLEAR, NULL); // a set may be waiting for the server
}

bool brood_event_is_set(brood_event *event) {
    return try_pass((struct gate *)event, &event_rules) == 0;
}

int brood_event_wait(brood_event *event) {
    return pass((struct gate *)event, &event_rules, "event");
}

void brood_semaphore_init(brood_semaphore *semaphore, unsigned permits) {
    *(struct gate *)semaphore = (struct gate){.word = (uint64_t)permits * GATE_COUNT_ONE};
}

int brood_semaphore_acquire(brood_semaphore *semaphore) {
    return pass((struct gate *)semaphore, &semaphore_rules, "semaphore");
}

int brood_semaphore_try_acquire(brood_semaphore *semaphore) {
    return try_pass((struct gate *)semaphore, &semaphore_rules);
}

void brood_semaphore_release(brood_semaphore *semaphore) {
    add((struct gate *)semaphore, &semaphore_rules, GATE_NEWS_ONE);
}

int brood_condition_wait(brood_condition *condition, brood_mutex *mutex) {
    struct task *const task = require_task(__func__);
    struct gate *const gate = (struct gate *)condition;
    if (!holds(task, (const struct mutex *)mutex)) {
        brood__panic("brood_condition_wait() with a mutex that it does not hold");
    }
    int result = checkpoint(task);
    if (result == 0) result = may_wait(task);
    if (result < 0) return result;

    struct wait wait;
    wait_init(&wait, task, false);
    struct waiter waiter = {.wait = &wait, .line = LINE_PASS};
    brood__gate_join(gate, &condition_rules, &waiter);
    brood_mutex_unlock(mutex);
    result = wait_finish(&wait, "condition", condition);
    if (result < 0) brood__gate_withdraw(gate, &condition_rules, &waiter);

    brood_scope shield;
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    const int relocked = brood_scope_exit(&shield, brood_mutex_lock(mutex));
    return relocked < 0 ? relocked : result;
}

void brood_condition_signal(brood_condition *condition) {
    add((struct gate *)condition, &condition_rules, GATE_NEWS_ONE);
}

void brood_condition_broadcast(brood_condition *condition) {
    add((struct gate *)condition, &condition_rules, GATE_NEWS_FLOOD);
}

// A gate: the line of waiters behind every queue, mutex, event, semaphore and condition.
//
// While nobody waits, its one atomic word holds a count, and a compare-and-swap is the whole
// operation. Otherwise the first thread to arrive becomes the *server*. A thread that finds a
// server at work does not wait for it: it leaves its request or its news in the word, and the
// server deals with that before it leaves. The server performs each waiter's operation for it, in
// order of arrival, so a waiter is never woken only to lose a race, and there is no wake-up for a
// cancelled waiter to pass on.
//
// The server answers nobody until it has left, so a call that returns may free the gate at once.
//
// Only a `try` call or a cancelled waiter, which cannot return without an answer, ever waits for
// the server, and only while it finishes its round.
#pragma once
#include "core/wait.h"

// The word. Without GATE_QUEUED, the rest is the count, signed.
#define GATE_SERVED UINT64_C(1) // a server is at work; only with GATE_QUEUED
#define GATE_QUEUED UINT64_C(2)
#define GATE_COUNT_ONE INT64_C(4)
// With it, the rest is what has been left for the server: a stack of requests, and news.
#define GATE_NEWS_LOOK UINT64_C(4)  // something that waiters wait for may have changed
#define GATE_NEWS_FLOOD UINT64_C(8) // there is enough for everyone
#define GATE_REQUESTS UINT64_C(0x0000fffffffffff0)
#define GATE_NEWS_ONE (UINT64_C(1) << 48) // add one to the count

// One blocked call, which may have waiters at several gates.
struct wait {
    // One change, from OPEN, decides between a grant and a cancellation.
    _Atomic uint32_t state;
    _Atomic uint32_t wake; // a plain thread's futex
    struct task *task;     // NULL on a plain thread
    struct waiter *granted;
    bool several; // it has other waiters, so servers may compete for it
};

enum { WAIT_OPEN, WAIT_TRYING, WAIT_GRANTED, WAIT_ABORTED };

enum gate_request {
    GATE_WAIT,     // join the line
    GATE_TRY,      // go through now, behind those in line, or get -EAGAIN
    GATE_WITHDRAW, // leave the line
};

struct waiter {
    alignas(16) struct waiter *next_request;
    struct waiter *next, *previous; // in a line, which is a ring; `previous` is NULL outside one
    const char
        *behind;       // a waiter a few places later, perhaps gone by now; see waiter_look_behind()
    struct wait *wait; // NULL for GATE_TRY
    void *item;
    int result;
    uint8_t line;
    uint8_t request;      // enum gate_request
    atomic_bool answered; // the server has finished with this request
};

enum { GATE_LINES = 2, LOOK_BEHIND = 6 };

struct MAY_ALIAS gate {
    _Atomic uint64_t word;
    int64_t count;                              // the server's, while GATE_QUEUED is set
    _Atomic(struct waiter *) lines[GATE_LINES]; // the server's; to others only a hint
};

struct gate_rules {
    // Performs the waiter's operation. Returns its result, or -EAGAIN if it has to go on waiting.
    int (*attempt)(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter);
    int64_t floor, cost; // for gates that count: a waiter passes above `floor`, and takes `cost`
    int64_t ceiling;     // what the count may keep once the waiters have had their share
    size_t offset;       // of the gate in the object that users know
};

// Those on other threads, to be told once the server has left, oldest first. They are chained by
// `next`.
struct answers {
    struct waiter *first, **end;
};

// Becomes the server and returns true, or leaves `work` (news or one request) for the server.
bool brood__gate_enter(struct gate *gate, uint64_t work);

// For a new server: deals with its own `work` and whatever others leave, leaves, and answers.
void brood__gate_serve(struct gate *gate, const struct gate_rules *rules, uint64_t work);

static inline void gate_tell(struct gate *gate, const struct gate_rules *rules, uint64_t work) {
    if (brood__gate_enter(gate, work)) brood__gate_serve(gate, rules, work);
}

// Puts a waiter, whose `wait`, `item` and `line` are set, in line. It may be granted at once.
void brood__gate_join(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter);

// Takes a waiter that was not granted out of line. Its wait must be over.
void brood__gate_withdraw(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter);

// Returns the operation's result, or -EAGAIN.
int brood__gate_try(struct gate *gate, const struct gate_rules *rules, unsigned line, void *item);

// Waits in one line, as a task or (if `task` is NULL) a thread. Returns the operation's result,
// -ECANCELED or -ENOMEM.
int brood__gate_wait(struct gate *gate, const struct gate_rules *rules, struct task *task,
                     unsigned line, void *item, const char *what);

bool brood__wait_abort(void *wait);
void brood__wait_block_thread(struct wait *wait);

ALWAYS_INLINE void wait_init(struct wait *wait, struct task *task, bool several) {
    atomic_init(&wait->state, WAIT_OPEN);
    atomic_init(&wait->wake, 0);
    wait->task = task;
    wait->several = several;
}

// Returns 0 once a waiter has been granted, or -ECANCELED. `what` and `object` are for task dumps.
ALWAYS_INLINE int wait_finish(struct wait *wait, const char *what, const void *object) {
    if (likely(wait->task)) {
        wait->task->waiting_on = object;
        return brood__park(wait->task, what, brood__wait_abort, wait);
    }
    brood__wait_block_thread(wait);
    return 0;
}

// A long line is a chain of misses in the cache and the TLB, one stack after another. This starts
// fetching the frames of a waiter whose turn will soon come, so that several misses overlap.
ALWAYS_INLINE void waiter_look_behind(const struct waiter *waiter) {
    enum { LINES_BELOW = 3, LINES_ABOVE = 11 };
    if (!waiter->behind) return;
#pragma GCC unroll 16
    for (int line = -LINES_BELOW; line < LINES_ABOVE; line++)
        __builtin_prefetch(waiter->behind + line * CACHE_LINE);
}

// The rest is for the server, or for a thread that has the gate to itself.

ALWAYS_INLINE struct waiter *line_first(const struct gate *gate, unsigned line) {
    return load_relaxed(&gate->lines[line]);
}

ALWAYS_INLINE bool gate_has_waiters(const struct gate *gate) {
    return line_first(gate, 0) || line_first(gate, 1);
}

ALWAYS_INLINE void line_append(struct gate *gate, struct waiter *waiter) {
    struct waiter *const first = line_first(gate, waiter->line);
    waiter->behind = NULL;
    if (first) {
        waiter->next = first;
        waiter->previous = first->previous;
        first->previous->next = waiter;
        first->previous = waiter;
        struct waiter *earlier = waiter;
        for (unsigned i = 0; i < LOOK_BEHIND && earlier != first; i++) earlier = earlier->previous;
        if (earlier != first) earlier->behind = (const char *)waiter;
    } else {
        waiter->next = waiter->previous = waiter;
        store_relaxed(&gate->lines[waiter->line], waiter);
    }
}

// Does nothing to a waiter that is not in line.
ALWAYS_INLINE void line_remove(struct gate *gate, struct waiter *waiter) {
    if (!waiter->previous) return;
    struct waiter *const next = waiter->next;
    if (line_first(gate, waiter->line) == waiter) {
        store_relaxed(&gate->lines[waiter->line], next == waiter ? NULL : next);
    }
    waiter->previous->next = next;
    next->previous = waiter->previous;
    waiter->previous = NULL;
}

ALWAYS_INLINE void answers_add(struct answers *answers, struct waiter *waiter) {
    waiter->next = NULL;
    *answers->end = waiter;
    answers->end = &waiter->next;
}

// Moves an open wait to `state`. Returns false if it is over.
bool brood__wait_claim(struct wait *wait, uint32_t state);

// Takes a waiter out of line with its operation's result. It is still to be woken or answered.
ALWAYS_INLINE void line_grant(struct gate *gate, struct waiter *waiter, int result) {
    struct wait *const wait = waiter->wait;
    waiter->result = result;
    waiter_look_behind(waiter);
    line_remove(gate, waiter);
    if (!wait) return;
    wait->granted = waiter;
    store_release(&wait->state, WAIT_GRANTED);
}

// Lets through as many of one line as can go. Returns whether any did. With `shared` false the
// waiters are all tasks of the calling worker, and there are no `answers`.
ALWAYS_INLINE bool line_advance(struct gate *gate, const struct gate_rules *rules, unsigned line,
                                bool shared, struct answers *answers) {
    bool moved = false;
    for (struct waiter *waiter = NULL; (waiter = line_first(gate, line));) {
        struct wait *const wait = waiter->wait;
        if (wait && !(shared || wait->several ? brood__wait_claim(wait, WAIT_TRYING)
                                              : load_relaxed(&wait->state) == WAIT_OPEN)) {
            line_remove(gate, waiter); // its owner will come to withdraw it
            continue;
        }
        const int result = rules->attempt(gate, rules, waiter);
        if (result == -EAGAIN) {
            if (wait) store_release(&wait->state, WAIT_OPEN);
            break;
        }
        line_grant(gate, waiter, result);
        moved = true;
        if (!wait) continue; // a try is answered with the other requests
        // A task of this worker cannot run before the server has left, so it need not wait to be
        // told.
        if (!shared || (wait->task && wait->task->worker == this_worker())) {
            wake_local(wait->task);
        } else {
            answers_add(answers, waiter);
        }
    }
    return moved;
}

// An inbox: any thread pushes, and a taker gets everything at once.
// Nothing is popped singly, so a message cannot be recycled under a pusher (no ABA).
#pragma once
#include "core/atomic.h"

struct message {
    struct message *next;
    // Runs on the receiving worker, possibly on a task's stack: it must not wait or switch.
    // From its first line the message may be reused.
    void (*handle)(struct message *message);
};

struct inbox {
    _Atomic(struct message *) newest;
};

// Sequentially consistent, so that the sender's next look at whether the receiver sleeps and the
// receiver's last look at its inbox cannot both miss.
static inline void inbox_push(struct inbox *inbox, struct message *message) {
    struct message *older = load_relaxed(&inbox->newest);
    do {
        message->next = older;
    } while (!compare_swap(&inbox->newest, &older, message));
}

ALWAYS_INLINE bool inbox_has_mail(const struct inbox *inbox) {
    return load_relaxed(&inbox->newest) != NULL;
}

// Returns the messages newest first.
static inline struct message *inbox_take(struct inbox *inbox) {
    return exchange(&inbox->newest, NULL);
}

static inline struct message *messages_reversed(struct message *message) {
    struct message *reversed = NULL;
    while (message) {
        struct message *const next = message->next;
        message->next = reversed;
        reversed = message;
        message = next;
    }
    return reversed;
}

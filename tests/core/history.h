// Actors play scripts of calls on one queue, and a search then looks for an order of those calls,
// one at a time, that a plain queue could have answered in the same way: linearizability. A script
// has a letter for each call:
//
//     P G   put, get          S T   put, get, as a select with a second queue that stays empty
//     p g   try_put, try_get  c     close
//     x     cancel the waits of every actor that is a task
#pragma once
#include <brood/brood.h>

enum { HISTORY_CALLS_MAX = 48, HISTORY_ITEM_MAX = 1024 };

struct call {
    char letter;
    int result;
    uint64_t item;
    unsigned began, ended;
};

struct history {
    brood_queue *queue, *empty;
    brood_token *token;
    size_t capacity;
    _Atomic unsigned clock, count;
    struct call calls[HISTORY_CALLS_MAX];
};

// `item_size` is from 8 to HISTORY_ITEM_MAX.
void history_open(struct history *history, size_t capacity, size_t item_size);

// From a task or a thread.
void history_play(struct history *history, const char *script);

// Once the actors have ended: drains and frees the queue. Returns whether the history is
// linearizable, and prints it if not.
bool history_close(struct history *history);

bool history_is_linearizable(const struct history *history);

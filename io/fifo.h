// An intrusive first-in, first-out list from which any member can leave. Not thread-safe.
#pragma once
#include "core/list.h"

// Zeroed, it is empty.
struct fifo {
    struct link *first;
    struct link **end; // valid unless empty
};

static inline void fifo_push(struct fifo *fifo, struct link *link) {
    list_add(fifo->first ? fifo->end : &fifo->first, link);
    fifo->end = &link->next;
}

static inline void fifo_remove(struct fifo *fifo, const struct link *link) {
    if (!link->next) fifo->end = link->referrer;
    list_remove(link);
}

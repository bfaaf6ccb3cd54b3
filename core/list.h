// An intrusive list whose head is one pointer. Not thread-safe.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next;
    struct link **referrer; // what points at this link
};

static inline void list_add(struct link **head, struct link *link) {
    struct link *const first = *head;
    link->next = first;
    link->referrer = head;
    if (first) first->referrer = &link->next;
    *head = link;
}

static inline void list_remove(const struct link *link) {
    struct link *const next = link->next;
    *link->referrer = next; // NOLINT(clang-analyzer-core.NullDereference): it is on a list
    if (next) next->referrer = link->referrer;
}

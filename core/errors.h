// Error lists inside the library. A list belongs to one task or thread at a time.
#pragma once
#include <brood/errors.h>

struct error {
    brood_error public; // its `next` is a struct error too
    size_t size;        // of the allocation; 0 in the one stand-in for errors that got no memory
    uint64_t omitted;   // not 0: this entry only counts that many failures that were not kept
    char text[];
};

static inline struct error *error_next(const struct error *error) {
    return (struct error *)(uintptr_t)error->public.next;
}

static inline void error_set_next(struct error *error, const struct error *next) {
    error->public.next = next ? &next->public : NULL;
}

// Never returns NULL: without memory it returns the stand-in, which cannot be linked to anything.
struct error *brood__error_new(int code, const char *format, ...) BROOD_PRINTF(2, 3);
struct error *brood__errors_lost(void);

struct error *brood__errors_copy(const struct error *errors);
void brood__errors_free(struct error *errors);

// Makes `errors` the caller's list, and frees the old one.
void brood__errors_set(struct error *errors);

// Takes the caller's list if it holds `code`. Otherwise frees it and returns that errno's
// description.
struct error *brood__errors_take(int code);

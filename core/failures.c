// Collecting the errors of a group's members, from any worker, up to a bound.
#include "core/errors.h"
#include "core/group.h"

#include <errno.h>
#include <inttypes.h>

enum { ERRORS_KEPT = 1024 };

// The count takes the code that its failures share, so that dropping one code cannot hide another.
static void count_dropped(struct failures *failures, int code, uint64_t count) {
    fetch_add(&failures->dropped, count);
    int shared = 0;
    if (!compare_swap(&failures->dropped_code, &shared, code) && shared != code) {
        store_relaxed(&failures->dropped_code, -EOVERFLOW);
    }
}

static void push(_Atomic(struct error *) *newest, struct error *error) {
    struct error *older = load_relaxed(newest);
    do {
        error_set_next(error, older);
    } while (!compare_swap(newest, &older, error));
}

void brood__failures_add(struct failures *failures, int code, struct error *errors) {
    int none = 0;
    const bool first = compare_swap(&failures->first_code, &none, code);
    if (errors == brood__errors_lost()) {
        if (!first) count_dropped(failures, code, 1);
        return;
    }
    for (struct error *error = errors, *next = NULL; error; error = next) {
        next = error_next(error);
        error_set_next(error, NULL);
        // The first failure is kept whole, however late it gets here: its list is bounded already.
        if (error->omitted || (fetch_add(&failures->count, 1) >= ERRORS_KEPT && !first)) {
            count_dropped(failures, error->public.code, error->omitted ? error->omitted : 1);
            brood__errors_free(error);
        } else if (first) {
            error_set_next(error, failures->first);
            failures->first = error;
        } else {
            push(&failures->later, error);
        }
    }
}

// Puts a list that is newest first before `rest`, oldest first.
static struct error *prepend_reversed(struct error *newest, struct error *rest) {
    for (struct error *next = NULL; newest; newest = next) {
        next = error_next(newest);
        error_set_next(newest, rest);
        rest = newest;
    }
    return rest;
}

struct error *brood__failures_take(struct failures *failures) {
    struct error *errors = NULL;
    const uint64_t dropped = load_relaxed(&failures->dropped);
    if (dropped) {
        struct error *const count =
            brood__error_new(load_relaxed(&failures->dropped_code),
                             "%" PRIu64 " more failures were not kept", dropped);
        if (count != brood__errors_lost()) {
            count->omitted = dropped;
            errors = count;
        }
    }
    errors = prepend_reversed(load_relaxed(&failures->later), errors);
    errors = prepend_reversed(failures->first, errors);
    return errors ? errors : brood__errors_lost();
}

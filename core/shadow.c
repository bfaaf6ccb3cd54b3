// Shadows: see core/scope.h. A worker makes one when it first runs a task under another worker's
// scope, and keeps it, in or out of its tree, until that scope is exited.
#include "core/memory.h"
#include "core/worker.h"

enum { BUCKETS_MIN = 16 };

static struct shadow **bucket(const struct shadow_table *table, const struct scope *origin) {
    return &table->buckets[hash_pointer(origin, 32) & (table->bucket_count - 1)];
}

static void table_add(struct shadow_table *table, struct shadow *shadow) {
    struct shadow **const first = bucket(table, shadow->origin);
    shadow->next_in_bucket = *first;
    *first = shadow;
    table->count++;
}

void brood__shadow_table_destroy(struct shadow_table *table) {
    brood_release(table->buckets, table->bucket_count * sizeof *table->buckets);
}

// Without memory the chains get longer. Returns false only if there is no bucket at all.
static bool table_make_room(struct shadow_table *table) {
    if (table->count < table->bucket_count) return true;
    struct shadow_table larger = {.bucket_count =
                                      table->buckets ? table->bucket_count * 2 : BUCKETS_MIN};
    larger.buckets = brood__allocate_zeroed(larger.bucket_count * sizeof *larger.buckets);
    if (!larger.buckets) return table->buckets != NULL;
    for (size_t i = 0; table->buckets && i < table->bucket_count; i++) {
        for (struct shadow *shadow = table->buckets[i], *next = NULL; shadow; shadow = next) {
            next = shadow->next_in_bucket;
            table_add(&larger, shadow);
        }
    }
    brood__shadow_table_destroy(table);
    *table = larger;
    return true;
}

static struct shadow *find_or_make(struct worker *worker, struct scope *origin) {
    struct shadow_table *const table = &worker->shadows;
    struct shadow *shadow = table->buckets ? *bucket(table, origin) : NULL;
    while (shadow && shadow->origin != origin) shadow = shadow->next_in_bucket;
    if (shadow) return shadow;

    if (!table_make_room(table) || !(shadow = brood_allocate(sizeof *shadow))) return NULL;
    scope_init(&shadow->scope, SCOPE_SHADOW, worker, NULL);
    shadow->scope.shielded = origin->shielded;
    shadow->scope.origin_alive = false;
    shadow->origin = origin;
    shadow->members = shadow->unreported = 0;
    table_add(table, shadow);
    struct shadow *others = load_relaxed(&origin->shadows);
    do {
        shadow->next_of_origin = others;
    } while (!compare_swap(&origin->shadows, &others, shadow));
    return shadow;
}

struct scope *brood__shadow_acquire(struct worker *worker, struct scope *origin) {
    // An earlier scope at the same address was dismissed before this one's task could get here.
    if (inbox_has_mail(&worker->inbox)) brood__read_mail(worker);

    // Up, to the first ancestor that is in this worker's tree. Until they are linked, the shadows
    // below it point downwards with `parent`.
    struct scope *anchor = NULL;
    struct scope *below = NULL;
    for (; origin && !anchor; origin = scope_outer(origin)) {
        if (origin->worker == worker) {
            anchor = origin;
            break;
        }
        struct shadow *const shadow = find_or_make(worker, origin);
        if (!shadow) return NULL;
        if (shadow->scope.origin_alive) {
            anchor = &shadow->scope;
        } else {
            shadow->scope.parent = below;
            below = &shadow->scope;
        }
    }

    for (struct scope *scope = below; scope; anchor = scope, scope = below) {
        below = scope->parent;
        scope_link(scope, anchor ? anchor : &worker->orphanage);
        scope->origin_alive = true;
        brood__scope_refresh(scope);
    }
    return anchor;
}

void brood__shadow_release(struct scope *scope) {
    for (; scope->kind == SCOPE_SHADOW && !scope->children; scope = scope->parent) {
        scope->origin_alive = false;
        timer_stop(&scope->timer);
        list_remove(&scope->sibling);
    }
}

// Any notice for the shadow was sent earlier, and has been read.
static void dismiss(struct message *message) {
    struct shadow *const shadow = container_of(message, struct shadow, dismissal);
    struct shadow_table *const table = &shadow->scope.worker->shadows;
    struct shadow **referrer = bucket(table, shadow->origin);
    while (*referrer != shadow) referrer = &(*referrer)->next_in_bucket;
    *referrer = shadow->next_in_bucket;
    table->count--;
    brood_release(shadow, sizeof *shadow);
}

void brood__shadows_dismiss(struct scope *origin) {
    for (struct shadow *shadow = load_acquire(&origin->shadows), *next = NULL; shadow;
         shadow = next) {
        next = shadow->next_of_origin;
        shadow->dismissal.handle = dismiss;
        inbox_push(&shadow->scope.worker->inbox, &shadow->dismissal); // not worth a wake-up
    }
}

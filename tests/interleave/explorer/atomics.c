// Atomic operations as C11 has them, which allows more than x86-64 or aarch64 does.
//
// An object keeps its last few stores, and memory holds the newest. A load may see an older one
// unless a newer has been made or seen by an operation that is visible to the thread. A
// sequentially consistent load also sees nothing older than such operations have. That gives store
// buffering and the reordering of loads and of stores, but no load ever sees a store that has yet
// to be made.
//
// The two halves of the asymmetric fence order only against each other. So leaving out the light
// half is a fault here, although on a real machine it takes a compiler's reordering to show it.
#include "internal.h"

#include <string.h>

enum { STORES_KEPT = 4, OBJECTS_MAX = 1024, STATICS_MAX = 16, NEVER = INT16_MAX };

struct store {
    uint64_t value;
    struct view released;
    stamp seen[THREADS_MAX]; // when each thread first made or saw it
};

struct use {
    struct site *site;
    stamp at;
};

struct object {
    unsigned newest, newest_ordered; // numbers of stores; 0 is what plain memory held
    struct store stores[STORES_KEPT];
    struct use loads[THREADS_MAX], last_store;
    unsigned last_storer;
};

struct view views[THREADS_MAX];

static struct {
    int16_t object_count;
    stamp stored_at[THREADS_MAX];
    struct view light_fences, heavy_fences;
    unsigned static_count;
    struct {
        struct access access;
        uint64_t value;
    } statics[STATICS_MAX]; // atomics outside the model, to put back so that runs repeat
} run;

static struct object objects[OBJECTS_MAX];

static uint64_t bits_at(const void *at, size_t size) {
    switch (size) {
    case 1:
        return *(const uint8_t *)at;
    case 2:
        return *(const uint16_t *)at;
    case 4:
        return *(const uint32_t *)at;
    default:
        return *(const uint64_t *)at;
    }
}

static void set_bits(void *at, size_t size, uint64_t value) {
    memcpy(at, &value, size); // both processors are little-endian
}

void atomics_reset(void) {
    for (unsigned i = 0; i < run.static_count; i++)
        set_bits(run.statics[i].access.at, run.statics[i].access.size, run.statics[i].value);
    memset(&run, 0, sizeof run);
    memset(views, 0, sizeof views);
}

static void raise_to(stamp stamps[THREADS_MAX], const stamp least[THREADS_MAX]) {
    for (unsigned i = 0; i < THREADS_MAX; i++) {
        if (stamps[i] < least[i]) stamps[i] = least[i];
    }
}

static void view_merge(struct view *into, const struct view *from) {
    raise_to(into->ordered, from->ordered);
    raise_to(into->visible, from->visible);
}

void view_release(struct view *into, const struct site *site) {
    step_take(site, NULL, 0, false);
    view_merge(into, &views[running]);
}

void view_acquire(const struct view *from) {
    view_merge(&views[running], from);
}

static struct store *store_numbered(struct object *object, unsigned number) {
    return &object->stores[number % STORES_KEPT];
}

static int16_t *number_of_static(struct access access) {
    static int16_t numbers[STATICS_MAX];
    unsigned index = 0;
    while (index < run.static_count && run.statics[index].access.at != access.at) index++;
    if (index == run.static_count) {
        REQUIRE(run.static_count++ < STATICS_MAX);
        run.statics[index].access = access;
        run.statics[index].value = bits_at(access.at, access.size);
        numbers[index] = 0;
    }
    return &numbers[index];
}

static struct object *object_at(struct access access) {
    int16_t *const number = memory_is_modelled(access.at) ? memory_atomic(access.at, access.size)
                                                          : number_of_static(access);
    const uint64_t value = bits_at(access.at, access.size);
    struct object *object = &objects[*number];
    // The compiler does not report what memset() writes.
    if (*number && store_numbered(object, object->newest)->value == value) return object;
    if (++run.object_count == OBJECTS_MAX) explorer_fail("too many atomic objects");
    object = &objects[ *number = run.object_count];
    *object = (struct object){.stores[0].value = value};
    return object;
}

static void note_race_with(struct use use, unsigned thread, struct site *site) {
    if (!use.site || use.at <= views[running].ordered[thread]) return;
    note_contended(use.site);
    note_contended(site);
}

static bool is_visible(const struct store *store) {
    for (unsigned i = 0; i < THREADS_MAX; i++) {
        if (store->seen[i] <= views[running].visible[i]) return true;
    }
    return false;
}

// Returns how many stores a load could see.
static unsigned count_readable(struct object *object, memory_order order) {
    const unsigned floor = order == memory_order_seq_cst ? object->newest_ordered : 0;
    unsigned count = 1;
    for (unsigned number = object->newest;
         count < STORES_KEPT && number > floor && !is_visible(store_numbered(object, number));
         number--) {
        count++;
    }
    return count;
}

static uint64_t see(struct access access, struct object *object, unsigned age, memory_order order) {
    note_race_with(object->last_store, object->last_storer, access.site);
    const unsigned number = object->newest - age;
    struct store *const store = store_numbered(object, number);
    const stamp now = step_take(access.site, access.at, store->value, age > 0);
    object->loads[running] = (struct use){access.site, now};
    if (store->seen[running] == NEVER) store->seen[running] = now;
    if (order != memory_order_relaxed) view_acquire(&store->released);
    if (order == memory_order_seq_cst) object->newest_ordered = number;
    return store->value;
}

// `released` is what an acquiring load of it learns.
static void add_store(struct access access, struct object *object, uint64_t value,
                      struct view released, memory_order order) {
    note_race_with(object->last_store, object->last_storer, access.site);
    for (unsigned i = 0; i < THREADS_MAX; i++) note_race_with(object->loads[i], i, access.site);
    set_bits(access.at, access.size, value);
    value = bits_at(access.at, access.size);
    const stamp now = step_take(access.site, access.at, value, false);
    if (order != memory_order_relaxed) view_merge(&released, &views[running]);

    struct store *const store = store_numbered(object, ++object->newest);
    *store = (struct store){value, released, {NEVER, NEVER, NEVER, NEVER}};
    store->seen[running] = run.stored_at[running] = now;
    object->last_store = (struct use){access.site, now};
    object->last_storer = running;
    if (order == memory_order_seq_cst) object->newest_ordered = object->newest;
}

// Whether the load is another round of a loop in which nothing has changed.
static bool is_polling(struct access access, const struct object *object) {
    const struct use last = object->loads[running];
    return last.site == access.site && last.at > object->last_store.at &&
           last.at > run.stored_at[running];
}

uint64_t model_load(struct access access, memory_order order) {
    if (!is_polling(access, object_at(access))) thread_may_be_preempted(access.site);
    struct object *const object = object_at(access);
    return see(access, object, decide(count_readable(object, order), NULL), order);
}

void model_store(struct access access, uint64_t value, memory_order order) {
    thread_may_be_preempted(access.site);
    add_store(access, object_at(access), value, (struct view){0}, order);
}

// A read-modify-write passes on what the store before it released.
static void replace(struct access access, struct object *object, uint64_t value) {
    add_store(access, object, value, store_numbered(object, object->newest)->released,
              memory_order_seq_cst);
}

uint64_t model_update(struct access access, enum update update, uint64_t operand) {
    thread_may_be_preempted(access.site);
    struct object *const object = object_at(access);
    const uint64_t old = see(access, object, 0, memory_order_seq_cst);
    const uint64_t results[] = {[UPDATE_EXCHANGE] = operand,
                                [UPDATE_ADD] = old + operand,
                                [UPDATE_SUB] = old - operand,
                                [UPDATE_OR] = old | operand,
                                [UPDATE_AND] = old & operand};
    replace(access, object, results[update]);
    return old;
}

bool model_compare_swap(struct access access, void *expected, uint64_t value) {
    thread_may_be_preempted(access.site);
    struct object *const object = object_at(access);
    const uint64_t old = see(access, object, 0, memory_order_seq_cst);
    const bool matches = old == bits_at(expected, access.size);
    if (matches) {
        replace(access, object, value);
    } else {
        set_bits(expected, access.size, old);
    }
    return matches;
}

void model_initialise(struct access access, uint64_t value) {
    memory_write(access.at, access.size);
    set_bits(access.at, access.size, value);
}

void fence_light(void) {
    static struct site site = {__FILE__, __LINE__, "fence_light()", 0};
    step_take(&site, NULL, 0, false);
    raise_to(views[running].visible, run.heavy_fences.visible);
    raise_to(run.light_fences.visible, views[running].visible);
}

void fence_heavy(void) {
    static struct site site = {__FILE__, __LINE__, "fence_heavy()", 0};
    thread_may_be_preempted(NULL);
    step_take(&site, NULL, 0, false);
    raise_to(views[running].visible, run.light_fences.visible);
    raise_to(views[running].visible, run.heavy_fences.visible);
    raise_to(run.heavy_fences.visible, views[running].visible);
}

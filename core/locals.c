#include "core/locals.h"

#include "core/memory.h"
#include "core/wait.h"

#include <brood/errors.h>
#include <brood/task.h>

struct local {
    const void *key;
    void *value;
};

struct locals {
    _Atomic size_t references;
    size_t count;
    struct local entries[];
};

static size_t locals_size(size_t count) {
    return sizeof(struct locals) + count * sizeof(struct local);
}

struct locals *brood__locals_retain(struct locals *locals) {
    if (locals) fetch_add(&locals->references, 1);
    return locals;
}

void brood__locals_release(struct locals *locals) {
    if (locals && fetch_sub(&locals->references, 1) == 1) {
        brood_release(locals, locals_size(locals->count));
    }
}

// Returns `count` if the key is not there.
static size_t position(const struct locals *locals, size_t count, const void *key) {
    size_t at = 0;
    while (at < count && locals->entries[at].key != key) at++;
    return at;
}

int brood_local_set(const void *key, void *value) {
    struct task *const task = require_task(__func__);
    struct locals *const old = task->locals;
    const size_t old_count = old ? old->count : 0;
    const size_t at = position(old, old_count, key);
    const size_t count = at == old_count ? old_count + 1 : old_count;

    struct locals *const locals = brood_allocate(locals_size(count));
    if (!locals) return brood_fail(-ENOMEM, "out of memory for a task-local value");
    atomic_init(&locals->references, 1);
    locals->count = count;
    for (size_t i = 0; i < old_count; i++) locals->entries[i] = old->entries[i];
    locals->entries[at] = (struct local){key, value};

    task->locals = locals;
    task->untidy = true;
    brood__locals_release(old);
    return 0;
}

void *brood_local_get(const void *key) {
    const struct locals *const locals = require_task(__func__)->locals;
    if (!locals) return NULL;
    const size_t at = position(locals, locals->count, key);
    return at < locals->count ? locals->entries[at].value : NULL;
}

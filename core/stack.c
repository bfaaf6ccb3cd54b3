// A slab is a row of cells, each [guard | stack, struct task, unused offset].
#include "core/stack.h"

#include "core/checkers.h"
#include "core/memory.h"
#include "core/valgrind.h"
#include "core/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 // Linux 6.13
#endif

enum {
    SLAB_STACKS_MIN = 4,
    SLAB_STACKS_MAX = 64,
    TRIM_BATCH = 256, // stacks given back between two turns
};
#define SLAB_BYTES_MAX ((size_t)32 << 20)
#define TRIM_PERIOD BROOD_MS(200)

size_t brood__stack_size(size_t requested) {
    size_t size = STACK_SIZE_MIN;
    while (size < requested) size *= 2;
    return size;
}

static uint64_t all_of(const struct slab *slab) {
    return UINT64_MAX >> (64 - slab->count);
}

// A guard region costs no mapping, where mprotect costs two of the process's 65,530.
static bool install_guard(char *guard) {
    static _Atomic enum { UNTRIED, WORKS, MISSING } regions;
    if (load_relaxed(&regions) == UNTRIED) {
        // Emulators accept advice that they ignore, so have the kernel try to read the guard.
        const bool works = !running_on_valgrind() &&
                           madvise(guard, STACK_GUARD_SIZE, MADV_GUARD_INSTALL) == 0 &&
                           syscall(SYS_faccessat, AT_FDCWD, guard, F_OK) != 0 && errno == EFAULT;
        store_relaxed(&regions, works ? WORKS : MISSING);
    }
    if (load_relaxed(&regions) == WORKS &&
        madvise(guard, STACK_GUARD_SIZE, MADV_GUARD_INSTALL) == 0)
        return true;
    return mprotect(guard, STACK_GUARD_SIZE, PROT_NONE) == 0;
}

static bool add_slab(struct stack_pool *pool) {
    struct slab *const slab = brood_allocate(sizeof *slab);
    if (!slab) return false;
    const size_t cell = stack_cell_size(pool->stack_size);
    size_t count = SLAB_STACKS_MIN;
    while (count < pool->carved && count < SLAB_STACKS_MAX) count *= 2;
    while (count > 1 && count * cell > SLAB_BYTES_MAX) count /= 2;

    for (; count > 0; count /= 2) {
        void *const base = mmap(NULL, count * cell, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (base == MAP_FAILED) continue;
        madvise(base, count * cell, MADV_NOHUGEPAGE);
        *slab = (struct slab){.pool = pool, .base = base, .count = (unsigned)count};
        slab->cold = all_of(slab);
        list_add(&pool->roomy_slabs, &slab->link);
        return true;
    }
    brood_release(slab, sizeof *slab);
    return false;
}

static void remove_slab(struct slab *slab) {
    list_remove(&slab->link);
    munmap(slab->base, slab->count * stack_cell_size(slab->pool->stack_size));
    brood_release(slab, sizeof *slab);
}

static void refile(struct slab *slab) {
    list_remove(&slab->link);
    list_add(slab->cold ? &slab->pool->roomy_slabs : &slab->pool->full_slabs, &slab->link);
}

struct task *brood__stack_carve(struct stack_pool *pool) {
    if (!pool->roomy_slabs && !add_slab(pool)) return NULL;
    struct slab *const slab = container_of(pool->roomy_slabs, struct slab, link);
    const unsigned index = (unsigned)__builtin_ctzll(slab->cold);
    const uint64_t bit = UINT64_C(1) << index;
    char *const cell = slab->base + index * stack_cell_size(pool->stack_size);
    if (!(slab->guarded & bit) && !install_guard(cell)) {
        if (slab->cold == all_of(slab)) remove_slab(slab);
        return NULL;
    }
    slab->guarded |= bit;
    slab->cold &= ~bit;
    if (!slab->cold) refile(slab);

    const size_t lines =
        (sizeof(struct task) + CACHE_LINE - 1) / CACHE_LINE + pool->carved++ % STACK_TOP_OFFSETS;
    struct task *const task =
        (void *)(cell + stack_cell_size(pool->stack_size) - lines * CACHE_LINE);
    *task = (struct task){.runnable.started = true,
                          .worker = pool->worker,
                          .scope = &task->root,
                          .slab = slab,
                          .descriptor = -1,
                          .stack_bottom = cell + STACK_GUARD_SIZE};
    scope_init(&task->root, SCOPE_TASK_ROOT, pool->worker, task);
    brood__context_create(&task->context, task);
    brood__checkers_add_stack(task);
    return task;
}

// Ends one idle stack, and unmaps its slab with the last.
static void retire(struct stack_pool *pool) {
    struct task *const task = stack_take(pool);
    struct slab *const slab = task->slab;
    char *const bottom = task->stack_bottom;
    brood__checkers_remove_stack(task);
    brood__context_destroy(&task->context);
    pool->carved--;
    const uint64_t bit = UINT64_C(1)
                         << (size_t)(bottom - slab->base) / stack_cell_size(pool->stack_size);
    slab->cold |= bit;
    slab->retired |= bit;
    if (slab->cold == all_of(slab)) {
        remove_slab(slab);
    } else {
        refile(slab);
    }
}

// Gives back the memory of the stacks just retired, a run of neighbours at a time. Their slabs lead
// the list. Guards of both kinds outlast the advice.
static void release_retired(struct stack_pool *pool) {
    const size_t cell = stack_cell_size(pool->stack_size);
    for (struct link *link = pool->roomy_slabs; link; link = link->next) {
        struct slab *const slab = container_of(link, struct slab, link);
        if (!slab->retired) return;
        while (slab->retired) {
            const uint64_t rest =
                slab->retired & (slab->retired + (slab->retired & -slab->retired));
            madvise(slab->base + __builtin_ctzll(slab->retired) * cell,
                    __builtin_popcountll(slab->retired ^ rest) * cell, MADV_DONTNEED);
            slab->retired = rest;
        }
    }
}

static void trim(struct timer *timer) {
    struct stack_pool *const pool = container_of(timer, struct stack_pool, trim);
    if (pool->surplus == 0) pool->surplus = pool->low_water;
    for (unsigned i = 0; i < TRIM_BATCH && pool->surplus > 0; i++) {
        if (pool->warm_count <= STACKS_KEPT) {
            pool->surplus = 0;
        } else {
            retire(pool);
            pool->surplus--;
        }
    }
    release_retired(pool);
    if (pool->surplus > 0) timer_start(&pool->worker->timers, timer, pool->worker->now + 1);
}

void brood__stack_plan_trim(struct stack_pool *pool) {
    pool->low_water = pool->warm_count;
    timer_start(&pool->worker->timers, &pool->trim, pool->worker->now + TRIM_PERIOD);
}

void brood__stack_pool_init(struct stack_pool *pool, struct worker *worker, size_t stack_size) {
    *pool = (struct stack_pool){.stack_size = stack_size, .worker = worker, .trim.fire = trim};
}

struct stack_pool *brood__stack_pool_for(struct stack_pool *first, size_t stack_size) {
    struct stack_pool *pool = first;
    while (pool->stack_size != stack_size) {
        if (!pool->next) {
            pool->next = brood_allocate(sizeof *pool);
            if (!pool->next) return NULL;
            brood__stack_pool_init(pool->next, first->worker, stack_size);
        }
        pool = pool->next;
    }
    return pool;
}

void brood__stack_pool_destroy(struct stack_pool *first) {
    for (struct stack_pool *pool = first, *next = NULL; pool; pool = next) {
        while (pool->warm) retire(pool);
        next = pool->next;
        if (pool != first) brood_release(pool, sizeof *pool);
    }
}

// A worker's task stacks: carved from slabs, guarded, reused newest first, and given back to the
// kernel once they have lain idle. Each comes with its struct task. Only the owner touches a pool.
#pragma once
#include "core/task.h"

#include <unistd.h>

// Wide, so that a large frame compiled without stack probes is unlikely to jump it.
#define STACK_GUARD_SIZE ((size_t)64 << 10)
#define STACK_SIZE_MIN ((size_t)16 << 10)
#define STACK_SIZE_DEFAULT ((size_t)256 << 10)
#define STACK_SIZE_MAX ((size_t)1 << 30)

enum { STACKS_KEPT = 16 }; // idle stacks that are never given back

// Cache lines by which tops differ; more would push idle tasks onto a second page.
enum { STACK_TOP_OFFSETS = 19 };

// In a pool deeper than the caches, each idle task names one further down, to be prefetched.
enum { STACK_POOL_DEEP = 1024, STACK_LOOK_AHEAD = 8 };

// The stacks of one size.
struct stack_pool {
    struct message *warm; // idle tasks, suspended in brood__task_main(), newest first
    size_t warm_count;
    size_t low_water; // the least `warm_count` since the last trim: that many were not needed
    size_t surplus;   // what the trim in progress has still to give back
    size_t stack_size, carved;
    struct link *roomy_slabs, *full_slabs;
    struct worker *worker;
    const struct task *recent[STACK_LOOK_AHEAD]; // in a deep pool, the last few given
    struct timer trim;
    struct stack_pool *next; // the worker's other sizes
};

struct slab {
    struct link link;
    struct stack_pool *pool;
    char *base;
    unsigned count;
    uint64_t cold;    // by bit: stacks that hold no task and no memory
    uint64_t retired; // by bit: cold ones whose memory the trim in progress has yet to give back
    uint64_t guarded; // by bit: stacks whose guard is in place
};

// The size of a stack's cell in its slab. The extra page holds the task and the offset. It also
// makes the count of pages odd, which spreads the tops over the sets of the TLB.
static inline size_t stack_cell_size(size_t stack_size) {
    const size_t page = (size_t)getpagesize();
    return STACK_GUARD_SIZE + (stack_size + page - 1) / page * page + page;
}

// Rounds a requested size to one that pools are kept for.
size_t brood__stack_size(size_t requested);

void brood__stack_pool_init(struct stack_pool *pool, struct worker *worker, size_t stack_size);

// Frees the pool's stacks, which are all idle, and the pools chained to it.
void brood__stack_pool_destroy(struct stack_pool *first);

// Returns the pool for `stack_size` in the chain that starts at `first`, or NULL if out of memory.
struct stack_pool *brood__stack_pool_for(struct stack_pool *first, size_t stack_size);

struct task *brood__stack_carve(struct stack_pool *pool);
void brood__stack_plan_trim(struct stack_pool *pool);

// Between turns: arranges for stacks that stay idle for a while to be given back.
static inline void stack_pools_review(struct stack_pool *pool) {
    for (; pool; pool = pool->next) {
        if (pool->warm_count > STACKS_KEPT && !timer_running(&pool->trim))
            brood__stack_plan_trim(pool);
    }
}

// Returns an idle task, or NULL if no stack can be mapped.
ALWAYS_INLINE struct task *stack_take(struct stack_pool *pool) {
    struct message *const idle = pool->warm;
    if (unlikely(!idle)) return brood__stack_carve(pool);
    pool->warm = idle->next;
    if (--pool->warm_count < pool->low_water) pool->low_water = pool->warm_count;
    struct task *const task = container_of(idle, struct task, runnable.message);
    if (unlikely(pool->warm_count > STACK_POOL_DEEP + STACK_LOOK_AHEAD))
        task_prefetch(task->further_down);
    return task;
}

// The task may still be on its stack, if it switches away before the pool is next used.
ALWAYS_INLINE void stack_give(struct stack_pool *pool, struct task *task) {
    task->runnable.message.next = pool->warm;
    pool->warm = &task->runnable.message;
    if (unlikely(++pool->warm_count > STACK_POOL_DEEP)) {
        const struct task **const recent = &pool->recent[pool->warm_count % STACK_LOOK_AHEAD];
        task->further_down = *recent;
        *recent = task;
    }
}

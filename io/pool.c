#include "io/pool.h"

#include "core/runtime.h"

#include <brood/errors.h>
#include <brood/memory.h>

#define IDLE_LIMIT BROOD_SEC(10)

// A task that makes one call after another sends the next sooner than a thread could be woken.
#define LINGER BROOD_US(20)

// Waking a thread for every errand would cost more than most errands. So only a few threads are on
// their way to the queue at a time, and one that leaves errands behind calls for the next.
enum { MOST_SEARCHERS = 2 };

struct lane {
    struct fifo queue;
    pthread_cond_t work;
    _Atomic unsigned queued; // written under the mutex
    unsigned threads;
    unsigned searchers; // threads that will look at the queue without being asked to
    unsigned sleepers;  // threads that will not
    unsigned summonses; // searchers that have yet to wake
};

struct pool {
    struct extension extension;
    pthread_mutex_t mutex;
    struct lane lanes[LANE_COUNT];
    struct link *helpers;
    unsigned limit;
    unsigned shares; // the runtime's, and each thread's
    bool stopping, may_linger;
};

struct helper {
    struct link link;
    struct pool *pool;
    struct lane *lane;
    struct errand *errand; // under the mutex
    pthread_t thread;
    bool detached; // under the mutex: the pool has stopped without joining it
};

static const char *const thread_names[LANE_COUNT] = {[BROOD_LANE_GENERAL] = "brood-blocking",
                                                     [BROOD_LANE_LOOKUP] = "brood-lookup",
                                                     [LANE_FILES] = "brood-files"};

static void drop_share_and_unlock(struct pool *pool) {
    const bool last = --pool->shares == 0;
    pthread_mutex_unlock(&pool->mutex);
    if (!last) return;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_destroy(&pool->lanes[lane].work);
    pthread_mutex_destroy(&pool->mutex);
    brood_release(pool, sizeof *pool);
}

static void dequeue(struct lane *lane, struct errand *errand) {
    fifo_remove(&lane->queue, &errand->link);
    store_relaxed(&lane->queued, load_relaxed(&lane->queued) - 1);
}

static int add_helper(struct pool *pool, struct lane *lane);

// Under the mutex. Sees to it that a thread will come for the queue, if the lane has one to spare.
// Returns 1 if `work` must be signalled, 0, or an error if the lane has no thread at all.
static int summon(struct pool *pool, struct lane *lane, unsigned errands) {
    if (lane->searchers >= errands || lane->searchers >= MOST_SEARCHERS) return 0;
    if (lane->sleepers > 0) {
        lane->sleepers--;
        lane->summonses++;
        lane->searchers++;
        return 1;
    }
    const int result = lane->threads < pool->limit ? add_helper(pool, lane) : 0;
    if (result == 0 || lane->threads == 0) return result;
    brood_errors_drop(result);
    return 0;
}

static void linger(struct pool *pool, const struct lane *lane) {
    pthread_mutex_unlock(&pool->mutex);
    const brood_time until = clock_monotonic() + LINGER;
    while (load_relaxed(&lane->queued) == 0 && clock_monotonic() < until) brood__thread_yield();
    pthread_mutex_lock(&pool->mutex);
}

// Under the mutex. Returns false if the thread should end.
static bool sleep_until_summoned(struct pool *pool, struct lane *lane) {
    const brood_time until = clock_monotonic() + IDLE_LIMIT;
    const struct timespec limit = {until / BROOD_SEC(1), until % BROOD_SEC(1)};
    lane->searchers--;
    lane->sleepers++;
    for (int waited = 0; lane->summonses == 0;) {
        if (pool->stopping || waited == ETIMEDOUT) {
            lane->sleepers--;
            return false;
        }
        waited = pthread_cond_timedwait(&lane->work, &pool->mutex, &limit);
    }
    lane->summonses--;
    return true;
}

// Under the mutex, for a searcher. Returns NULL when the thread should end.
static struct errand *next_errand(struct pool *pool, struct lane *lane) {
    if (!lane->queue.first && lane->searchers == 1 && pool->may_linger) linger(pool, lane);
    while (!lane->queue.first) {
        if (!sleep_until_summoned(pool, lane)) return NULL;
    }
    struct errand *const errand = container_of(lane->queue.first, struct errand, link);
    dequeue(lane, errand);
    errand->state = ERRAND_RUNNING;
    lane->searchers--;
    return errand;
}

// Under the mutex, which it drops meanwhile.
static void serve(struct helper *helper, struct errand *errand) {
    struct pool *const pool = helper->pool;
    struct lane *const lane = helper->lane;
    helper->errand = errand;
    const bool signals = summon(pool, lane, load_relaxed(&lane->queued)) > 0;
    pthread_mutex_unlock(&pool->mutex);
    if (signals) pthread_cond_signal(&lane->work);
    brood__errand_run(errand);

    pthread_mutex_lock(&pool->mutex);
    const bool abandoned = errand->state == ERRAND_ABANDONED;
    errand->state = ERRAND_DONE;
    helper->errand = NULL;
    lane->searchers += !abandoned; // before the task can send its next errand
    pthread_mutex_unlock(&pool->mutex);
    if (abandoned) {
        brood__errand_discard(errand);
    } else {
        brood__wake(errand->task);
    }
    pthread_mutex_lock(&pool->mutex);
    lane->searchers += abandoned;
}

static void *help(void *arg) {
    struct helper *const helper = arg;
    struct pool *const pool = helper->pool;
    pthread_mutex_lock(&pool->mutex);
    for (struct errand *errand; (errand = next_errand(pool, helper->lane));) serve(helper, errand);
    helper->lane->threads--;
    if (!pool->stopping) {
        list_remove(&helper->link);
        pthread_detach(helper->thread);
    }
    if (!pool->stopping || helper->detached) brood_release(helper, sizeof *helper);
    drop_share_and_unlock(pool);
    return NULL;
}

// Under the mutex.
static int add_helper(struct pool *pool, struct lane *lane) {
    struct helper *const helper = brood_allocate(sizeof *helper);
    if (!helper) return brood_fail(-ENOMEM, "out of memory for a thread of the blocking pool");
    *helper = (struct helper){.pool = pool, .lane = lane};
    const int result =
        brood__thread_start(&helper->thread, thread_names[lane - pool->lanes], help, helper);
    if (result < 0) {
        brood_release(helper, sizeof *helper);
        return result;
    }
    list_add(&pool->helpers, &helper->link);
    lane->threads++;
    lane->searchers++;
    pool->shares++;
    return 0;
}

// Every task has ended, so a thread that still has an errand has an abandoned one.
static void stop_pool(struct extension *extension) {
    struct pool *const pool = container_of(extension, struct pool, extension);
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_broadcast(&pool->lanes[lane].work);
    while (pool->helpers) {
        struct helper *const helper = container_of(pool->helpers, struct helper, link);
        list_remove(&helper->link);
        if (helper->errand) {
            helper->detached = true;
            pthread_detach(helper->thread);
            continue;
        }
        pthread_mutex_unlock(&pool->mutex);
        pthread_join(helper->thread, NULL);
        brood_release(helper, sizeof *helper);
        pthread_mutex_lock(&pool->mutex);
    }
    drop_share_and_unlock(pool);
}

static struct pool *create_pool(const struct brood_runtime *runtime) {
    struct pool *const pool = brood_allocate(sizeof *pool);
    if (!pool) return NULL;
    *pool = (struct pool){.extension.destroy = stop_pool,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .limit = runtime->config.blocking_threads,
                          .shares = 1,
                          .may_linger = CPU_COUNT(&runtime->cpus) > 1};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_init(&pool->lanes[lane].work, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return pool;
}

static struct pool *pool_of(struct brood_runtime *runtime) {
    _Atomic(struct extension *) *const slot = &runtime->extensions[EXTENSION_BLOCKING_POOL];
    struct extension *installed = load_acquire(slot);
    if (!installed) {
        struct pool *const pool = create_pool(runtime);
        if (!pool || compare_swap(slot, &installed, &pool->extension)) return pool;
        stop_pool(&pool->extension);
    }
    return container_of(installed, struct pool, extension);
}

int brood__errand_send(struct errand *errand) {
    struct pool *const pool = pool_of(errand->task->worker->runtime);
    if (!pool) return brood_fail(-ENOMEM, "out of memory for the blocking pool");
    struct lane *const lane = &pool->lanes[errand->lane];
    errand->pool = pool;
    errand->state = ERRAND_QUEUED;

    pthread_mutex_lock(&pool->mutex);
    const unsigned queued = load_relaxed(&lane->queued) + 1;
    // Several threads need the CPU that an idle worker would spin on. One alone answers sooner than
    // the worker could be woken.
    if (queued > 1 || lane->threads > lane->searchers + lane->sleepers)
        errand->task->worker->contacted = false;
    const int result = summon(pool, lane, queued);
    if (result >= 0) {
        fifo_push(&lane->queue, &errand->link);
        store_relaxed(&lane->queued, queued);
    }
    pthread_mutex_unlock(&pool->mutex);
    if (result > 0) pthread_cond_signal(&lane->work);
    return result < 0 ? result : 0;
}

bool brood__errand_stop(void *errand_pointer) {
    struct errand **const owned = errand_pointer;
    struct errand *const errand = *owned;
    struct pool *const pool = errand->pool;
    store_relaxed(&errand->cancelled, true);
    pthread_mutex_lock(&pool->mutex);
    const bool queued = errand->state == ERRAND_QUEUED;
    const bool abandoned = errand->state == ERRAND_RUNNING && errand->discard;
    if (queued) dequeue(&pool->lanes[errand->lane], errand);
    if (abandoned) {
        errand->state = ERRAND_ABANDONED;
        *owned = NULL;
    }
    pthread_mutex_unlock(&pool->mutex);
    return queued || abandoned;
}

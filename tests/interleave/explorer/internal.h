// What the explorer's parts share.
#pragma once
#include "explorer.h"
#include "seam.h"

enum { THREADS_MAX = 4, STEPS_MAX = 30000 };

// A time in a run. Atomic operations and fences are numbered from 1, and a plain access takes the
// number of the next.
typedef int16_t stamp;

// How far each thread had got, as far as the holder knows.
struct view {
    stamp ordered[THREADS_MAX]; // what happens before: it decides data races
    stamp visible[THREADS_MAX]; // that, and what fences add: it decides how stale a load may be
};

// search.c

// Returns 0, or in a departure another number below `options`. If `site` is not NULL, that is
// tried only once the site has been contended.
unsigned decide(unsigned options, struct site *site);
void note_contended(struct site *site);

// Adds the running thread's step to the trace, and returns its stamp.
stamp step_take(const struct site *site, const void *at, uint64_t value, bool stale);
extern stamp next_stamp;

// threads.c

extern unsigned running; // the index of the thread
extern brood_time virtual_now;

// Returns when every thread has ended, or one has called threads_abandon().
void threads_run(void (*first)(void));
__attribute__((noreturn)) void threads_abandon(void);

void thread_may_be_preempted(struct site *site);

// Blocks until threads_unblock(key), or the clock reaches `until`. `what` is for a deadlock report.
void thread_block(const void *key, brood_time until, const char *what);
void threads_unblock(const void *key);

// atomics.c

extern struct view views[THREADS_MAX];

void atomics_reset(void);

// The running thread's side of a synchronisation that is not an atomic operation.
void view_release(struct view *into, const struct site *site);
void view_acquire(const struct view *from);

// memory.c

void memory_reset(void);
void *memory_map(size_t size);
void memory_unmap(size_t size);
void memory_check_leaks(void);
bool memory_is_modelled(const void *at);

// These fail the run on a data race or a use after free.
void memory_write(const void *at, size_t size);
// Returns where to keep the number of the atomic object there, which a plain write resets to 0.
int16_t *memory_atomic(const void *at, size_t size);

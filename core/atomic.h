// Every atomic operation of the runtime goes through these names, so that a model checker can put
// its own in their place: it defines BROOD_ATOMIC_SEAM as the header to use. Operations with no
// order in their name are sequentially consistent.
#pragma once
#include "core/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// Whether the kernel offers membarrier(2), which makes fence_light() free.
extern atomic_bool brood__fences_asymmetric __attribute__((visibility("hidden")));

// For a new runtime: the process may have sandboxed itself since the library was loaded.
void brood__fences_recheck(void);

#ifdef BROOD_ATOMIC_SEAM
#include BROOD_ATOMIC_SEAM
#else

#define load_relaxed(at) atomic_load_explicit(at, memory_order_relaxed)
#define load_acquire(at) atomic_load_explicit(at, memory_order_acquire)
#define load_ordered(at) atomic_load(at)
#define store_relaxed(at, value) atomic_store_explicit(at, value, memory_order_relaxed)
#define store_release(at, value) atomic_store_explicit(at, value, memory_order_release)
// An exchange, as on x86-64 it is anyway: qemu lets an aarch64 load-acquire pass a store-release.
#define store_ordered(at, value) ((void)atomic_exchange(at, value))
#define exchange(at, value) atomic_exchange(at, value)
#define compare_swap(at, expected, value) atomic_compare_exchange_strong(at, expected, value)
#define fetch_add(at, value) atomic_fetch_add(at, value)
#define fetch_sub(at, value) atomic_fetch_sub(at, value)
#define fetch_or(at, value) atomic_fetch_or(at, value)
#define fetch_and(at, value) atomic_fetch_and(at, value)

void brood__fence_heavy(void);
void brood__thread_yield(void);
void brood__futex_wait(_Atomic uint32_t *word, uint32_t unchanged); // may return early
void brood__futex_wake_all(_Atomic uint32_t *word);                 // `word` may already be freed

ALWAYS_INLINE void fence_full(void) {
#if BROOD_TSAN // which has no fences
    static atomic_uint word;
    fetch_add(&word, 0);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

// A store-load fence in two unequal halves. Where one thread does "store A, fence_light, load B"
// and another "store B, fence_heavy, load A", at least one sees the other's store. The light half
// only restrains the compiler; the heavy half interrupts the process's other running threads.
ALWAYS_INLINE void fence_light(void) {
    if (unlikely(!load_relaxed(&brood__fences_asymmetric))) fence_full();
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void fence_heavy(void) {
    brood__fence_heavy();
}

ALWAYS_INLINE void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb" ::: "memory");
#endif
}

// One step of waiting for another thread to finish a few instructions. `*spins` starts at 0. If the
// wait drags on, that thread has been preempted, and needs this CPU more than we do.
static inline void await_other_thread(unsigned *spins) {
    if (++*spins < 64) {
        cpu_relax();
    } else {
        brood__thread_yield();
    }
}

#endif

// Adds to a counter that one thread writes and any thread reads.
#define count_up(counter, amount) store_relaxed(counter, load_relaxed(counter) + (amount))

// A compare-and-swap that is only a store when no other thread writes the word. Others may still
// read it, and must see such stores in the order they were made.
ALWAYS_INLINE bool swap_if_shared(bool shared, _Atomic uint64_t *at, uint64_t expected,
                                  uint64_t value) {
    if (shared) return compare_swap(at, &expected, value);
    store_release(at, value);
    return true;
}

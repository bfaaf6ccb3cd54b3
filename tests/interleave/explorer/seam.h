// What core/atomic.h's names mean in the explorer.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An operation in the source.
struct site {
    const char *file;
    int line;
    const char *text;
    unsigned contended_in; // the last search in which another thread raced with it
};

enum update { UPDATE_EXCHANGE, UPDATE_ADD, UPDATE_SUB, UPDATE_OR, UPDATE_AND };

// Where an atomic operation is written, and what it acts on.
struct access {
    struct site *site;
    void *at;
    size_t size;
};

uint64_t model_load(struct access access, memory_order order);
void model_store(struct access access, uint64_t value, memory_order order);
uint64_t model_update(struct access access, enum update update, uint64_t operand);
bool model_compare_swap(struct access access, void *expected, uint64_t value);
void model_initialise(struct access access, uint64_t value);

void fence_light(void);
void fence_heavy(void);
void cpu_relax(void);
void await_other_thread(unsigned *spins);
void model_futex_wait(_Atomic uint32_t *word, uint32_t unchanged);
void model_futex_wake_all(_Atomic uint32_t *word);

#define SEAM_ACCESS(at, name)                                                                      \
    ((struct access){({                                                                            \
                         static struct site site_ = {__FILE__, __LINE__, name "(" #at ")", 0};     \
                         &site_;                                                                   \
                     }),                                                                           \
                     (void *)(uintptr_t)(at), sizeof *(at)})
#define SEAM_PLAIN(at) __typeof__((void)0, *(at))
#define SEAM_BITS(at, value) ((uint64_t)(uintptr_t)(SEAM_PLAIN(at))(value))
#define SEAM_VALUE(at, bits) ({ (SEAM_PLAIN(at))(uintptr_t)(bits); })
#define SEAM_LOAD(at, name, order) SEAM_VALUE(at, model_load(SEAM_ACCESS(at, name), order))
#define SEAM_STORE(at, name, value, order)                                                         \
    model_store(SEAM_ACCESS(at, name), SEAM_BITS(at, value), order)
#define SEAM_UPDATE(at, name, update, value)                                                       \
    SEAM_VALUE(at, model_update(SEAM_ACCESS(at, name), update, SEAM_BITS(at, value)))

#define load_relaxed(at) SEAM_LOAD(at, "load_relaxed", memory_order_relaxed)
#define load_acquire(at) SEAM_LOAD(at, "load_acquire", memory_order_acquire)
#define load_ordered(at) SEAM_LOAD(at, "load_ordered", memory_order_seq_cst)
#define store_relaxed(at, value) SEAM_STORE(at, "store_relaxed", value, memory_order_relaxed)
#define store_release(at, value) SEAM_STORE(at, "store_release", value, memory_order_release)
// Only a store, so that nothing comes to rely on its being an exchange.
#define store_ordered(at, value) SEAM_STORE(at, "store_ordered", value, memory_order_seq_cst)
#define exchange(at, value) SEAM_UPDATE(at, "exchange", UPDATE_EXCHANGE, value)
#define fetch_add(at, value) SEAM_UPDATE(at, "fetch_add", UPDATE_ADD, value)
#define fetch_sub(at, value) SEAM_UPDATE(at, "fetch_sub", UPDATE_SUB, value)
#define fetch_or(at, value) SEAM_UPDATE(at, "fetch_or", UPDATE_OR, value)
#define fetch_and(at, value) SEAM_UPDATE(at, "fetch_and", UPDATE_AND, value)
#define compare_swap(at, expected, value)                                                          \
    model_compare_swap(SEAM_ACCESS(at, "compare_swap"), expected, SEAM_BITS(at, value))
#undef atomic_init
#define atomic_init(at, value) model_initialise(SEAM_ACCESS(at, "init"), SEAM_BITS(at, value))

#define brood__futex_wait model_futex_wait
#define brood__futex_wake_all model_futex_wake_all

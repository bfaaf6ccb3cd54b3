// Short names for the compiler's attributes and built-ins.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))

// For the structs that stand behind the public headers' opaque arrays.
#define MAY_ALIAS __attribute__((may_alias))

#define CACHE_LINE 64

#define container_of(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

// Returns `bits` well-mixed bits of an address (Fibonacci hashing).
static inline uint64_t hash_pointer(const void *pointer, unsigned bits) {
    return (uintptr_t)pointer * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier)
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define BROOD_TSAN 1
#else
#define BROOD_TSAN 0
#endif

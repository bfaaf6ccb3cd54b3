/// @file
/// The allocator behind everything but task stacks and rings.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// A host's allocator. Both functions are called from any thread.
typedef struct {
    void *(*allocate)(void *context, size_t size); ///< Aligned as malloc; NULL on failure.
    void (*release)(void *context, void *block, size_t size); ///< `size` is what was asked for.
    void *context;                                            ///< Passed to both.
    uint64_t reserved[4];
} brood_allocator;

/// Replaces the process's allocator for Brood; NULL restores the default, which is malloc.
/// Call it while no runtime, queue, token, handle or error list exists.
BROOD_API void brood_set_allocator(const brood_allocator *allocator);

/// Returns `size` bytes from Brood's allocator, or NULL. Any thread.
BROOD_API BROOD_MUST_USE void *brood_allocate(size_t size);

/// Frees a block from brood_allocate(), given the same `size`. NULL is ignored. Any thread.
BROOD_API void brood_release(void *block, size_t size);

BROOD_END_DECLS

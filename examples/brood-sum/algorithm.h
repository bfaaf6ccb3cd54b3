// The hash algorithms, by name and size.
#pragma once
#include <stddef.h>

enum algorithm { ALGORITHM_SHA256, ALGORITHM_XXH128 };

enum { SUM_SIZE_MAX = 32 };

struct sum {
    unsigned char bytes[SUM_SIZE_MAX]; // zero past the algorithm's size
};

static inline size_t algorithm_sum_size(enum algorithm algorithm) {
    return algorithm == ALGORITHM_SHA256 ? 32 : 16;
}

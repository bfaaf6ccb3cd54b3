// Reading the clock inside the library.
#pragma once
#include <brood/clock.h>

#include <time.h>

static inline brood_time clock_monotonic(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return BROOD_SEC(now.tv_sec) + now.tv_nsec;
}

// `instant` is never negative, so a sum can only overflow upwards.
static inline brood_time time_add(brood_time instant, brood_time duration) {
    brood_time sum = 0;
    return __builtin_add_overflow(instant, duration, &sum) ? BROOD_FOREVER : sum;
}

static inline brood_time time_min(brood_time left, brood_time right) {
    return left < right ? left : right;
}

static inline brood_time time_max(brood_time left, brood_time right) {
    return left > right ? left : right;
}

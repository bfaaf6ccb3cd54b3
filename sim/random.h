// The simulator's only source of chance: SplitMix64, which takes any seed, consecutive ones too.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t random_below(struct random *random, uint64_t bound) {
    return (uint64_t)((unsigned __int128)random_bits(random) * bound >> 64);
}

// Returns true `times` in `of`.
static inline bool random_chance(struct random *random, uint64_t times, uint64_t of) {
    return random_below(random, of) < times;
}

// What the C++ peers share: the checksum test and the median of five runs.
#pragma once
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr int cannot_express = 3; // The exit status for a workload that this peer lacks.

inline void expect(long got, long want) {
    if (got == want) return;
    std::fprintf(stderr, "checksum %ld, expected %ld\n", got, want);
    std::exit(1);
}

// Prints the nanoseconds per operation. Returns the exit status.
inline int measure(long (*run)()) {
    std::array<double, 5> costs;
    for (double &cost : costs) {
        auto began = std::chrono::steady_clock::now();
        long ops = run();
        cost = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began)
                   .count() /
               static_cast<double>(ops);
    }
    std::sort(costs.begin(), costs.end());
    return std::printf("%.1f\n", costs[2]) < 0;
}

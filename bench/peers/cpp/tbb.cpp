// The fork-join workloads of docs/performance.md on oneTBB, whose tasks cannot wait for I/O.
#include "measure.h"
#include <numeric>
#include <string>
#include <tbb/global_control.h>
#include <tbb/task_group.h>
#include <tbb/version.h>

static long spawn() {
    std::array<long, 1000> slots{};
    for (int round = 0; round < 1000; round++) {
        tbb::task_group group;
        for (long &slot : slots) group.run([&slot] { slot++; });
        group.wait();
    }
    for (long slot : slots) expect(slot, 1000);
    return 1'000'000;
}

static long subtree(long first, long size) {
    if (size == 1) return first;
    std::array<long, 10> sums;
    tbb::task_group group;
    for (long i = 0; i < 10; i++)
        group.run([=, &sums] { sums[i] = subtree(first + i * size / 10, size / 10); });
    group.wait();
    return std::accumulate(sums.begin(), sums.end(), 0L);
}

static long skynet() {
    expect(subtree(0, 1'000'000), 499'999'500'000);
    return 1'111'111;
}

int main(int argc, char **argv) {
    const std::string name = argc > 1 ? argv[1] : "";
    if (name == "version") return std::puts(TBB_runtime_version()) < 0;
    if (argc != 3 || (name != "spawn" && name != "skynet")) return cannot_express;
    const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                      std::strtoul(argv[2], nullptr, 10));
    return measure(name == "spawn" ? spawn : skynet);
}

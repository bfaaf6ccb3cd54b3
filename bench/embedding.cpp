// Timer lateness, and work handed in from a plain thread. The Tokio peer does the same.
#include "harness.h"
#include <atomic>
#include <chrono>
#include <thread>

using namespace bench;

// The 99th percentile of how late a 1 ms sleep ends, beside tasks that yield in a loop.
static void lateness(benchmark::State &state) {
    in_runtime(state, [&] {
        auto spin = [] {
            while (brood_yield() == 0) {
            }
        };
        Group group;
        group.spawn(spin, state.range(1));
        std::vector<double> late;
        while (state.KeepRunning()) {
            const brood_time due = brood_after(BROOD_MS(1));
            check(brood_sleep(BROOD_MS(1)));
            late.push_back(static_cast<double>(brood_now() - due) / 1000);
        }
        group.cancel();
        state.counters["p99_us"] = quantile(late, 0.99);
    });
}
BENCHMARK(lateness)
    ->ArgNames({"workers", "yielders"})
    ->ArgsProduct({{1, 2}, {0, 100}})
    ->Iterations(500)
    ->Unit(benchmark::kMillisecond);

// A plain thread hands in tasks, then waits until all have run.
BENCH(submit, one_and_two_workers) {
    const brood_config config = config_for(state);
    brood_runtime *runtime;
    check(brood_runtime_create(&runtime, &config));
    alignas(64) static std::atomic<Count> ran;
    time_runs(state, [runtime] {
        constexpr Count tasks = 200'000;
        const brood_fn count = [](void *) {
            ran++;
            return 0;
        };
        ran = 0;
        for (Count i = 0; i < tasks; i++)
            check(brood_runtime_submit(runtime, count, nullptr, nullptr));
        while (ran < tasks) std::this_thread::sleep_for(std::chrono::microseconds(50));
        return tasks;
    });
    brood_runtime_destroy(runtime);
}

BENCHMARK_MAIN();

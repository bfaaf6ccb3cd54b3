// What the Google Benchmark programs share: running a body inside a runtime, and checking it.
//
// The first argument of every benchmark is its count of workers. A body returns how many
// operations it did. It runs five times in one runtime, as the peers' do, and the counter
// `ns_per_op` is the median.
#pragma once
#include <algorithm>
#include <benchmark/benchmark.h>
#include <brood/brood.h>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace bench {

using Count = int64_t;
using Benchmark = benchmark::internal::Benchmark;

constexpr int runs = 5;

// Stops the program unless a result is right: a wrong answer has no speed.
inline void expect(Count got, Count want, const char *file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
    if (got == want) return;
    std::fprintf(stderr, "%s:%d: got %ld, expected %ld\n", file, line, got, want);
    std::_Exit(1);
}

// Stops the program if a call failed. Returns its result.
template <class Result>
Result check(Result result, const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    if (result >= 0) return result;
    std::fprintf(stderr, "%s:%d: %s\n", file, line, brood_error_message(static_cast<int>(result)));
    std::_Exit(1);
}

constexpr Count sum_below(Count count) {
    return count * (count - 1) / 2;
}

// Arithmetic that cannot be optimised away: steps of four cycles, each waiting for the last.
inline void compute(Count steps) {
    uint64_t value = 3;
    for (Count step = 0; step < steps; step++) {
        value = value * value + 1;
        asm volatile("" : "+r"(value));
    }
}

// The brood_fn for a pointer to a callable that returns nothing.
template <class Body> int call(void *body) {
    (*static_cast<Body *>(body))();
    return 0;
}

// A group that is joined when it goes out of scope. Declare what its tasks use before it.
class Group {
  public:
    explicit Group(const brood_group_options *options = nullptr) {
        brood_group_open(&group, options);
    }
    Group(const Group &) = delete;
    Group &operator=(const Group &) = delete;
    ~Group() {
        check(brood_group_join(&group, 0));
    }

    void spawn(brood_fn fn, void *arg) {
        check(brood_spawn(&group, fn, arg));
    }
    template <class Body> void spawn(Body &body, Count copies = 1) {
        for (Count i = 0; i < copies; i++) spawn(call<Body>, &body);
    }
    template <class Body> void spawn_with(Body &body, const brood_spawn_options &options) {
        check(brood_spawn_with(&group, call<Body>, &body, &options));
    }
    void cancel() {
        brood_group_cancel(&group);
    }

  private:
    brood_group group;
};

// Runs `copies` tasks of one body, and waits for them.
template <class Body> void together(Count copies, Body body) {
    Group group;
    group.spawn(body, copies);
}

// A queue that is destroyed when it goes out of scope.
class Queue {
  public:
    explicit Queue(size_t capacity, size_t item_size = sizeof(Count)) {
        check(brood_queue_create(&queue, capacity, item_size));
    }
    Queue(const Queue &) = delete;
    Queue &operator=(const Queue &) = delete;
    ~Queue() {
        brood_queue_destroy(queue);
    }

    operator brood_queue *() const {
        return queue;
    }
    void put(Count item) const {
        check(brood_queue_put(queue, &item));
    }
    Count get() const {
        Count item;
        check(brood_queue_get(queue, &item));
        return item;
    }

  private:
    brood_queue *queue = nullptr;
};

// Returns the value that this fraction of the samples lies below.
inline double quantile(std::vector<double> samples, double fraction) {
    std::sort(samples.begin(), samples.end());
    return samples.at(static_cast<size_t>(fraction * static_cast<double>(samples.size())));
}

// Default options, apart from the count of workers.
inline brood_config config_for(const benchmark::State &state) {
    brood_config config{};
    config.workers = static_cast<unsigned>(state.range(0));
    return config;
}

// Runs `body` as the main task of a new runtime.
template <class Body> void in_runtime(const benchmark::State &state, Body body) {
    const brood_config config = config_for(state);
    check(brood_run(&config, call<Body>, &body));
}

// Times `body` on the calling thread or task.
template <class Body> void time_runs(benchmark::State &state, Body body) {
    std::vector<double> costs;
    while (state.KeepRunning()) {
        const brood_time began = brood_now();
        const Count operations = body();
        costs.push_back(static_cast<double>(brood_now() - began) / static_cast<double>(operations));
    }
    state.counters["ns_per_op"] = quantile(costs, 0.5);
}

// Times `body` in the main task of a new runtime.
template <class Body> void measure(benchmark::State &state, Body body) {
    in_runtime(state, [&] { time_runs(state, body); });
}

// A named argument of a benchmark, and the values it takes.
struct Axis {
    std::string name;
    std::vector<int64_t> values;
};

// Registers a benchmark for every combination of the axes, the first of which is the workers.
inline Benchmark *over(Benchmark *benchmark, const std::vector<Axis> &axes) {
    std::vector<std::string> names;
    std::vector<std::vector<int64_t>> values;
    for (const Axis &axis : axes) {
        names.push_back(axis.name);
        values.push_back(axis.values);
    }
    benchmark->ArgNames(names)->ArgsProduct(values);
    return benchmark->Iterations(runs)->UseRealTime()->Unit(benchmark::kMillisecond);
}

inline const Axis one_worker{"workers", {1}};
inline const Axis one_and_two_workers{"workers", {1, 2}};

} // namespace bench

// BENCH(name, one_and_two_workers, {"tasks", {10, 1000}}) { ... } defines and registers a
// benchmark.
#define BENCH(name, ...)                                                                           \
    static void bench_##name(benchmark::State &state);                                             \
    [[maybe_unused]] static const auto *const registered_##name =                                  \
        bench::over(benchmark::RegisterBenchmark(#name, bench_##name), {__VA_ARGS__});             \
    static void bench_##name(benchmark::State &state)

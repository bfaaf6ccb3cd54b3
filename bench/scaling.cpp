// How the cost of an operation, and memory, grow with the size of the job.
#include "harness.h"
#include <atomic>
#include <cerrno>
#include <fstream>

using namespace bench;

constexpr Count operations = 100'000;

static const Axis sizes{"size", {1000, 10'000, 100'000}};

// Runs `body` while `count` tasks sleep, to deadlines scattered over the second hour from now.
template <class Body> static void beside_sleepers(Count count, Body body) {
    std::atomic<Count> asleep{0};
    auto sleeper = [&] {
        const brood_time scatter = BROOD_MS(asleep++ * 7919 % 3'600'000);
        expect(brood_sleep(BROOD_SEC(3600) + scatter), -ECANCELED);
    };
    Group group;
    group.spawn(sleeper, count);
    while (asleep < count) check(brood_yield());
    body();
    group.cancel();
}

// Spawn this many tasks, which wait until all have started, and join them.
BENCH(tasks, one_worker, sizes) {
    measure(state, [&] {
        for (Count round = 0; round < operations / state.range(1); round++) {
            Count started = 0;
            brood_event all_started{};
            together(state.range(1), [&] {
                if (++started == state.range(1)) brood_event_set(&all_started);
                check(brood_event_wait(&all_started));
            });
        }
        return operations;
    });
}

// Start and cancel a sleep while this many other timers are pending.
BENCH(timers, one_worker, sizes) {
    auto run = [] {
        for (Count round = 0; round < operations / 100; round++) beside_sleepers(100, [] {});
        return operations;
    };
    in_runtime(state, [&] { beside_sleepers(state.range(1), [&] { time_runs(state, run); }); });
}

// Hand an item to one of this many tasks that wait on a queue.
BENCH(waiters, one_worker, sizes) {
    in_runtime(state, [&] {
        const Queue requests(1), replies(1);
        Count waiting = 0;
        auto answer = [&] {
            waiting++;
            for (Count item; brood_queue_get(requests, &item) == 0;) replies.put(item);
        };
        Group group;
        group.spawn(answer, state.range(1));
        while (waiting < state.range(1)) check(brood_yield());
        time_runs(state, [&] {
            for (Count i = 0; i < operations; i++) {
                requests.put(i);
                expect(replies.get(), i);
            }
            return operations;
        });
        brood_queue_close(requests);
    });
}

// Nest this many deadlines, each nearer than the last, with a yield inside each.
BENCH(depth, one_worker, {"size", {10, 100, 1000}}) {
    std::vector<brood_scope> scopes(state.range(1));
    measure(state, [&] {
        for (Count round = 0; round < operations / state.range(1); round++) {
            brood_time timeout = BROOD_SEC(3600);
            for (brood_scope &scope : scopes) {
                brood_scope_enter(&scope, timeout -= BROOD_SEC(1));
                check(brood_yield());
            }
            for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
                check(brood_scope_exit(&*scope, 0));
        }
        return operations;
    });
}

// Returns a figure of /proc/self/status, in KiB.
static double status_of(const std::string &field) {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != field;) {
    }
    double value = 0;
    status >> value;
    expect(status.good(), true);
    return value;
}

// The memory of sleeping tasks, and how much of it is gone two seconds after they end.
static void memory(benchmark::State &state) {
    in_runtime(state, [&] {
        const auto tasks = static_cast<double>(state.range(1));
        while (state.KeepRunning()) {
            const double before = status_of("VmRSS:"), tables_before = status_of("VmPTE:");
            double grown = 0;
            beside_sleepers(state.range(1), [&] {
                grown = status_of("VmRSS:") - before;
                state.counters["page_tables_kib"] = (status_of("VmPTE:") - tables_before) / tasks;
            });
            check(brood_sleep(BROOD_SEC(2)));
            state.counters["resident_kib"] = grown / tasks;
            state.counters["percent_returned"] = 100 * (1 - (status_of("VmRSS:") - before) / grown);
        }
    });
}
BENCHMARK(memory)
    ->ArgNames({"workers", "tasks"})
    ->ArgsProduct({{2}, {100'000, 1'000'000}})
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

BENCHMARK_MAIN();

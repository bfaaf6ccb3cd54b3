// The batch helper and the one-call forms, small and large.
#include "harness.h"

using namespace bench;

// Runs a batch that doubles `count` integers after calling `work`. Returns `count`.
template <class Work> static Count run_batch(brood_batch_options options, Count count, Work work) {
    struct Context {
        Count count;
        Work work;
        alignas(64) Count total;
    } context{count, work, 0};
    options.context = &context;
    options.item_size = options.result_size = sizeof(Count);
    options.produce = [](void *shared, brood_batch *batch) {
        for (Count i = 0; i < static_cast<Context *>(shared)->count; i++) {
            check(brood_batch_put(batch, &i));
        }
        return 0;
    };
    options.process = [](void *shared, void *item, void *result) {
        static_cast<Context *>(shared)->work(*static_cast<Count *>(item));
        *static_cast<Count *>(result) = 2 * *static_cast<Count *>(item);
        return 0;
    };
    options.sink = [](void *shared, const brood_outcome *outcome) {
        static_cast<Context *>(shared)->total += *static_cast<Count *>(outcome->result);
        return 0;
    };
    check(brood_batch_run(&options, nullptr));
    expect(context.total, count * (count - 1));
    return count;
}

// An item of so many steps of arithmetic, with default options.
BENCH(batch_compute, one_and_two_workers, {"steps", {0, 300, 3000, 100'000}}) {
    const Count steps = state.range(1);
    measure(state, [&] {
        return run_batch({}, 20'000'000 / (steps + 100), [steps](Count) { compute(steps); });
    });
}

// An item of which one in fifty is a hundred times heavier, with results in input order.
BENCH(batch_uneven, one_and_two_workers, {"capacity", {16, 1024}}) {
    brood_batch_options options{};
    options.ordered = true;
    options.capacity = static_cast<size_t>(state.range(1));
    measure(state, [&] {
        return run_batch(options, 4000, [](Count item) { compute(item % 50 ? 2000 : 200'000); });
    });
}

// An item that yields under a deadline: the `batch` workload, with a sink besides.
BENCH(batch_deadlines, one_and_two_workers, {"concurrency", {2, 64}}) {
    brood_batch_options options{};
    options.concurrency = static_cast<unsigned>(state.range(1));
    options.item_timeout = BROOD_SEC(1);
    options.timeout = BROOD_SEC(60);
    measure(state,
            [&] { return run_batch(options, 200'000, [](Count) { check(brood_yield()); }); });
}

// A whole batch of a few tiny items.
BENCH(batch_start, one_and_two_workers, {"items", {1, 100}}) {
    constexpr Count batches = 1000;
    measure(state, [&] {
        for (Count i = 0; i < batches; i++) run_batch({}, state.range(1), [](Count) {});
        return batches;
    });
}

static int succeed(void *) {
    return 0;
}

static int wait_for_cancel(void *) {
    return brood_sleep(BROOD_SEC(3600));
}

// A call that ends before its timeout.
BENCH(wait_for, one_worker) {
    constexpr Count calls = 500'000;
    measure(state, [] {
        for (Count i = 0; i < calls; i++) check(brood_wait_for(BROOD_SEC(10), succeed, nullptr));
        return calls;
    });
}

// Repeats `combine` over the benchmark's count of calls, of which the last succeeds.
template <class Combine>
static void measure_calls(benchmark::State &state, brood_fn others, Combine combine) {
    constexpr Count total = 50'000;
    brood_call other{};
    other.fn = others;
    std::vector<brood_call> calls(static_cast<size_t>(state.range(1)), other);
    calls.back().fn = succeed;
    measure(state, [&] {
        for (Count i = 0; i < total / state.range(1); i++) combine(calls.data(), calls.size());
        return total;
    });
}

// One of the gathered calls.
BENCH(gather, one_and_two_workers, {"calls", {2, 1000}}) {
    measure_calls(state, succeed, [](brood_call *calls, size_t count) {
        check(brood_gather(calls, count, nullptr));
    });
}

// One of the racing calls, all but the last of which wait until they are cancelled.
BENCH(race, one_and_two_workers, {"calls", {2, 1000}}) {
    measure_calls(state, wait_for_cancel, [](brood_call *calls, size_t count) {
        expect(brood_race(calls, count, nullptr), static_cast<Count>(count) - 1);
    });
}

// A tick that is already due.
BENCH(ticker, one_worker) {
    constexpr Count ticks = 200'000;
    measure(state, [] {
        brood_ticker ticker;
        brood_ticker_start(&ticker, 1);
        for (Count i = 0; i < ticks; i++) check(brood_ticker_wait(&ticker));
        return ticks;
    });
}

BENCHMARK_MAIN();

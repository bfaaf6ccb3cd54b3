// Relatives of the eight workloads that the runtime was not tuned to.
#include "harness.h"
#include <atomic>
#include <deque>

using namespace bench;

static const Axis up_to_eight_workers{"workers", {1, 2, 8}};

// Moves numbered items of `size` bytes from producers to consumers. Returns their count.
static Count transfer(Count producers, Count consumers, size_t capacity, size_t size) {
    constexpr Count count = 128'000;
    const Queue items(capacity, size);
    std::atomic<Count> total{0};
    auto produce = [&] {
        std::vector<Count> item(size / sizeof(Count));
        for (Count i = 0; i < count / producers; i++) {
            item.back() = i;
            check(brood_queue_put(items, item.data()));
        }
    };
    auto consume = [&] {
        std::vector<Count> item(size / sizeof(Count));
        Count sum = 0;
        while (brood_queue_get(items, item.data()) == 0) sum += item.back();
        total += sum;
    };
    {
        Group group;
        group.spawn(consume, consumers);
        together(producers, produce);
        brood_queue_close(items);
    }
    expect(total, producers * sum_below(count / producers));
    return count;
}

BENCH(item_size, up_to_eight_workers, {"bytes", {24, 256, 4096}}) {
    measure(state, [&] { return transfer(4, 4, 256, state.range(1)); });
}

BENCH(capacity, up_to_eight_workers, {"items", {1, 7, 100'000}}) {
    measure(state, [&] { return transfer(4, 4, state.range(1), sizeof(Count)); });
}

BENCH(unbounded, up_to_eight_workers) {
    measure(state, [] { return transfer(4, 4, BROOD_UNBOUNDED, sizeof(Count)); });
}

BENCH(parties, up_to_eight_workers, {"producers", {1, 500}}, {"consumers", {1, 500}}) {
    measure(state, [&] { return transfer(state.range(1), state.range(2), 64, sizeof(Count)); });
}

// Items pass down a chain of tasks. An operation is a hop.
BENCH(pipeline, up_to_eight_workers, {"stages", {4, 400}}) {
    measure(state, [&] {
        const Count stages = state.range(1), count = 200'000 / stages;
        std::deque<Queue> links;
        for (Count i = 0; i <= stages; i++) links.emplace_back(8);
        std::atomic<size_t> next{0};
        auto feed = [&] {
            for (Count i = 0; i < count; i++) links.front().put(i);
        };
        auto relay = [&] {
            const size_t stage = next++;
            for (Count i = 0; i < count; i++) links[stage + 1].put(links[stage].get() + 1);
        };
        Group group;
        group.spawn(feed);
        group.spawn(relay, stages);
        for (Count i = 0; i < count; i++) expect(links.back().get(), i + stages);
        return stages * count;
    });
}

// Groups of other sizes than spawn's, with empty tasks and with tasks of about a microsecond.
BENCH(fan_out, up_to_eight_workers, {"tasks", {1, 16, 100'000}}, {"steps", {0, 800}}) {
    measure(state, [&] {
        constexpr Count count = 100'000;
        const Count tasks = state.range(1), steps = state.range(2);
        for (Count round = 0; round < count / tasks; round++)
            together(tasks, [steps] { compute(steps); });
        return count;
    });
}

// Gives `percent` of its leaves to one child and the rest to the other.
struct Split {
    Count leaves, percent, found = 0;

    void operator()() {
        if (leaves == 1) {
            found = 1;
            return;
        }
        const Count share = std::max<Count>(1, leaves * percent / 100);
        Split left{share, percent}, right{leaves - share, percent};
        {
            Group group;
            group.spawn(left);
            group.spawn(right);
        }
        found = left.found + right.found;
    }
};

// A binary tree: even, lopsided, and nearly a chain. An operation is a task.
BENCH(tree, up_to_eight_workers, {"percent", {50, 10, 1}}) {
    measure(state, [&] {
        Split root{100'000, state.range(1)};
        root();
        expect(root.found, root.leaves);
        return 2 * root.leaves - 1;
    });
}

BENCH(yielders, up_to_eight_workers, {"tasks", {1, 10'000}}) {
    measure(state, [&] {
        constexpr Count count = 500'000;
        const Count each = count / state.range(1);
        together(state.range(1), [each] {
            for (Count i = 0; i < each; i++) check(brood_yield());
        });
        return count;
    });
}

BENCHMARK_MAIN();

// The eight workloads that docs/performance.md describes. bench/peers has the same on the peers.
#include "harness.h"
#include <array>
#include <atomic>
#include <cerrno>

using namespace bench;

static int bump(void *slot) {
    ++*static_cast<Count *>(slot);
    return 0;
}

BENCH(spawn, one_and_two_workers) {
    measure(state, [] {
        constexpr Count rounds = 1000;
        std::array<Count, 1000> slots{};
        for (Count round = 0; round < rounds; round++) {
            Group group;
            for (Count &slot : slots) group.spawn(bump, &slot);
        }
        for (const Count slot : slots) expect(slot, rounds);
        return rounds * Count{slots.size()};
    });
}

BENCH(yield, one_and_two_workers) {
    measure(state, [] {
        constexpr Count tasks = 100, each = 20'000;
        together(tasks, [] {
            for (Count i = 0; i < each; i++) check(brood_yield());
        });
        return tasks * each;
    });
}

BENCH(pingpong, one_and_two_workers) {
    measure(state, [] {
        constexpr Count trips = 500'000;
        const Queue ping(1), pong(1);
        auto answer = [&] {
            for (Count i = 0; i < trips; i++) pong.put(ping.get() + 1);
        };
        Group group;
        group.spawn(answer);
        Count value = 0;
        for (Count i = 0; i < trips; i++) {
            ping.put(value);
            value = pong.get();
        }
        expect(value, trips);
        return trips;
    });
}

BENCH(queue, one_and_two_workers) {
    measure(state, [] {
        constexpr Count pairs = 4, each = 1'000'000;
        const Queue items(1024);
        std::atomic<Count> total{0};
        auto produce = [&] {
            for (Count i = 0; i < each; i++) items.put(i);
        };
        auto consume = [&] {
            Count sum = 0;
            for (Count i = 0; i < each; i++) sum += items.get();
            total += sum;
        };
        {
            Group group;
            for (Count pair = 0; pair < pairs; pair++) {
                group.spawn(produce);
                group.spawn(consume);
            }
        }
        expect(total, pairs * sum_below(each));
        return pairs * each;
    });
}

struct Subtree {
    Count first, size, sum;
};

static int sum_subtree(void *arg) {
    Subtree &tree = *static_cast<Subtree *>(arg);
    if (tree.size == 1) {
        tree.sum = tree.first;
        return 0;
    }
    std::array<Subtree, 10> children;
    {
        Group group;
        Count first = tree.first;
        for (Subtree &child : children) {
            child = {first, tree.size / 10, 0};
            first += child.size;
            group.spawn(sum_subtree, &child);
        }
    }
    for (const Subtree &child : children) tree.sum += child.sum;
    return 0;
}

BENCH(skynet, one_and_two_workers) {
    measure(state, [] {
        Subtree tree{0, 1'000'000, 0};
        check(sum_subtree(&tree));
        expect(tree.sum, sum_below(tree.size));
        return 1'111'111;
    });
}

// Returns the sum of the items whose yield met its deadline.
static Count consume_with_deadlines(brood_queue *items) {
    Count sum = 0;
    for (Count item; brood_queue_get(items, &item) == 0;) {
        brood_scope limit;
        brood_scope_enter(&limit, BROOD_SEC(1));
        if (brood_scope_exit(&limit, brood_yield()) == 0) sum += item;
    }
    return sum;
}

BENCH(batch, one_and_two_workers) {
    measure(state, [] {
        constexpr Count count = 1'000'000;
        const Queue items(64);
        std::atomic<Count> total{0};
        auto consume = [&] { total += consume_with_deadlines(items); };
        brood_scope whole;
        brood_scope_enter(&whole, BROOD_SEC(60));
        {
            Group group;
            group.spawn(consume, 64);
            for (Count i = 0; i < count; i++) items.put(i);
            brood_queue_close(items);
        }
        check(brood_scope_exit(&whole, 0));
        expect(total, sum_below(count));
        return count;
    });
}

BENCH(cancel, one_and_two_workers) {
    measure(state, [] {
        constexpr Count rounds = 20, tasks = 10'000;
        for (Count round = 0; round < rounds; round++) {
            std::atomic<Count> asleep{0};
            auto sleeper = [&] {
                asleep++;
                expect(brood_sleep(BROOD_SEC(3600)), -ECANCELED);
            };
            Group group;
            group.spawn(sleeper, tasks);
            while (asleep < tasks) check(brood_yield());
            group.cancel();
        }
        return rounds * tasks;
    });
}

BENCH(spread, one_and_two_workers) {
    measure(state, [] {
        constexpr Count consumers = 8, count = 3000;
        constexpr Count steps = 100'000; // 100 us at 4 GHz
        const Queue items(count);
        std::atomic<Count> waiting{0}, total{0};
        auto consume = [&] {
            waiting++;
            for (Count item; brood_queue_get(items, &item) == 0; total += item) compute(steps);
        };
        {
            Group group;
            group.spawn(consume, consumers);
            while (waiting < consumers) check(brood_yield());
            for (Count i = 0; i < count; i++) items.put(i);
            brood_queue_close(items);
        }
        expect(total, sum_below(count));
        return count;
    });
}

BENCHMARK_MAIN();

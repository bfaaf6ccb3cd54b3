// The cost of each core feature, small and large.
#include "harness.h"
#include <atomic>
#include <cerrno>
#include <deque>

using namespace bench;

// Enough for a run of some milliseconds when an operation is cheap, and when it may cross cores.
constexpr Count many = 500'000, some = 50'000;

static const Axis few_and_many_tasks{"tasks", {2, 1000}};

// Shares `total` calls of `step` between the benchmark's tasks. Returns `total`.
template <class Step> static Count share(const benchmark::State &state, Count total, Step step) {
    const Count tasks = state.range(1);
    together(tasks, [&] {
        for (Count i = 0; i < total / tasks; i++) step();
    });
    return total;
}

static int nothing(void *) {
    return 0;
}

// Enter and leave a deadline that does not pass.
BENCH(scope, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        return share(state, many, [] {
            brood_scope scope;
            brood_scope_enter(&scope, BROOD_SEC(10));
            check(brood_scope_exit(&scope, 0));
        });
    });
}

// Move a pending deadline, as an idle timeout does.
BENCH(scope_move, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        const Count tasks = state.range(1);
        together(tasks, [&] {
            brood_scope scope;
            const brood_time deadline = brood_after(BROOD_SEC(10));
            brood_scope_enter_until(&scope, deadline);
            for (Count i = 0; i < many / tasks; i++) {
                brood_scope_set_deadline(&scope, deadline + BROOD_MS(i));
                check(brood_yield());
            }
            check(brood_scope_exit(&scope, 0));
        });
        return many;
    });
}

// A deadline that cuts a wait short.
BENCH(scope_expiry, one_and_two_workers, {"tasks", {100, 10'000}}) {
    measure(state, [&] {
        return share(state, 20'000, [] {
            brood_scope scope;
            brood_scope_enter(&scope, BROOD_US(10));
            expect(brood_scope_exit(&scope, brood_sleep(BROOD_FOREVER)), -ETIMEDOUT);
        });
    });
}

// A timer that fires.
BENCH(sleep, one_and_two_workers, {"tasks", {100, 10'000}}) {
    measure(state, [&] { return share(state, 20'000, [] { check(brood_sleep(BROOD_US(10))); }); });
}

// One token cancels the scopes of all the tasks. An operation is a task.
BENCH(token, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        const Count tasks = state.range(1);
        for (Count round = 0; round < some / tasks; round++) {
            brood_token *token;
            check(brood_token_create(&token));
            std::atomic<Count> attached{0};
            together(tasks, [&] {
                brood_scope scope;
                brood_scope_enter(&scope, BROOD_FOREVER);
                brood_scope_attach(&scope, token);
                if (++attached == tasks) brood_token_cancel(token);
                expect(brood_scope_exit(&scope, brood_sleep(BROOD_FOREVER)), -ECANCELED);
            });
            brood_token_release(token);
        }
        return some;
    });
}

// With `wait`, the holder yields, so that every other task queues behind it.
BENCH(mutex, one_and_two_workers, few_and_many_tasks, {"wait", {0, 1}}) {
    measure(state, [&] {
        const bool wait = state.range(2) != 0;
        brood_mutex mutex{};
        Count counter = 0;
        share(state, some, [&] {
            check(brood_mutex_lock(&mutex));
            if (wait) check(brood_yield());
            counter++;
            brood_mutex_unlock(&mutex);
        });
        expect(counter, some);
        return some;
    });
}

// Half as many permits as tasks, each held across a yield.
BENCH(semaphore, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        brood_semaphore semaphore;
        brood_semaphore_init(&semaphore, static_cast<unsigned>(state.range(1) / 2));
        return share(state, some, [&] {
            check(brood_semaphore_acquire(&semaphore));
            check(brood_yield());
            brood_semaphore_release(&semaphore);
        });
    });
}

// A barrier of events: the last task to arrive wakes the rest. An operation is an arrival.
BENCH(event, one_and_two_workers, few_and_many_tasks) {
    struct Barrier {
        std::atomic<Count> arrived;
        brood_event open;
    };
    measure(state, [&] {
        const Count tasks = state.range(1);
        std::vector<Barrier> barriers(some / tasks);
        together(tasks, [&] {
            for (Barrier &barrier : barriers) {
                if (++barrier.arrived == tasks) brood_event_set(&barrier.open);
                check(brood_event_wait(&barrier.open));
            }
        });
        return some;
    });
}

// The same barrier, from a mutex and a condition.
BENCH(condition, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        const Count tasks = state.range(1);
        brood_mutex mutex{};
        brood_condition all_here{};
        Count arrived = 0;
        return share(state, some, [&] {
            check(brood_mutex_lock(&mutex));
            const Count round = arrived / tasks;
            if (++arrived % tasks == 0) brood_condition_broadcast(&all_here);
            while (arrived / tasks == round) check(brood_condition_wait(&all_here, &mutex));
            brood_mutex_unlock(&mutex);
        });
    });
}

// Spawn with a handle, wait for it, release it.
BENCH(handle, one_and_two_workers, {"tasks", {1, 1000}}) {
    measure(state, [&] {
        std::vector<brood_task *> handles(state.range(1));
        auto body = [] {};
        Group group;
        for (Count round = 0; round < some / state.range(1); round++) {
            for (brood_task *&handle : handles) {
                brood_spawn_options options{};
                options.handle = &handle;
                group.spawn_with(body, options);
            }
            for (brood_task *handle : handles) {
                check(brood_task_wait(handle, nullptr));
                brood_task_release(handle);
            }
        }
        return some;
    });
}

// Spawn into a group that is at its limit.
BENCH(group_limit, one_and_two_workers, {"limit", {1, 1000}}) {
    measure(state, [&] {
        brood_group_options options{};
        options.limit = static_cast<unsigned>(state.range(1));
        auto body = [] { check(brood_yield()); };
        Group(&options).spawn(body, some);
        return some;
    });
}

// Every child fails with a message, and the join collects them.
BENCH(failures, one_and_two_workers, few_and_many_tasks) {
    measure(state, [&] {
        const brood_fn fail = [](void *) { return brood_fail(-EIO, "block %d is unreadable", 7); };
        brood_group_options options{};
        options.policy = BROOD_COLLECT_ALL;
        for (Count round = 0; round < some / state.range(1); round++) {
            brood_group group;
            brood_group_open(&group, &options);
            for (Count i = 0; i < state.range(1); i++) check(brood_spawn(&group, fail, nullptr));
            expect(brood_group_join(&group, 0), -EIO);
            brood_errors_clear();
        }
        return some;
    });
}

// One task selects over queues that each have a producer.
BENCH(select, one_and_two_workers, {"queues", {2, 100}}) {
    measure(state, [&] {
        std::deque<Queue> queues;
        std::vector<brood_select_case> cases;
        Count item = 0, sum = 0;
        while (Count(queues.size()) < state.range(1))
            cases.push_back({queues.emplace_back(16), &item, nullptr, 0, 0});
        std::atomic<size_t> next{0};
        auto produce = [&] {
            const Queue &queue = queues[next++];
            for (Count i = 0; i < some / state.range(1); i++) queue.put(1);
        };
        Group group;
        group.spawn(produce, state.range(1));
        for (Count i = 0; i < some; i++, sum += item)
            check(brood_select(cases.data(), cases.size()));
        expect(sum, some);
        return some;
    });
}

// A round trip to the blocking pool.
BENCH(blocking_pool, one_and_two_workers, {"tasks", {1, 100}}) {
    measure(state,
            [&] { return share(state, 2000, [] { check(brood_to_thread(nothing, nullptr)); }); });
}

// Read the oldest of a task's values.
BENCH(task_local, one_worker, {"keys", {1, 16}}) {
    measure(state, [&] {
        static char keys[16];
        for (Count i = 0; i < state.range(1); i++) check(brood_local_set(&keys[i], &keys[i]));
        for (Count i = 0; i < many; i++) expect(brood_local_get(keys) == keys, true);
        return many;
    });
}

// Start a runtime, run an empty task, and stop it.
BENCH(start_and_stop, one_and_two_workers) {
    time_runs(state, [&] {
        constexpr Count starts = 20;
        for (Count i = 0; i < starts; i++) in_runtime(state, [] {});
        return starts;
    });
}

BENCHMARK_MAIN();

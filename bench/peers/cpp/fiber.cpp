// The workloads of docs/performance.md that Boost.Fiber can express, on one thread.
// It has no cancellation.
#include "measure.h"
#include <boost/fiber/all.hpp>
#include <boost/version.hpp>
#include <string>
#include <vector>

using Channel = boost::fibers::buffered_channel<long>; // holds one item fewer than its size

template <class Body> static void together(int count, Body body) {
    static boost::fibers::pooled_fixedsize_stack stacks(64 * 1024);
    std::vector<boost::fibers::fiber> fibers;
    fibers.reserve(count);
    for (int i = 0; i < count; i++) fibers.emplace_back(std::allocator_arg, stacks, body, i);
    for (auto &fiber : fibers) fiber.join();
}

static long spawn() {
    std::array<long, 1000> slots{};
    for (int round = 0; round < 1000; round++) together(1000, [&](int i) { slots[i]++; });
    for (long slot : slots) expect(slot, 1000);
    return 1'000'000;
}

static long yield() {
    together(100, [](int) {
        for (int i = 0; i < 20'000; i++) boost::this_fiber::yield();
    });
    return 2'000'000;
}

static long pingpong() {
    Channel ping(2), pong(2);
    long value = 0;
    together(2, [&](int side) {
        for (int i = 0; i < 500'000; i++) {
            if (side) {
                pong.push(ping.value_pop() + 1);
            } else {
                ping.push(value);
                value = pong.value_pop();
            }
        }
    });
    expect(value, 500'000);
    return value;
}

static long queue() {
    constexpr long each = 1'000'000;
    Channel items(1024);
    long sum = 0;
    together(8, [&](int t) {
        for (long i = 0; i < each; i++) {
            if (t % 2 == 0)
                items.push(i);
            else
                sum += items.value_pop();
        }
    });
    expect(sum, 4 * each * (each - 1) / 2);
    return 4 * each;
}

int main(int argc, char **argv) {
    const std::string name = argc > 1 ? argv[1] : "";
    if (name == "version")
        return std::printf("%d.%d\n", BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000) < 0;
    if (argc != 3 || std::string(argv[2]) != "1") return cannot_express;
    if (name == "spawn") return measure(spawn);
    if (name == "yield") return measure(yield);
    if (name == "pingpong") return measure(pingpong);
    if (name == "queue") return measure(queue);
    return cannot_express;
}

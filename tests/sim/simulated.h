// Cases whose body is the main task of many simulations.
#pragma once
#include "tasks.h"

// Runs the body with this many seeds. Each must leave no pipe or socket open.
#define SEEDS_TEST(name, seeds, ...)                                                               \
    static void name##_body(void);                                                                 \
    static int name##_task(void *unused) {                                                         \
        (void)unused;                                                                              \
        name##_body();                                                                             \
        return 0;                                                                                  \
    }                                                                                              \
    PLAIN_TEST(name, .workers = 3, __VA_ARGS__) {                                                  \
        check_seeds(name##_task, NULL, seeds);                                                     \
    }                                                                                              \
    static void name##_body(void)

// What fails goes to standard error, with its seed.
static inline void check_seeds(brood_fn main_task, void *arg, uint64_t seeds) {
    const brood_config config = {.workers = test_config()->workers};
    CHECK_OK(brood_explore(&config, main_task, arg, TEST_ROUNDS(seeds), NULL));
}

static inline int run_seed(uint64_t seed, brood_fn main_task, void *arg) {
    brood_config config = *test_config();
    config.seed = seed;
    return brood_run(&config, main_task, arg);
}

#define SET_FAULTS(...) REQUIRE_OK(brood_simulation_set_faults(&(brood_faults){__VA_ARGS__}))

// Connects to a listener, whatever its address. Returns the socket or an error.
static inline int dial_listener(int listener) {
    brood_address address;
    REQUIRE_OK(brood_address_local(&address, listener));
    return brood_dial_addresses(&address, 1, NULL);
}

// Makes a connection through the simulated network: the client's end, then the server's.
static inline void connect_pair(int ends[2]) {
    const int listener = brood_listen(":0", NULL);
    REQUIRE(listener >= 0);
    REQUIRE((ends[0] = dial_listener(listener)) >= 0);
    REQUIRE((ends[1] = brood_accept(listener, NULL, NULL)) >= 0);
    CHECK_OK(brood_close(listener));
}

static inline void close_pair(const int ends[2]) {
    CHECK_OK(brood_close(ends[0]));
    CHECK_OK(brood_close(ends[1]));
}

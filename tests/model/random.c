// Random programs hold the contract, on real threads and in simulation.
//
//     MODEL_SEEDS       how many programs each case runs
//     MODEL_FIRST_SEED  the first of them, to replay a failure
#include "program.h"
#include <inttypes.h>

static void run_seeds(uint64_t usual_count, int (*run)(void *program)) {
    static struct program program;
    const uint64_t first = test_setting("MODEL_FIRST_SEED", 1);
    const uint64_t count = test_setting("MODEL_SEEDS", usual_count);
    for (uint64_t seed = first; seed - first < count; seed++) {
        generate_program(&program, seed, false);
        test_note("replay with MODEL_FIRST_SEED=%" PRIu64 " MODEL_SEEDS=1", seed);
        CHECK_OK(run(&program));
        if (test_has_failed()) return;
    }
}

TASK_TEST(random_programs_on_real_threads) {
    run_seeds(TEST_ROUNDS(1000), run_program);
}

static int simulate(void *program) {
    brood_config config = *test_config();
    config.driver = BROOD_DRIVER_SIMULATED;
    config.seed = ((const struct program *)program)->seed;
    return brood_run(&config, run_program, program);
}

THREAD_TEST(random_programs_in_simulation) {
    run_seeds(TEST_ROUNDS(1000), simulate);
}

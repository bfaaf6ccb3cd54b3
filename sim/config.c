// Whether to simulate, from the config and the environment.
#include "sim/state.h"

#include <brood/errors.h>
#include <ctype.h>
#include <stdlib.h>

// Not the number of CPUs, or a seed would mean another run on another machine.
enum { DEFAULT_WORKERS = 4 };

int brood__seed_from_environment(uint64_t *seed) {
    const char *const text = secure_getenv("BROOD_SEED");
    if (!text || !*text) return 0;
    char *end = NULL;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && *end == '\0' && errno == 0) return 0;
    return brood_fail(-EINVAL, "BROOD_SEED is \"%s\", but must be a whole number below 2^64", text);
}

int brood__simulation_configure(brood_config *config) {
    if (!config->seed && !config->hosted && brood__seed_from_environment(&config->seed) < 0)
        return -EINVAL;
    if (!config->seed && config->driver != BROOD_DRIVER_SIMULATED) return 0;
    if (config->hosted) {
        return brood_fail(-EINVAL,
                          "a hosted runtime keeps its host's time: it cannot be simulated");
    }
    config->driver = BROOD_DRIVER_SIMULATED;
    if (!config->seed) config->seed = 1;
    if (!config->workers) config->workers = DEFAULT_WORKERS;
    return 0;
}

uint64_t brood_simulation_seed(void) {
    const struct worker *const worker = this_worker();
    return worker ? worker->runtime->config.seed : 0;
}

// Finds the lost update of `race` by trying seeds, then replays the seed that fails, step by step.
#include <brood/brood.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { SEEDS = 1000 };

struct counter {
    bool locked, traced;
    brood_mutex mutex;
    int value;
};

struct incrementer {
    const char *name;
    struct counter *counter;
};

static int increment(const char *name, struct counter *counter) {
    const int seen = counter->value;
    if (counter->traced) printf("  %s reads %d\n", name, seen);
    const int result = brood_yield(); // with some seeds, the other task reads here
    if (result < 0) return result;
    counter->value = seen + 1;
    if (counter->traced) printf("  %s writes %d\n", name, counter->value);
    return 0;
}

static int run_incrementer(void *arg) {
    const struct incrementer *incrementer = arg;
    struct counter *counter = incrementer->counter;
    if (!counter->locked) return increment(incrementer->name, counter);
    int result = brood_mutex_lock(&counter->mutex);
    if (result < 0) return result;
    result = increment(incrementer->name, counter);
    brood_mutex_unlock(&counter->mutex);
    return result;
}

// One run. It works on a copy, so that every seed starts from the same state.
static int count_twice(void *settings) {
    struct counter counter = *(const struct counter *)settings;
    struct incrementer first = {"first", &counter};
    struct incrementer second = {"second", &counter};
    brood_call calls[] = {{.fn = run_incrementer, .arg = &first},
                          {.fn = run_incrementer, .arg = &second}};
    const int result = brood_gather(calls, 2, NULL);
    if (result < 0 || counter.value == 2) return result;
    return brood_fail(-EPROTO, "lost update: the counter is %d, not 2", counter.value);
}

static int find_and_replay(const char *label, bool locked) {
    brood_config config = {.workers = 1};
    struct counter settings = {.locked = locked};
    uint64_t seed = 0;
    int result = brood_explore(&config, count_twice, &settings, SEEDS, &seed);
    if (result == 0) printf("%s: no seed fails\n", label);
    if (result != -EPROTO) return result;

    printf("%s: seed %" PRIu64 " fails; replaying it\n", label, seed);
    config.seed = seed;
    settings.traced = true;
    result = brood_run(&config, count_twice, &settings);
    printf("  %s\n", brood_error_message(result));
    return result == -EPROTO ? 0 : result;
}

int main(void) {
    int result = find_and_replay("unlocked", false);
    if (result == 0) result = find_and_replay("locked", true);
    if (result < 0) fprintf(stderr, "explore: %s\n", brood_error_message(result));
    return result < 0;
}

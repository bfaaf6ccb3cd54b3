// A lost update on one worker: there is no parallelism, but every wait lets another task run.
#include <brood/brood.h>

#include <stdio.h>

struct counter {
    brood_mutex mutex;
    int value;
};

static int increment(void *arg) {
    struct counter *counter = arg;
    const int seen = counter->value;
    const int result = brood_yield(); // the other task reads the same value here
    if (result == 0) counter->value = seen + 1;
    return result;
}

static int increment_locked(void *arg) {
    struct counter *counter = arg;
    int result = brood_mutex_lock(&counter->mutex);
    if (result < 0) return result;
    result = increment(counter);
    brood_mutex_unlock(&counter->mutex);
    return result;
}

static int count_twice(const char *label, brood_fn step) {
    struct counter counter = {0};
    brood_call calls[] = {{.fn = step, .arg = &counter}, {.fn = step, .arg = &counter}};
    const int result = brood_gather(calls, 2, NULL);
    if (result == 0) printf("%s=%d\n", label, counter.value);
    return result;
}

static int main_task(void *arg) {
    (void)arg;
    const int result = count_twice("unlocked", increment);
    return result < 0 ? result : count_twice("locked", increment_locked);
}

int main(void) {
    const int result = brood_run(&(brood_config){.workers = 1}, main_task, NULL);
    if (result < 0) fprintf(stderr, "race: %s\n", brood_error_message(result));
    return result < 0;
}

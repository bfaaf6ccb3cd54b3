#include "tasks.h"
#include <time.h>

int task_return(void *result) {
    return AS_INT(result);
}

int task_fail(void *code) {
    return brood_fail(AS_INT(code), "failed with %d", AS_INT(code));
}

int task_wait_forever(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_FOREVER);
}

int task_count(void *counter) {
    atomic_fetch_add((atomic_int *)counter, 1);
    return 0;
}

int task_wait_event(void *event) {
    return brood_event_wait(event);
}

int task_set_event(void *event) {
    brood_event_set(event);
    return 0;
}

void sleep_shielded(brood_time duration) {
    brood_scope shield;
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&shield, brood_sleep(duration)));
}

void wait_shielded(brood_event *event) {
    brood_scope shield;
    brood_scope_enter_shielded(&shield, BROOD_FOREVER);
    CHECK_OK(brood_scope_exit(&shield, brood_event_wait(event)));
}

void settle(void) {
    enum { TURNS = 256 }; // more than a ready task is ever passed over
    for (int turn = 0; turn < TURNS; turn++) sleep_shielded(0);
}

void yield_until(const atomic_int *counter, int target) {
    while (atomic_load(counter) < target) sleep_shielded(BROOD_US(50));
    settle();
}

void hog_until(const atomic_int *counter, int target) {
    enum { SPINS = 1000 };
    for (int spin = 0; spin < SPINS && atomic_load(counter) < target; spin++) {
    }
    while (atomic_load(counter) < target) nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
}

void hog_for(brood_time duration) {
    const brood_time end = brood_after(duration);
    const struct timespec until = {.tv_sec = end / BROOD_SEC(1), .tv_nsec = end % BROOD_SEC(1)};
    while (brood_now() < end) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

brood_queue *int_queue(size_t capacity) {
    brood_queue *queue = NULL;
    REQUIRE_OK(brood_queue_create(&queue, capacity, sizeof(int)));
    return queue;
}

unsigned count_errors(int code) {
    unsigned count = 0;
    for (const brood_error *error = brood_errors(); error; error = error->next)
        count += code == 0 || error->code == code;
    return count;
}

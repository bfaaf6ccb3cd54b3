// Rule 14 on real threads: short random histories of a queue are linearizable.
#include "history.h"
#include "sim/random.h"
#include "tasks.h"

enum { ACTORS = 4, CALLS = 5 };
_Static_assert(2 * ACTORS * CALLS < HISTORY_CALLS_MAX, "each put may need a call to drain it");

struct actor {
    struct history *history;
    atomic_int *arrived;
    char script[CALLS + 1];
};

static int act(void *arg) {
    const struct actor *const actor = arg;
    // A short wait for company, which on a busy machine may not come.
    ++*actor->arrived;
    for (const brood_time until = brood_after(BROOD_US(30));
         *actor->arrived < 2 && brood_now() < until;) {
    }
    history_play(actor->history, actor->script);
    return 0;
}

// The first actor never waits, and ends by closing the queue, so nobody waits for ever.
static void write_script(struct actor *actor, bool first, struct random *random) {
    const char *const letters = first ? "ppppggggx" : "PPGGSTpgg";
    for (int i = 0; i < CALLS; i++) actor->script[i] = letters[random_below(random, 9)];
    if (first) actor->script[CALLS - 1] = 'c';
}

TASK_TEST(random_histories_are_linearizable) {
    const size_t capacities[] = {1, 2, 3, BROOD_UNBOUNDED};
    struct random random = {1};
    for (int round = 0; round < TEST_ROUNDS(400) && !test_has_failed(); round++) {
        struct history history;
        struct actor actors[ACTORS];
        atomic_int arrived = 0;
        history_open(&history, capacities[round % 4], round % 8 < 4 ? 8 : HISTORY_ITEM_MAX);
        brood_group group;
        brood_group_open(&group, NULL);
        for (unsigned i = ACTORS; i-- > 0;) {
            actors[i] = (struct actor){.history = &history, .arrived = &arrived};
            write_script(&actors[i], i == 0, &random);
            SPAWN_ON(i, &group, act, &actors[i]);
        }
        CHECK_OK(brood_group_join(&group, 0));
        CHECK(history_close(&history));
    }
}

static bool allowed(size_t capacity, struct call first, struct call second, struct call third) {
    return history_is_linearizable(
        &(struct history){.capacity = capacity, .count = 3, .calls = {first, second, third}});
}

PLAIN_TEST(checker_refuses_what_no_queue_could_do) {
    const struct call put = {'P', 0, 1, 0, 3};
    const struct call later_put = {'P', 0, 2, 4, 5};
    const struct call overlapping_put = {'P', 0, 2, 1, 2};
    const struct call get_second = {'G', 0, 2, 6, 7};
    CHECK(allowed(2, put, overlapping_put, get_second));
    CHECK(!allowed(2, put, later_put, get_second));
    CHECK(!allowed(1, put, later_put, (struct call){'G', 0, 1, 6, 7}));
    CHECK(!allowed(2, put, later_put, (struct call){'g', -EAGAIN, 0, 6, 7}));
    CHECK(!allowed(2, put, (struct call){'c', 0, 0, 4, 5}, (struct call){'G', -EPIPE, 0, 6, 7}));
}

// The explorer itself: it finds each kind of fault in a small program, and none in the correct
// twin.
#include "core/atomic.h"
#include "explorer.h"

struct side {
    atomic_int *own, *other;
    int *plain;
    int saw;
};

static void (*bodies[2])(struct side *);
static bool (*acceptable)(int left, int right);

static void *run_right(void *side) {
    bodies[1](side);
    return NULL;
}

static void run_both(void) {
    atomic_int words[2] = {0, 0};
    int *const plain = brood_allocate(sizeof *plain);
    *plain = 0;
    struct side left = {&words[0], &words[1], plain, 0};
    struct side right = {&words[1], &words[0], plain, 0};
    const unsigned thread = explorer_start(run_right, &right);
    bodies[0](&left);
    explorer_join(thread);
    EXPECT(acceptable(left.saw, right.saw));
    brood_release(plain, sizeof *plain);
}

static const char *fault_of(void (*left)(struct side *), void (*right)(struct side *),
                            bool (*outcome)(int, int)) {
    bodies[0] = left;
    bodies[1] = right;
    acceptable = outcome;
    return explore(run_both, 3);
}

static bool either_saw(int left, int right) {
    return left || right;
}

static bool neither_saw(int left, int right) {
    return !left && !right;
}

static void ordered(struct side *side) {
    store_ordered(side->own, 1);
    side->saw = load_ordered(side->other);
}

static void released(struct side *side) {
    store_release(side->own, 1);
    side->saw = load_ordered(side->other);
}

static void light(struct side *side) {
    store_relaxed(side->own, 1);
    fence_light();
    side->saw = load_relaxed(side->other);
}

static void heavy(struct side *side) {
    store_relaxed(side->own, 1);
    fence_heavy();
    side->saw = load_relaxed(side->other);
}

PLAIN_TEST(stores_are_buffered_unless_both_sides_order_them) {
    CHECK_STR(fault_of(ordered, ordered, either_saw), "");
    CHECK_CONTAINS(fault_of(released, ordered, either_saw), "expected");
    CHECK_CONTAINS(fault_of(ordered, released, either_saw), "expected");
}

PLAIN_TEST(asymmetric_fence_needs_both_halves) {
    CHECK_STR(fault_of(light, heavy, either_saw), "");
    CHECK_STR(fault_of(heavy, light, either_saw), "");
    CHECK_CONTAINS(fault_of(light, light, either_saw), "expected");
    CHECK_CONTAINS(fault_of(released, heavy, either_saw), "expected");
}

static void publish(struct side *side) {
    *side->plain = 1;
    store_release(side->own, 1);
}

static void publish_relaxed(struct side *side) {
    *side->plain = 1;
    store_relaxed(side->own, 1);
}

static void consume(struct side *side) {
    side->saw = load_acquire(side->other) && !*side->plain;
}

static void consume_relaxed(struct side *side) {
    side->saw = load_relaxed(side->other) && !*side->plain;
}

PLAIN_TEST(plain_data_needs_a_release_and_an_acquire) {
    CHECK_STR(fault_of(publish, consume, neither_saw), "");
    CHECK_CONTAINS(fault_of(publish_relaxed, consume, neither_saw), "data race");
    CHECK_CONTAINS(fault_of(publish, consume_relaxed, neither_saw), "data race");
}

static void count_twice(struct side *side) {
    store_relaxed(side->own, 1);
    store_relaxed(side->own, 2);
}

static void see_it_go_back(struct side *side) {
    const int first = load_relaxed(side->other);
    side->saw = load_relaxed(side->other) < first;
}

static void see_it_halfway(struct side *side) {
    side->saw = load_relaxed(side->other) == 1;
}

PLAIN_TEST(loads_see_every_store_but_never_go_back) {
    CHECK_CONTAINS(fault_of(count_twice, see_it_halfway, neither_saw), "expected");
    CHECK_STR(fault_of(count_twice, see_it_go_back, neither_saw), "");
}

static void sleep_for_ever(struct side *side) {
    explorer_await(&(bool){side->saw});
}

static void spin_for_ever(struct side *side) {
    for (unsigned spins = 0; load_acquire(side->other) != 3;) await_other_thread(&spins);
}

static void leak(struct side *side) {
    side->plain = brood_allocate(sizeof *side->plain);
}

static void free_early(struct side *side) {
    brood_release(side->plain, sizeof *side->plain);
}

PLAIN_TEST(hangs_leaks_and_early_frees_are_faults) {
    CHECK_CONTAINS(fault_of(count_twice, sleep_for_ever, neither_saw), "deadlock");
    CHECK_CONTAINS(fault_of(count_twice, spin_for_ever, neither_saw), "livelock");
    CHECK_CONTAINS(fault_of(count_twice, leak, neither_saw), "leak");
    CHECK_CONTAINS(fault_of(free_early, publish, neither_saw), "use after free");
}

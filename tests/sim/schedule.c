// The schedule: drawn from the seed, the same each time, and rich.
#include "simulated.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A run that uses most of the library, and notes who did what, where and when.
struct story {
    brood_queue *queues[2];
    brood_mutex mutex;
    int ends[2];
    char text[16384];
    size_t length;
};

static void note(struct story *story, char who, int what) {
    const size_t room = sizeof story->text - story->length;
    const int length = snprintf(story->text + story->length, room, "%c%d@%u+%lld ", who, what,
                                brood_worker_index(), (long long)brood_now());
    REQUIRE((size_t)length < room);
    story->length += (size_t)length;
}

static int put_some(void *arg) {
    struct story *story = arg;
    for (int item = 0; item < 4; item++) {
        CHECK_OK(brood_mutex_lock(&story->mutex));
        note(story, 'p', brood_queue_put(story->queues[item % 2], &item));
        brood_mutex_unlock(&story->mutex);
        note(story, 't', brood_to_thread(task_return, AS_ARG(item)));
    }
    return 0;
}

static int forward_all(void *arg) {
    struct story *story = arg;
    for (int count = 0; count < 8; count++) {
        int item = 0;
        brood_select_case cases[] = {{.queue = story->queues[0], .get = &item},
                                     {.queue = story->queues[1], .get = &item}};
        note(story, 's', brood_select(cases, 2));
        note(story, 'w', brood_write_all(story->ends[0], &item, sizeof item, NULL));
    }
    return brood_shutdown(story->ends[0], SHUT_WR);
}

static int tell_story(void *arg) {
    struct story *story = arg;
    *story = (struct story){.queues = {int_queue(2), int_queue(2)}};
    connect_pair(story->ends);
    SET_FAULTS(.short_transfer = 0.5, .delay = 0.3);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, put_some, story);
    SPAWN_WITH(&group, put_some, story, .worker = BROOD_LEAST_LOADED);
    SPAWN(&group, forward_all, story);
    char bytes[64];
    for (int size = 1; size > 0;) note(story, 'r', size = brood_read(story->ends[1], bytes, 64));
    CHECK_OK(brood_group_join(&group, 0));
    close_pair(story->ends);
    brood_queue_destroy(story->queues[0]);
    brood_queue_destroy(story->queues[1]);
    return 0;
}

enum { STORIES = 30 };
static struct story stories[STORIES + 1];

static int tell_story_of_seed(void *unused) {
    (void)unused;
    return tell_story(&stories[brood_simulation_seed()]);
}

THREAD_TEST(a_seed_replays_its_run_of_an_exploration_and_no_other) {
    static struct story again;
    CHECK_OK(brood_explore(test_config(), tell_story_of_seed, NULL, STORIES, NULL));
    for (uint64_t seed = STORIES; seed > 0; seed--) {
        CHECK_OK(run_seed(seed, tell_story, &again));
        CHECK_STR(again.text, stories[seed].text);
        CHECK(strcmp(again.text, stories[seed - 1].text) != 0);
    }
}

// Each of two tasks takes three steps, which makes twenty orders.
struct orders {
    unsigned bits;
    bool seen[64];
};

static int step_thrice(struct orders *orders, unsigned bit) {
    for (int step = 0; step < 3; step++) {
        brood_event ready = {0};
        brood_event_set(&ready);
        CHECK_OK(brood_event_wait(&ready)); // a blocking call that need not wait
        orders->bits = orders->bits << 1 | bit;
    }
    return 0;
}

static int step_zeros(void *orders) {
    return step_thrice(orders, 0);
}

static int step_ones(void *orders) {
    return step_thrice(orders, 1);
}

static int record_order(void *arg) {
    struct orders *orders = arg;
    orders->bits = 0;
    brood_call calls[] = {{.fn = step_zeros, .arg = orders}, {.fn = step_ones, .arg = orders}};
    CHECK_OK(brood_gather(calls, 2, NULL));
    orders->seen[orders->bits] = true;
    return 0;
}

THREAD_TEST(every_interleaving_of_blocking_calls_comes_up) {
    struct orders orders = {0};
    CHECK_OK(brood_explore(test_config(), record_order, &orders, 2000, NULL));
    for (unsigned bits = 0; bits < 64; bits++)
        CHECK_EQ(orders.seen[bits], __builtin_popcount(bits) == 3);
}

struct census {
    pthread_t thread;
    unsigned workers_seen;
};

static int sign_in(void *arg) {
    struct census *census = arg;
    CHECK(pthread_equal(pthread_self(), census->thread));
    census->workers_seen |= 1U << brood_worker_index();
    return 0;
}

static int spawn_one(void *census) {
    CHECK_EQ(brood_runtime_driver(brood_runtime_current()), BROOD_DRIVER_SIMULATED);
    return brood_gather(&(brood_call){.fn = sign_in, .arg = census}, 1, NULL);
}

PLAIN_TEST(a_task_starts_on_any_of_four_workers_that_share_the_calling_thread) {
    struct census census = {.thread = pthread_self()};
    CHECK_OK(brood_explore(NULL, spawn_one, &census, 100, NULL));
    CHECK_EQ(census.workers_seen, 0xf);
}

static int expect_worker(void *index) {
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(brood_worker_index(), AS_INT(index));
        CHECK_OK(brood_yield());
    }
    return 0;
}

static int move_to_worker(void *index) {
    CHECK_OK(brood_move((unsigned)AS_INT(index)));
    return expect_worker(index);
}

SEEDS_TEST(a_task_stays_on_the_worker_that_it_was_given, 100) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, expect_worker, AS_ARG(1));
    SPAWN(&group, move_to_worker, AS_ARG(2));
    CHECK_OK(brood_group_join(&group, 0));
    OPEN(&group, .same_worker = true);
    SPAWN(&group, expect_worker, AS_ARG(0));
    CHECK_OK(brood_group_join(&group, 0));
}

static int started, most_started;

static int fork_tree(void *depth) {
    if (++started > most_started) most_started = started;
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 2 && AS_INT(depth) > 0; i++)
        SPAWN(&group, fork_tree, AS_ARG(AS_INT(depth) - 1));
    const int result = brood_group_join(&group, 0);
    started--;
    return result;
}

SEEDS_TEST(a_tree_of_65535_tasks_holds_few_stacks_at_once, 2) {
    CHECK_OK(fork_tree(AS_ARG(15)));
    CHECK_LE(most_started, 2000);
}

static int return_seed(void *unused) {
    (void)unused;
    return (int)brood_simulation_seed();
}

PLAIN_TEST(the_config_chooses_the_seed_before_the_environment_does, .isolated = true) {
    CHECK_EQ(brood_simulation_seed(), 0);
    CHECK_EQ(brood_run(test_config(), return_seed, NULL), 0);
    CHECK_EQ(brood_run(&(brood_config){.driver = BROOD_DRIVER_SIMULATED}, return_seed, NULL), 1);
    setenv("BROOD_SEED", "77", 1);
    CHECK_EQ(brood_run(NULL, return_seed, NULL), 77);
    CHECK_EQ(run_seed(5, return_seed, NULL), 5);
    setenv("BROOD_SEED", "0", 1);
    CHECK_EQ(brood_run(test_config(), return_seed, NULL), 0);
}

PLAIN_TEST(a_seed_that_is_no_number_is_refused, .isolated = true) {
    static const char *const bad[] = {"x", "-1", "1x", "1.5", "18446744073709551616"};
    for (size_t i = 0; i < TEST_LENGTH(bad); i++) {
        setenv("BROOD_SEED", bad[i], 1);
        CHECK_EQ(brood_run(NULL, return_seed, NULL), -EINVAL);
        CHECK_CONTAINS(brood_error_message(-EINVAL), "BROOD_SEED");
    }
}

PLAIN_TEST(a_hosted_runtime_is_never_simulated, .isolated = true) {
    brood_runtime *runtime = NULL;
    CHECK_EQ(brood_runtime_create(&runtime, &(brood_config){.hosted = true, .seed = 1}), -EINVAL);
    setenv("BROOD_SEED", "77", 1);
    REQUIRE_OK(brood_runtime_create(&runtime, &(brood_config){.hosted = true}));
    CHECK(brood_runtime_driver(runtime) != BROOD_DRIVER_SIMULATED);
    brood_runtime_destroy(runtime);
}

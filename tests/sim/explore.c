// brood_explore().
#include "simulated.h"
#include <signal.h>
#include <stdlib.h>

static int fail_at_seed_40(void *runs) {
    task_count(runs);
    brood_log("running %d", (int)brood_simulation_seed());
    return brood_simulation_seed() == 40 ? brood_fail(-EDOM, "the fortieth") : 1;
}

PLAIN_TEST(the_first_failing_seed_is_returned_and_only_its_run_is_logged) {
    atomic_int runs = 0;
    uint64_t seed = 1;
    CHECK_OK(brood_explore(test_config(), fail_at_seed_40, &runs, 39, &seed));
    CHECK_EQ(seed, 0);
    CHECK_EQ(runs, 39);
    CHECK_EQ(test_logged(""), 0);

    brood_config config = *test_config();
    config.seed = 31;
    CHECK_EQ(brood_explore(&config, fail_at_seed_40, &runs, 100, &seed), -EDOM);
    CHECK_STR(brood_error_message(-EDOM), "the fortieth");
    CHECK_EQ(seed, 40);
    CHECK_EQ(runs, 49);
    CHECK_EQ(test_logged("running 40"), 1);
    CHECK_EQ(test_logged("(replay with BROOD_SEED=40): the fortieth"), 1);
    CHECK_EQ(test_logged(""), 2);
}

static int fail_wordily(void *unused) {
    (void)unused;
    for (int i = 0; i < 5000; i++) brood_log("line %d", i);
    return -EDOM;
}

PLAIN_TEST(a_long_log_loses_no_line) {
    CHECK_EQ(brood_explore(test_config(), fail_wordily, NULL, 1, NULL), -EDOM);
    CHECK_EQ(test_logged("line "), 5000);
}

PLAIN_TEST(the_environment_narrows_an_exploration_to_one_seed, .isolated = true) {
    atomic_int runs = 0;
    setenv("BROOD_SEED", "39", 1);
    CHECK_OK(brood_explore(test_config(), fail_at_seed_40, &runs, 100, NULL));
    setenv("BROOD_SEED", "40", 1);
    CHECK_EQ(brood_explore(test_config(), fail_at_seed_40, &runs, 10, NULL), -EDOM);
    CHECK_EQ(runs, 2);
}

PLAIN_TEST(exploring_no_seeds_is_refused) {
    CHECK_EQ(brood_explore(NULL, task_return, NULL, 0, NULL), -EINVAL);
}

static int leak_a_listener(void *listener) {
    return *(int *)listener = brood_listen(":80", NULL);
}

PLAIN_TEST(a_run_that_leaves_a_socket_open_fails) {
    int listener = -1;
    CHECK_EQ(brood_explore(test_config(), leak_a_listener, &listener, 10, NULL), -EMFILE);
    CHECK_EQ(test_logged("BROOD_SEED=1): the run left 1 of its pipes and sockets open"), 1);
    CHECK_OK(brood_close(listener));
}

static int leave_a_task_behind(void *unused) {
    return brood_runtime_submit(brood_runtime_current(), task_wait_forever, unused, NULL);
}

PLAIN_TEST(each_run_ends_its_submitted_tasks) {
    check_seeds(leave_a_task_behind, NULL, 100);
}

// Waits for a flag by the wrong rule: the wake-up is lost if it comes between the test and the
// wait.
struct handoff {
    brood_mutex mutex;
    brood_condition changed;
    bool ready;
};

static int announce(void *arg) {
    struct handoff *handoff = arg;
    handoff->ready = true;
    brood_condition_signal(&handoff->changed);
    return 0;
}

static int miss_a_wake_up(void *unused) {
    (void)unused;
    struct handoff handoff = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, announce, &handoff);
    CHECK_OK(brood_yield());
    int result = 0;
    if (!handoff.ready && (result = brood_mutex_lock(&handoff.mutex)) == 0) {
        result = brood_condition_wait(&handoff.changed, &handoff.mutex);
        brood_mutex_unlock(&handoff.mutex);
    }
    return brood_group_join(&group, result);
}

PLAIN_TEST(a_lost_wake_up_is_found_as_a_deadlock) {
    CHECK_EQ(brood_explore(test_config(), miss_a_wake_up, NULL, 1000, NULL), -EDEADLK);
    CHECK_EQ(test_logged("waiting on condition"), 1);
    CHECK_EQ(test_logged("replay with BROOD_SEED="), 1);
}

static int crash_at_seed_7(void *signal) {
    return brood_simulation_seed() == 7 ? raise(AS_INT(signal)) : 0;
}

PLAIN_TEST(a_run_that_aborts_names_its_seed, .aborts_with = "BROOD_SEED=7): Aborted") {
    CHECK_OK(brood_explore(NULL, crash_at_seed_7, AS_ARG(SIGABRT), 10, NULL));
}

static int recurse(void *depth) {
    volatile char frame[1024] = {0};
    return AS_INT(depth) < 0 ? 0 : recurse(AS_ARG(AS_INT(depth) + 1)) + frame[0];
}

PLAIN_TEST(a_run_that_overflows_its_stack_names_its_seed, .aborts_with = "BROOD_SEED=1)") {
    CHECK_OK(brood_explore(NULL, recurse, NULL, 10, NULL));
}

// Signals as a blocking call and as cancellation. Each case signals only a process of its own.
#include "tasks.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int host_caught;

static void host_handler(int number) {
    (void)number;
    host_caught++;
}

static void install_host_handlers(void) {
    const struct sigaction action = {.sa_handler = host_handler, .sa_flags = SA_NODEFER};
    static const int signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < TEST_LENGTH(signals); i++) sigaction(signals[i], &action, NULL);
}

#define SIGNAL_TEST(name) TASK_TEST(name, .isolated = true, .prepare = install_host_handlers)

static bool host_has(int number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    return action.sa_handler == host_handler && (action.sa_flags & SA_NODEFER) != 0;
}

static brood_signals *watch_user_signals(void) {
    brood_signals *watch;
    REQUIRE_OK(brood_signals_open(&watch, (const int[]){SIGUSR1, SIGUSR2}, 2));
    return watch;
}

static int wait_for_signal(void *watch) {
    return brood_signals_wait(watch);
}

SIGNAL_TEST(signals_that_come_before_the_wait_are_kept) {
    brood_signals *const watch = watch_user_signals();
    raise(SIGUSR2);
    raise(SIGUSR1);
    raise(SIGUSR1);
    CHECK_EQ(brood_wait_for(0, wait_for_signal, watch), -ETIMEDOUT);
    CHECK_EQ(brood_signals_wait(watch), SIGUSR1);
    CHECK_EQ(brood_signals_wait(watch), SIGUSR2);
    CHECK_EQ(brood_wait_for(BROOD_MS(2), wait_for_signal, watch), -ETIMEDOUT);
    brood_signals_close(watch);
    CHECK_EQ(host_caught, 0);
}

static void *raise_on_this_thread(void *number) {
    raise(AS_INT(number));
    return NULL;
}

static int expect_usr1(void *watch) {
    CHECK_EQ(brood_signals_wait(watch), SIGUSR1);
    return 0;
}

SIGNAL_TEST(every_watch_gets_a_signal_that_lands_on_a_host_thread) {
    brood_signals *const watches[] = {watch_user_signals(), watch_user_signals()};
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 2; i++) SPAWN_ON(i, &group, expect_usr1, watches[i]);
    settle();
    test_thread_join(test_thread_start(raise_on_this_thread, AS_ARG(SIGUSR1)));
    CHECK_OK(brood_group_join(&group, 0));

    brood_signals_close(watches[0]);
    CHECK(!host_has(SIGUSR1));
    brood_signals_close(watches[1]);
    CHECK(host_has(SIGUSR1) && host_has(SIGUSR2));
    raise(SIGUSR1);
    CHECK_EQ(host_caught, 1);
}

SIGNAL_TEST(an_action_set_during_a_watch_is_left_alone) {
    brood_signals *const watch = watch_user_signals();
    signal(SIGUSR1, SIG_IGN);
    brood_signals_close(watch);
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_IGN);
}

static atomic_bool storm_over;

static void *storm(void *unused) {
    while (!storm_over) raise(SIGUSR1);
    return unused;
}

SIGNAL_TEST(watches_come_and_go_safely_under_a_storm) {
    const pthread_t thread = test_thread_start(storm, NULL);
    for (int round = 0; round < 20; round++) {
        brood_signals *const watch = watch_user_signals();
        CHECK_EQ(brood_signals_wait(watch), SIGUSR1);
        brood_signals_close(watch);
    }
    storm_over = true;
    test_thread_join(thread);
}

SIGNAL_TEST(a_forked_child_has_the_hosts_actions) {
    brood_signals *const watch = watch_user_signals();
    const pid_t child = fork();
    if (child == 0) _exit(host_has(SIGUSR1) ? 0 : 1);
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    brood_signals_close(watch);
}

TASK_TEST(signals_that_cannot_be_waited_for_are_refused) {
    const int refused[] = {0, -1, SIGKILL, SIGSTOP, SIGSEGV, SIGRTMIN - 1, SIGRTMAX + 1};
    brood_signals *watch = AS_ARG(1);
    for (size_t i = 0; i < TEST_LENGTH(refused); i++)
        CHECK_EQ(brood_signals_open(&watch, &refused[i], 1), -EINVAL);
    CHECK_EQ(brood_signals_open(&watch, refused, 0), -EINVAL);
    CHECK(watch == NULL);
}

static int signal_self_and_wait(void *number) {
    kill(getpid(), AS_INT(number));
    return task_wait_forever(NULL);
}

THREAD_TEST(sigint_and_sigterm_become_cancellation, .isolated = true,
            .prepare = install_host_handlers) {
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < TEST_LENGTH(signals); i++) {
        int caught = -1;
        CHECK_OK(brood_run_until_signal(test_config(), signal_self_and_wait, AS_ARG(signals[i]),
                                        &caught));
        CHECK_EQ(caught, signals[i]);
        CHECK(host_has(SIGINT) && host_has(SIGTERM));
    }
    CHECK_EQ(host_caught, 0);
}

static int wait_for_ever_until_signal(void *caught) {
    return brood_until_signal(task_wait_forever, NULL, caught);
}

SIGNAL_TEST(without_a_signal_results_pass_through) {
    int caught = -1;
    CHECK_EQ(brood_until_signal(task_return, AS_ARG(7), &caught), 7);
    CHECK_EQ(caught, 0);
    CHECK_EQ(brood_until_signal(task_fail, AS_ARG(-EIO), NULL), -EIO);
    CHECK_CONTAINS(brood_error_message(-EIO), "failed with");
    CHECK_EQ(brood_wait_for(BROOD_MS(1), wait_for_ever_until_signal, &caught), -ETIMEDOUT);
    CHECK(host_has(SIGINT) && host_has(SIGTERM));
}

static int clean_up_until_the_host_has_a_signal(void *unused) {
    (void)unused;
    const brood_time began = brood_now();
    CHECK_EQ(signal_self_and_wait(AS_ARG(SIGINT)), -ECANCELED);
    while (host_caught == 0) {
        raise(SIGINT);
        sleep_shielded(BROOD_MS(10));
    }
    CHECK_GE(brood_now() - began, BROOD_MS(500));
    return -EIO;
}

TASK_TEST(a_later_second_signal_gets_the_hosts_action, .workers = 2, .isolated = true,
          .prepare = install_host_handlers) {
    CHECK_EQ(brood_until_signal(clean_up_until_the_host_has_a_signal, NULL, NULL), -EIO);
}

static int raise_both(void *unused) {
    (void)unused;
    raise(SIGINT);
    return signal_self_and_wait(AS_ARG(SIGTERM));
}

SIGNAL_TEST(an_ignored_signal_stays_ignored) {
    signal(SIGINT, SIG_IGN);
    int caught;
    CHECK_OK(brood_until_signal(raise_both, NULL, &caught));
    CHECK_EQ(caught, SIGTERM);
}

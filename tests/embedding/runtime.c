// The runtime as an object, used from plain threads and from other runtimes.
#include "runtimes.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int expect_runtime(void *runtime) {
    CHECK(brood_runtime_current() == runtime);
    CHECK(gettid() != getpid());
    CHECK_EQ(brood_worker_count(), brood_runtime_workers(runtime));
    return 11;
}

THREAD_TEST(plain_thread_submits_a_task_and_waits_for_its_result) {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK(brood_runtime_current() == NULL);
    CHECK_EQ(brood_runtime_workers(runtime), test_config()->workers);
    CHECK_EQ(brood_runtime_descriptor(runtime), -EINVAL);
    CHECK_EQ(finish(submit(runtime, expect_runtime, runtime)), 11);
    brood_runtime_destroy(runtime);
    brood_runtime_destroy(NULL);
}

PLAIN_TEST(runtime_names_the_driver_that_was_forced) {
    const char *variable = getenv("BROOD_DRIVER");
    brood_runtime *runtime = start_runtime(NULL);
    CHECK(brood_runtime_driver(runtime) != BROOD_DRIVER_AUTO);
    if (variable)
        CHECK_EQ(brood_runtime_driver(runtime) == BROOD_DRIVER_EPOLL, !strcmp(variable, "epoll"));
    brood_runtime_destroy(runtime);
    runtime = start_runtime(&(brood_config){.driver = BROOD_DRIVER_EPOLL});
    CHECK_EQ(brood_runtime_driver(runtime), BROOD_DRIVER_EPOLL);
    brood_runtime_destroy(runtime);
}

PLAIN_TEST(impossible_config_is_refused_with_its_cause) {
    const struct {
        brood_config config;
        const char *cause;
    } refused[] = {
        {{.workers = BROOD_WORKERS_MAX + 1}, "worker"},
        {{.workers = 2, .hosted = true}, "hosted"},
        {{.stack_size = SIZE_MAX}, "stack"},
        {{.driver = (brood_driver)99}, "driver"},
    };
    for (size_t i = 0; i < TEST_LENGTH(refused); i++) {
        brood_runtime *runtime = NULL;
        CHECK_EQ(brood_runtime_create(&runtime, &refused[i].config), -EINVAL);
        CHECK_CONTAINS(brood_error_message(-EINVAL), refused[i].cause);
    }
}

static int expect_options(void *unused) {
    CHECK_STR(brood_task_name(), "handed in");
    CHECK_EQ(brood_worker_index(), brood_worker_count() - 1);
    return task_wait_forever(unused);
}

THREAD_TEST(submit_takes_spawn_options) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_task *task = NULL;
    brood_spawn_options options = {.name = "handed in",
                                   .worker = BROOD_ON_WORKER(test_config()->workers),
                                   .timeout = BROOD_MS(1),
                                   .handle = &task};
    CHECK_EQ(brood_runtime_submit(runtime, expect_options, NULL, &options), -EINVAL);
    options.worker--;
    REQUIRE_OK(brood_runtime_submit(runtime, expect_options, NULL, &options));
    CHECK_EQ(finish(task), -ETIMEDOUT);
    brood_runtime_destroy(runtime);
}

THREAD_TEST(failure_goes_to_the_handle_or_else_the_log_and_stops_nothing) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_event release = {0};
    brood_task *bystander = submit(runtime, task_wait_event, &release);
    CHECK_EQ(finish(submit(runtime, task_fail, AS_ARG(-EIO))), -EIO);
    CHECK_STR(brood_error_message(-EIO), "failed with -5");
    CHECK_OK(brood_runtime_submit(runtime, task_fail, AS_ARG(-EBADF), NULL));
    while (test_logged("failed with -9") == 0) hog_for(BROOD_US(100));
    brood_event_set(&release);
    CHECK_OK(finish(bystander));
    CHECK_OK(brood_runtime_shutdown(runtime, BROOD_FOREVER));
    CHECK_EQ(test_logged(""), 1);
    brood_runtime_destroy(runtime);
}

THREAD_TEST(plain_thread_cancels_a_task_through_its_handle) {
    brood_runtime *runtime = start_runtime(test_config());
    for (int round = 0; round < TEST_ROUNDS(200); round++) {
        brood_task *task = submit(runtime, task_wait_forever, NULL);
        if (round % 4 == 0) hog_for(BROOD_US(round));
        brood_task_cancel(task);
        CHECK_EQ(finish(task), -ECANCELED);
    }
    brood_runtime_destroy(runtime);
    CHECK_EQ(test_logged(""), 0);
}

THREAD_TEST(handle_outlives_the_runtime) {
    brood_runtime *runtime = start_runtime(test_config());
    brood_task *task = submit(runtime, task_wait_forever, NULL);
    brood_runtime_destroy(runtime);
    CHECK(brood_task_done(task));
    brood_task_cancel(task);
    CHECK_EQ(finish(task), -ECANCELED);
}

static int sleep_then_count(void *counter) {
    brood_group group;
    CHECK_OK(brood_sleep(BROOD_MS(3)));
    brood_group_open(&group, NULL);
    return brood_group_join(&group, brood_spawn(&group, task_count, counter));
}

THREAD_TEST(shutdown_lets_tasks_finish_within_the_grace_and_refuses_new_ones) {
    brood_runtime *runtime = start_runtime(test_config());
    atomic_int ended = 0;
    for (int i = 0; i < 20; i++)
        CHECK_OK(brood_runtime_submit(runtime, sleep_then_count, &ended, NULL));
    CHECK_OK(brood_runtime_shutdown(runtime, BROOD_SEC(1000)));
    CHECK_EQ(ended, 20);
    CHECK_EQ(brood_runtime_submit(runtime, task_count, &ended, NULL), -ESHUTDOWN);
    CHECK_OK(brood_runtime_shutdown(runtime, 0));
    brood_stats stats;
    CHECK_OK(brood_runtime_stats(runtime, BROOD_ALL_WORKERS, &stats));
    CHECK_EQ(stats.tasks_ended, 40);
    brood_runtime_destroy(runtime);
}

static int clean_up_slowly(void *counter) {
    const int result = task_wait_forever(NULL);
    sleep_shielded(BROOD_MS(2));
    task_count(counter);
    return result;
}

struct stopping {
    brood_runtime *runtime;
    atomic_int accepted, ended;
};

static void *shut_down_too(void *arg) {
    struct stopping *stopping = arg;
    brood_runtime_shutdown(stopping->runtime, BROOD_MS(3));
    CHECK_EQ(stopping->ended, stopping->accepted);
    return NULL;
}

THREAD_TEST(shutdown_cancels_after_the_grace_and_every_caller_waits_for_cleanup) {
    struct stopping stopping = {.runtime = start_runtime(test_config()), .accepted = 20};
    for (int i = 0; i < 20; i++)
        CHECK_OK(brood_runtime_submit(stopping.runtime, clean_up_slowly, &stopping.ended, NULL));
    const brood_time start = brood_now();
    const pthread_t thread = test_thread_start(shut_down_too, &stopping);
    CHECK_EQ(brood_runtime_shutdown(stopping.runtime, BROOD_MS(3)), -ETIMEDOUT);
    CHECK_GE(brood_now(), start + BROOD_MS(3));
    CHECK_EQ(stopping.ended, 20);
    test_thread_join(thread);
    brood_runtime_destroy(stopping.runtime);
}

static void *submit_until_refused(void *arg) {
    struct stopping *stopping = arg;
    int result = 0;
    for (int i = 0; i < 2000 && result == 0; i++) {
        result = brood_runtime_submit(stopping->runtime, task_count, &stopping->ended, NULL);
        if (result == 0) stopping->accepted++;
    }
    CHECK(result == 0 || result == -ESHUTDOWN);
    return NULL;
}

THREAD_TEST(submit_that_races_a_shutdown_is_refused_or_runs) {
    for (int round = 0; round < 15; round++) {
        struct stopping stopping = {.runtime = start_runtime(test_config())};
        pthread_t threads[3];
        for (int i = 0; i < 3; i++) threads[i] = test_thread_start(submit_until_refused, &stopping);
        hog_until(&stopping.accepted, round * 10);
        brood_runtime_shutdown(stopping.runtime, round % 2 ? 0 : BROOD_FOREVER);
        const int ended = stopping.ended;
        for (int i = 0; i < 3; i++) test_thread_join(threads[i]);
        CHECK_EQ(ended, stopping.accepted);
        brood_runtime_destroy(stopping.runtime);
    }
}

THREAD_TEST(work_handed_in_as_a_worker_starts_or_falls_asleep_is_never_missed) {
    for (int round = 0; round < 5; round++) {
        brood_runtime *runtime = start_runtime(test_config());
        atomic_int ran = 0;
        for (int submitted = 1; submitted <= TEST_ROUNDS(200); submitted++) {
            CHECK_OK(brood_runtime_submit(runtime, task_count, &ran, NULL));
            hog_until(&ran, submitted);
            const brood_time until = brood_after(submitted * 700 + round * 130);
            while (brood_now() < until) {
            }
        }
        brood_runtime_destroy(runtime);
    }
}

static int hog_until_a_hundred(void *counter) {
    task_count(counter);
    hog_until(counter, 100);
    return 0;
}

THREAD_TEST(submitted_tasks_get_past_a_hogged_worker, .min_workers = 2) {
    brood_runtime *runtime = start_runtime(test_config());
    for (unsigned hogged = 0; hogged < 2; hogged++) {
        atomic_int ran = 0;
        brood_task *hog = NULL;
        const brood_spawn_options options = {.worker = BROOD_ON_WORKER(hogged), .handle = &hog};
        REQUIRE_OK(brood_runtime_submit(runtime, hog_until_a_hundred, &ran, &options));
        hog_until(&ran, 1);
        for (int i = 1; i < 100; i++) CHECK_OK(finish(submit(runtime, task_count, &ran)));
        CHECK_OK(finish(hog));
    }
    brood_runtime_destroy(runtime);
}

struct link {
    brood_queue *requests, *replies;
    brood_mutex mutex;
    int served; // guarded by `mutex`
};

static int serve_squares(void *arg) {
    struct link *link = arg;
    int result;
    for (int item; (result = brood_queue_get(link->requests, &item)) == 0;) {
        REQUIRE_OK(brood_mutex_lock(&link->mutex));
        link->served++;
        CHECK_OK(brood_queue_put(link->replies, &(int){item * item}));
        brood_mutex_unlock(&link->mutex);
    }
    return result;
}

// Two more runtimes serve the caller, which may be a task of a third.
static void use_two_runtimes(void) {
    struct link link = {.requests = int_queue(1), .replies = int_queue(1)};
    brood_runtime *runtimes[2];
    brood_task *servers[2];
    for (int i = 0; i < 2; i++) {
        runtimes[i] = start_runtime(test_config());
        servers[i] = submit(runtimes[i], serve_squares, &link);
        CHECK_EQ(finish(submit(runtimes[i], expect_runtime, runtimes[i])), 11);
    }
    for (int item = 0, reply; item < 200; item++) {
        if (item == 100) brood_runtime_destroy(runtimes[0]); // the other is not disturbed
        CHECK_OK(brood_queue_put(link.requests, &item));
        CHECK_OK(brood_queue_get(link.replies, &reply));
        CHECK_EQ(reply, item * item);
    }
    brood_queue_close(link.requests);
    CHECK_EQ(finish(servers[0]), -ECANCELED);
    CHECK_EQ(finish(servers[1]), -EPIPE);
    CHECK_EQ(link.served, 200);
    brood_runtime_destroy(runtimes[1]);
    brood_queue_destroy(link.requests);
    brood_queue_destroy(link.replies);
}

THREAD_TEST(plain_thread_shares_queues_with_several_runtimes) {
    use_two_runtimes();
}

TASK_TEST(task_creates_uses_and_destroys_other_runtimes) {
    use_two_runtimes();
}

static int submit_to_own_runtime(void *counter) {
    CHECK_OK(finish(submit(brood_runtime_current(), task_count, counter)));
    return 0;
}

THREAD_TEST(task_may_submit_to_its_own_runtime) {
    atomic_int ran = 0;
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(finish(submit(runtime, submit_to_own_runtime, &ran)));
    brood_runtime_destroy(runtime);
    CHECK_OK(brood_run(test_config(), submit_to_own_runtime, &ran));
    CHECK_EQ(ran, 2);
}

struct doorbell {
    brood_event event;
    brood_token *token;
};

static void *ring(void *arg) {
    struct doorbell *bell = arg;
    if (bell->token)
        brood_token_cancel(bell->token);
    else
        brood_event_set(&bell->event);
    return NULL;
}

struct visit {
    struct doorbell bell;
    pthread_t visitor;
};

static int wait_for_visitor(void *arg) {
    struct visit *visit = arg;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    if (visit->bell.token) brood_scope_attach(&scope, visit->bell.token);
    visit->visitor = test_thread_start(ring, &visit->bell);
    return brood_scope_exit(&scope, brood_event_wait(&visit->bell.event));
}

PLAIN_TEST(runtime_may_end_while_the_thread_that_woke_it_is_still_in_its_call, .workers = 1) {
    for (int round = 0; round < TEST_ROUNDS(200); round++) {
        struct visit visit = {0};
        if (round % 2) REQUIRE_OK(brood_token_create(&visit.bell.token));
        CHECK_EQ(brood_run(test_config(), wait_for_visitor, &visit), round % 2 ? -ECANCELED : 0);
        test_thread_join(visit.visitor);
        brood_token_release(visit.bell.token);
    }
}

static int shut_own_runtime_down(void *unused) {
    (void)unused;
    return brood_runtime_shutdown(brood_runtime_current(), 0);
}

PLAIN_TEST(task_that_shuts_its_own_runtime_down_stops_the_process, .aborts_with = "culprit") {
    brood_runtime *runtime = start_runtime(test_config());
    CHECK_OK(brood_runtime_submit(runtime, shut_own_runtime_down, NULL,
                                  &(brood_spawn_options){.name = "culprit"}));
    brood_runtime_destroy(runtime);
}

// Workers: parking and waking, going to sleep, finding work, starting and stopping. A wake-up that
// is lost shows as a deadlock.
#include "core/runtime.h"
#include "steps.h"

static const brood_config two_workers = {.workers = 2, .stack_size = 64 << 10};

struct rally {
    brood_semaphore ping, pong;
};

static int return_ball(void *arg) {
    struct rally *const rally = arg;
    brood_semaphore_release(&rally->pong);
    return brood_semaphore_acquire(&rally->ping);
}

// Sleeps, so that the other worker gets as far as going to sleep too.
static int return_ball_late(void *rally) {
    EXPECT(brood_sleep(BROOD_US(200)) == 0);
    return return_ball(rally);
}

static void play_rally(brood_fn partner) {
    struct rally rally = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_on(1, &group, partner, &rally);
    EXPECT(brood_semaphore_acquire(&rally.pong) == 0);
    brood_semaphore_release(&rally.ping);
    EXPECT(brood_group_join(&group, 0) == 0);
}

TASK_SCENARIO(wake_reaches_a_task_that_is_parking, 2, 2) {
    play_rally(return_ball);
}

TASK_SCENARIO(wake_reaches_a_worker_that_is_going_to_sleep, 2, 2) {
    play_rally(return_ball_late);
}

static int raise_flag(void *flag) {
    explorer_raise(flag);
    return 0;
}

static void spawn_and_hog(brood_group *group, bool *ran) {
    EXPECT(brood_spawn(group, raise_flag, ran) == 0);
    explorer_await(ran);
}

TASK_SCENARIO(sleeper_is_summoned_to_a_job_whose_worker_is_held, 2, 2) {
    bool ran = false;
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_and_hog(&group, &ran);
    EXPECT(brood_group_join(&group, 0) == 0);
}

// The sleep ends as the searcher, having seen no job for long, retracts the advertisement.
TASK_SCENARIO(job_is_found_although_its_advertisement_is_being_retracted, 2, 2) {
    bool ran[2] = {false, false};
    brood_group group;
    brood_group_open(&group, NULL);
    explorer_focus(false);
    spawn_and_hog(&group, &ran[0]);
    EXPECT(brood_sleep(BROOD_US(600)) == 0);
    explorer_focus(true);
    spawn_and_hog(&group, &ran[1]);
    EXPECT(brood_group_join(&group, 0) == 0);
}

struct offer {
    brood_runtime *runtime;
    bool ran;
};

static void *make_offer(void *arg) {
    struct offer *const offer = arg;
    EXPECT(brood_runtime_submit(offer->runtime, raise_flag, &offer->ran, NULL) == 0);
    return NULL;
}

TASK_SCENARIO(offer_is_found_although_its_advertisement_is_being_retracted, 2, 2) {
    bool ran = false;
    brood_group group;
    brood_group_open(&group, NULL);
    explorer_focus(false);
    spawn_and_hog(&group, &ran);
    EXPECT(brood_sleep(BROOD_US(600)) == 0);
    explorer_focus(true);
    struct offer offer = {.runtime = brood_runtime_current()};
    const unsigned thread = explorer_start(make_offer, &offer);
    explorer_await(&offer.ran);
    explorer_focus(false);
    explorer_join(thread);
    EXPECT(brood_group_join(&group, 0) == 0);
}

static int hog_until_raised(void *flag) {
    explorer_await(flag);
    return 0;
}

TASK_SCENARIO(thief_hands_the_search_on, 1, 3) {
    bool ran = false;
    brood_group group;
    brood_group_open(&group, NULL);
    EXPECT(brood_spawn(&group, hog_until_raised, &ran) == 0);
    spawn_and_hog(&group, &ran);
    EXPECT(brood_group_join(&group, 0) == 0);
}

// The work comes before the search begins, or just after the steal.
TASK_SCENARIO(summoned_worker_that_gets_work_of_its_own_leaves_the_job_to_another, 1, 3) {
    bool ran = false;
    brood_group group;
    brood_group_open(&group, NULL);
    EXPECT(brood_spawn(&group, raise_flag, &ran) == 0);
    spawn_on(1, &group, hog_until_raised, &ran);
    explorer_await(&ran);
    EXPECT(brood_group_join(&group, 0) == 0);
}

SCENARIO(submitted_task_runs_although_the_workers_are_just_starting, 1) {
    brood_runtime *runtime = NULL;
    bool ran = false;
    EXPECT(brood_runtime_create(&runtime, &two_workers) == 0);
    EXPECT(brood_runtime_submit(runtime, raise_flag, &ran, NULL) == 0);
    explorer_await(&ran);
    brood_runtime_destroy(runtime);
}

TASK_SCENARIO(offer_to_a_held_worker_is_taken_over, 1, 3) {
    bool ran = false;
    brood_group group;
    brood_group_open(&group, NULL);
    EXPECT(brood_sleep(BROOD_US(1)) == 0); // now a resident, so that another worker is lighter
    spawn_on(1, &group, hog_until_raised, &ran);
    const brood_spawn_options options = {.worker = BROOD_LEAST_LOADED};
    EXPECT(brood_spawn_with(&group, raise_flag, &ran, &options) == 0);
    explorer_await(&ran);
    EXPECT(brood_group_join(&group, 0) == 0);
}

struct submission {
    brood_runtime *runtime;
    brood_spawn_options options;
    int result, runs;
};

static void *submit(void *arg) {
    struct submission *const submission = arg;
    submission->result = brood_runtime_submit(submission->runtime, count_run, &submission->runs,
                                              &submission->options);
    brood_errors_clear();
    return NULL;
}

static brood_runtime *start_one_worker(void) {
    brood_runtime *runtime = NULL;
    explorer_focus(false);
    EXPECT(brood_runtime_create(&runtime, &(brood_config){.workers = 1}) == 0);
    explorer_focus(true);
    return runtime;
}

SCENARIO(task_submitted_during_a_shutdown_runs_or_is_refused, 2) {
    struct submission submission = {.runtime = start_one_worker()};
    const unsigned thread = explorer_start(submit, &submission);
    EXPECT(brood_runtime_shutdown(submission.runtime, BROOD_FOREVER) == 0);
    const int runs = submission.runs;
    explorer_join(thread);
    EXPECT(submission.result == (runs == 1 ? 0 : -ESHUTDOWN));
    brood_runtime_destroy(submission.runtime);
}

SCENARIO(stop_reaches_a_worker_that_is_going_to_sleep, 2) {
    brood_runtime *runtime = NULL;
    explorer_focus(false);
    EXPECT(brood_runtime_create(&runtime, &two_workers) == 0);
    explorer_focus(true);
    brood_runtime_destroy(runtime);
}

// The host goes by the descriptor alone, for which a wait in the driver stands.
static void submit_to_a_host(unsigned worker) {
    struct submission submission = {.options.worker = worker};
    explorer_focus(false);
    EXPECT(brood_runtime_create(&submission.runtime, &(brood_config){.hosted = true}) == 0);
    explorer_focus(true);
    struct driver *const driver = submission.runtime->workers[0].driver;
    const unsigned thread = explorer_start(submit, &submission);
    brood_runtime_step(submission.runtime);
    while (submission.runs == 0) {
        driver->methods->wait(driver, BROOD_FOREVER);
        brood_runtime_step(submission.runtime);
    }
    explorer_focus(false);
    explorer_join(thread);
    brood_runtime_destroy(submission.runtime);
}

SCENARIO(offer_wakes_a_host_whenever_it_comes, 3) {
    submit_to_a_host(0);
}

SCENARIO(message_wakes_a_host_whenever_it_comes, 3) {
    submit_to_a_host(BROOD_ON_WORKER(0));
}

SCENARIO(task_that_is_seen_to_be_done_has_had_its_effect, 2) {
    brood_runtime *const runtime = start_one_worker();
    brood_task *handle = NULL;
    int runs = 0;
    EXPECT(brood_runtime_submit(runtime, count_run, &runs,
                                &(brood_spawn_options){.handle = &handle}) == 0);
    for (unsigned spins = 0; !brood_task_done(handle);) await_other_thread(&spins);
    EXPECT(runs == 1);
    brood_task_release(handle);
    explorer_focus(false);
    brood_runtime_destroy(runtime);
}

static int await_event(void *event) {
    return brood_event_wait(event);
}

static void *set_event(void *event) {
    brood_event_set(event);
    return NULL;
}

SCENARIO(runtime_outlasts_the_thread_that_wakes_its_last_task, 2) {
    brood_runtime *const runtime = start_one_worker();
    brood_event event = {0};
    EXPECT(brood_runtime_submit(runtime, await_event, &event, NULL) == 0);
    const unsigned thread = explorer_start(set_event, &event);
    EXPECT(brood_runtime_shutdown(runtime, BROOD_FOREVER) == 0);
    brood_runtime_destroy(runtime);
    explorer_join(thread);
}

static void *cancel_task(void *handle) {
    brood_task_cancel(handle);
    return NULL;
}

SCENARIO(waiter_may_release_a_handle_under_its_canceller, 2) {
    brood_runtime *const runtime = start_one_worker();
    brood_task *handle = NULL;
    int result = 0;
    EXPECT(brood_runtime_submit(runtime, wait_for_cancel, NULL,
                                &(brood_spawn_options){.handle = &handle}) == 0);
    const unsigned thread = explorer_start(cancel_task, handle);
    EXPECT(brood_task_wait(handle, &result) == 0 && result == -ECANCELED);
    brood_task_release(handle);
    explorer_focus(false);
    brood_runtime_destroy(runtime);
    explorer_join(thread);
}

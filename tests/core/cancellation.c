// Rules 5 and 6, held against every blocking call of the core.
#include "tasks.h"

// What the calls work on. `open_up` makes every one of them able to succeed.
struct objects {
    brood_queue *to_get, *to_put, *to_join;
    brood_mutex mutex;
    brood_event event;
    brood_semaphore semaphore;
    brood_task *task;
    brood_group group;
};

typedef int (*blocking_call)(struct objects *objects);

static int call_get(struct objects *objects) {
    int item;
    return brood_queue_get(objects->to_get, &item);
}

static int call_put(struct objects *objects) {
    return brood_queue_put(objects->to_put, &(int){1});
}

static int call_queue_join(struct objects *objects) {
    return brood_queue_join(objects->to_join);
}

static int call_select(struct objects *objects) {
    int item = 1;
    brood_select_case cases[] = {{.queue = objects->to_get, .get = &item},
                                 {.queue = objects->to_put, .put = &item}};
    return brood_select(cases, TEST_LENGTH(cases));
}

static int call_lock(struct objects *objects) {
    return brood_mutex_lock(&objects->mutex);
}

static int call_event_wait(struct objects *objects) {
    return brood_event_wait(&objects->event);
}

static int call_acquire(struct objects *objects) {
    return brood_semaphore_acquire(&objects->semaphore);
}

static int call_task_wait(struct objects *objects) {
    return brood_task_wait(objects->task, NULL);
}

static int call_condition_wait(struct objects *objects) {
    (void)objects;
    brood_mutex mutex = {0};
    brood_condition condition = {0};
    CHECK_OK(brood_mutex_try_lock(&mutex));
    const int result = brood_condition_wait(&condition, &mutex);
    brood_mutex_unlock(&mutex);
    return result;
}

static int call_sleep(struct objects *objects) {
    return task_wait_forever(objects);
}

static const blocking_call calls[] = {
    call_get,        call_put,     call_queue_join, call_select,         call_lock,
    call_event_wait, call_acquire, call_task_wait,  call_condition_wait, call_sleep,
};

static void set_up(struct objects *objects) {
    *objects =
        (struct objects){.to_get = int_queue(1), .to_put = int_queue(1), .to_join = int_queue(1)};
    CHECK_OK(brood_queue_try_put(objects->to_put, &(int){1}));
    CHECK_OK(brood_queue_try_put(objects->to_join, &(int){1}));
    CHECK_OK(brood_mutex_try_lock(&objects->mutex));
    brood_group_open(&objects->group, NULL);
    SPAWN_WITH(&objects->group, task_wait_event, &objects->event, .handle = &objects->task);
}

static void open_up(struct objects *objects) {
    int item = 1;
    CHECK_OK(brood_queue_try_put(objects->to_get, &item));
    CHECK_OK(brood_queue_try_get(objects->to_put, &item));
    CHECK_OK(brood_queue_task_done(objects->to_join));
    brood_mutex_unlock(&objects->mutex);
    brood_event_set(&objects->event);
    brood_semaphore_release(&objects->semaphore);
    CHECK_OK(brood_group_join(&objects->group, 0));
}

static void check_untouched_and_free(struct objects *objects) {
    CHECK_EQ(brood_queue_length(objects->to_get), 1);
    CHECK_EQ(brood_queue_length(objects->to_put), 0);
    CHECK_OK(brood_semaphore_try_acquire(&objects->semaphore));
    REQUIRE_OK(brood_mutex_try_lock(&objects->mutex));
    brood_mutex_unlock(&objects->mutex);
    brood_task_release(objects->task);
    brood_queue_destroy(objects->to_get);
    brood_queue_destroy(objects->to_put);
    brood_queue_destroy(objects->to_join);
}

static int expect_every_call_cancelled(void *objects) {
    for (size_t i = 0; i < TEST_LENGTH(calls); i++) CHECK_EQ(calls[i](objects), -ECANCELED);
    CHECK_EQ(brood_yield(), -ECANCELED);
    CHECK_EQ(brood_sleep(0), -ECANCELED);
    CHECK_EQ(brood_sleep_until(0), -ECANCELED);
    CHECK_EQ(brood_check(), -ECANCELED);
    return -ECANCELED;
}

TASK_TEST(cancelled_call_has_no_effect_even_if_it_could_succeed) {
    struct objects objects;
    set_up(&objects);
    open_up(&objects);
    const brood_time timeouts[] = {BROOD_FOREVER, 0, -1, INT64_MIN};
    for (size_t i = 0; i < TEST_LENGTH(timeouts); i++) {
        brood_scope scope;
        brood_group group;
        brood_scope_enter(&scope, timeouts[i]);
        if (timeouts[i] > 0) brood_scope_cancel(&scope);
        expect_every_call_cancelled(&objects);
        brood_group_open(&group, NULL);
        SPAWN_ON(1, &group, expect_every_call_cancelled, &objects);
        CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)),
                 timeouts[i] > 0 ? -ECANCELED : -ETIMEDOUT);
    }
    check_untouched_and_free(&objects);
}

struct attempt {
    struct objects *objects;
    blocking_call call;
    atomic_int *started;
};

static int expect_call_cancelled(void *arg) {
    const struct attempt *attempt = arg;
    task_count(attempt->started);
    CHECK_EQ(attempt->call(attempt->objects), -ECANCELED);
    return -ECANCELED;
}

static void interrupt_every_call(bool by_deadline) {
    struct objects objects;
    struct attempt attempts[TEST_LENGTH(calls)];
    atomic_int started = 0;
    brood_scope scope;
    brood_group group;
    set_up(&objects);
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < TEST_LENGTH(calls); i++) {
        attempts[i] = (struct attempt){&objects, calls[i], &started};
        SPAWN_ON(i, &group, expect_call_cancelled, &attempts[i]);
    }
    yield_until(&started, TEST_LENGTH(calls));
    if (by_deadline)
        brood_scope_set_deadline(&scope, brood_after(BROOD_MS(1)));
    else
        brood_scope_cancel(&scope);
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)),
             by_deadline ? -ETIMEDOUT : -ECANCELED);
    open_up(&objects);
    check_untouched_and_free(&objects);
}

TASK_TEST(cancel_ends_every_kind_of_wait_without_effect) {
    interrupt_every_call(false);
}

TASK_TEST(deadline_ends_every_kind_of_wait_without_effect) {
    interrupt_every_call(true);
}

TASK_TEST(try_calls_ignore_cancellation) {
    struct objects objects;
    brood_scope scope;
    set_up(&objects);
    open_up(&objects);
    brood_scope_enter(&scope, 0);
    int item = 0;
    CHECK_OK(brood_queue_try_get(objects.to_get, &item));
    CHECK_OK(brood_try_select(&(brood_select_case){.queue = objects.to_get, .put = &item}, 1));
    check_untouched_and_free(&objects);
    CHECK_OK(brood_scope_exit(&scope, 0));
    CHECK(!brood_scope_expired(&scope));
}

static int check_after_deadline(void *unused) {
    (void)unused;
    hog_for(brood_deadline() - brood_now());
    CHECK_EQ(brood_check(), -ECANCELED);
    return 0;
}

static int pass_event_after_deadline(void *unused) {
    (void)unused;
    brood_event event = {0};
    brood_event_set(&event);
    hog_for(brood_deadline() - brood_now());
    int passes = 0;
    while (passes < 1000 && brood_event_wait(&event) == 0) passes++;
    CHECK_LE(passes, 64);
    return 0;
}

TASK_TEST(deadline_is_noticed_by_check_at_once_and_by_other_calls_within_64) {
    const brood_fn bodies[] = {check_after_deadline, pass_event_after_deadline};
    for (size_t i = 0; i < TEST_LENGTH(bodies); i++) {
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_MS(2));
        bodies[i](NULL);
        CHECK_EQ(brood_scope_exit(&scope, -ECANCELED), -ETIMEDOUT);
    }
}

struct remote {
    brood_fn body;
    atomic_int started, go, ended;
};

static int run_remote(void *arg) {
    struct remote *remote = arg;
    task_count(&remote->started);
    const int result = remote->body(remote);
    task_count(&remote->ended);
    return result;
}

TASK_TEST(child_notices_a_deadline_while_the_openers_worker_is_hogged, .min_workers = 2) {
    const brood_fn bodies[] = {check_after_deadline, pass_event_after_deadline, task_wait_forever};
    for (size_t i = 0; i < TEST_LENGTH(bodies); i++) {
        struct remote remote = {.body = bodies[i]};
        brood_scope scope;
        brood_group group;
        brood_scope_enter(&scope, BROOD_MS(3));
        brood_group_open(&group, NULL);
        SPAWN_ON(1, &group, run_remote, &remote);
        hog_until(&remote.ended, 1);
        CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -ETIMEDOUT);
    }
}

static int arrive_then_expect_cancel(void *arg) {
    struct remote *remote = arg;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_FOREVER);
    CHECK_OK(brood_check());
    task_count(&remote->started);
    hog_until(&remote->go, 1);
    CHECK_EQ(brood_mutex_lock(&(brood_mutex){0}), -ECANCELED);
    return brood_scope_exit(&scope, 0);
}

TASK_TEST(cancel_is_seen_by_the_next_call_of_a_computing_child, .min_workers = 2) {
    struct remote remote = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, arrive_then_expect_cancel, &remote);
    hog_until(&remote.started, 1);
    brood_group_cancel(&group);
    remote.go = 1;
    CHECK_OK(brood_group_join(&group, 0));
}

static int fail_once_started(void *arg) {
    const struct remote *remote = arg;
    yield_until(&remote->started, 1);
    return -EIO;
}

TASK_TEST(failure_cancels_siblings_while_the_openers_worker_is_hogged, .min_workers = 2) {
    struct remote remote = {.body = task_wait_forever};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, run_remote, &remote);
    SPAWN_ON(7, &group, fail_once_started, &remote);
    hog_until(&remote.ended, 1);
    CHECK_EQ(brood_check(), -ECANCELED);
    CHECK_EQ(brood_group_join(&group, 0), -EIO);
}

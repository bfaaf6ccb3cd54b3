// Mutexes, semaphores, events and conditions: the gate with a count.
#include "steps.h"

static void *allocate_zeroed(size_t size) {
    char *const block = brood_allocate(size);
    for (size_t i = 0; i < size; i++) block[i] = 0;
    return block;
}

struct guarded {
    brood_semaphore semaphore;
    brood_mutex mutex;
    brood_condition condition;
    int count;
};

static void *count_under_semaphore(void *arg) {
    struct guarded *const guarded = arg;
    EXPECT(brood_semaphore_acquire(&guarded->semaphore) == 0);
    guarded->count++;
    brood_semaphore_release(&guarded->semaphore);
    return NULL;
}

SCENARIO(one_permit_has_one_holder, 3) {
    struct guarded guarded = {0};
    brood_semaphore_init(&guarded.semaphore, 1);
    const unsigned threads[] = {explorer_start(count_under_semaphore, &guarded),
                                explorer_start(count_under_semaphore, &guarded)};
    count_under_semaphore(&guarded);
    for (size_t i = 0; i < TEST_LENGTH(threads); i++) explorer_join(threads[i]);
    EXPECT(guarded.count == 3);
    EXPECT(brood_semaphore_try_acquire(&guarded.semaphore) == 0);
    EXPECT(brood_semaphore_try_acquire(&guarded.semaphore) == -EAGAIN);
}

static void *release_permit(void *semaphore) {
    brood_semaphore_release(semaphore);
    return NULL;
}

static void *cancel_token(void *token) {
    brood_token_cancel(token);
    return NULL;
}

TASK_SCENARIO(cancelled_waiter_takes_no_permit_with_it, 2, 1) {
    brood_semaphore semaphore = {0};
    brood_token *token = NULL;
    brood_scope scope;
    EXPECT(brood_token_create(&token) == 0);
    brood_scope_enter(&scope, BROOD_FOREVER);
    brood_scope_attach(&scope, token);
    const unsigned threads[] = {explorer_start(release_permit, &semaphore),
                                explorer_start(cancel_token, token)};
    const int result = brood_scope_exit(&scope, brood_semaphore_acquire(&semaphore));
    for (size_t i = 0; i < TEST_LENGTH(threads); i++) explorer_join(threads[i]);
    EXPECT(brood_semaphore_try_acquire(&semaphore) == (result == 0 ? -EAGAIN : 0));
    brood_token_release(token);
}

struct farewell {
    brood_token *token;
    int reason;
};

static void *explain_and_cancel(void *arg) {
    struct farewell *const farewell = arg;
    farewell->reason = 1;
    return cancel_token(farewell->token);
}

SCENARIO(cancelled_token_shows_what_its_canceller_wrote, 2) {
    struct farewell farewell = {0};
    EXPECT(brood_token_create(&farewell.token) == 0);
    const unsigned thread = explorer_start(explain_and_cancel, &farewell);
    EXPECT(!brood_token_cancelled(farewell.token) || farewell.reason == 1);
    explorer_join(thread);
    brood_token_release(farewell.token);
}

static void *set_event(void *event) {
    brood_event_set(event);
    return NULL;
}

static void *await_event(void *event) {
    EXPECT(brood_event_wait(event) == 0);
    EXPECT(brood_event_is_set(event));
    return NULL;
}

SCENARIO(waiter_may_free_an_event_under_its_setter, 5) {
    brood_event *const event = allocate_zeroed(sizeof *event);
    const unsigned thread = explorer_start(set_event, event);
    await_event(event);
    brood_release(event, sizeof *event);
    explorer_join(thread);
}

SCENARIO(event_wakes_every_waiter_after_a_clear, 3) {
    brood_event event = {0};
    const unsigned threads[] = {explorer_start(await_event, &event),
                                explorer_start(await_event, &event)};
    brood_event_clear(&event);
    brood_event_set(&event);
    for (size_t i = 0; i < TEST_LENGTH(threads); i++) explorer_join(threads[i]);
}

// The second to get the mutex frees it.
static int count_and_free(void *arg) {
    struct guarded *const guarded = arg;
    EXPECT(brood_mutex_lock(&guarded->mutex) == 0);
    const int count = ++guarded->count;
    brood_mutex_unlock(&guarded->mutex);
    if (count == 2) brood_release(guarded, sizeof *guarded);
    return 0;
}

TASK_SCENARIO(last_holder_may_free_a_mutex, 2, 2) {
    struct guarded *const guarded = allocate_zeroed(sizeof *guarded);
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_on(1, &group, count_and_free, guarded);
    EXPECT(brood_group_join(&group, count_and_free(guarded)) == 0);
}

static int count_and_signal(void *arg) {
    struct guarded *const guarded = arg;
    EXPECT(brood_mutex_lock(&guarded->mutex) == 0);
    guarded->count++;
    brood_mutex_unlock(&guarded->mutex);
    brood_condition_signal(&guarded->condition);
    return 0;
}

TASK_SCENARIO(condition_loses_no_signal, 2, 2) {
    struct guarded guarded = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_on(1, &group, count_and_signal, &guarded);
    EXPECT(brood_mutex_lock(&guarded.mutex) == 0);
    while (guarded.count == 0)
        EXPECT(brood_condition_wait(&guarded.condition, &guarded.mutex) == 0);
    brood_mutex_unlock(&guarded.mutex);
    EXPECT(brood_group_join(&group, 0) == 0);
}

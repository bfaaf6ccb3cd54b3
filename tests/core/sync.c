// Mutexes, events, semaphores and conditions.
#include "tasks.h"

enum { CONTENDERS = 8, TURNS = TEST_ROUNDS(500) };

struct guarded {
    brood_mutex mutex;
    brood_semaphore semaphore;
    brood_condition condition;
    brood_event event;
    int value; // guarded by `mutex`
    atomic_int arrived, inside;
};

static void run_contenders(brood_fn fn, struct guarded *guarded) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < CONTENDERS; i++) SPAWN_ON(i, &group, fn, guarded);
    CHECK_OK(brood_group_join(&group, 0));
}

// Queues tasks up one by one on this worker; each learns its place from `arrived`.
static void line_up(brood_group *group, brood_fn fn, struct guarded *guarded) {
    OPEN(group, .same_worker = true);
    for (int i = 0; i < CONTENDERS; i++) {
        SPAWN(group, fn, guarded);
        yield_until(&guarded->arrived, i + 1);
    }
}

static int add_under_lock_with_timeouts(void *arg) {
    struct guarded *guarded = arg;
    for (int turn = 0, tries = 0; turn < TURNS; tries++) {
        brood_scope scope;
        brood_scope_enter(&scope, tries % 2 ? BROOD_US(tries % 16) : BROOD_FOREVER);
        if (brood_scope_exit(&scope, brood_mutex_lock(&guarded->mutex)) < 0) continue;
        const int before = guarded->value;
        if (turn++ % 4 == 0) CHECK_OK(brood_yield());
        guarded->value = before + 1;
        brood_mutex_unlock(&guarded->mutex);
    }
    return 0;
}

TASK_TEST(mutex_excludes_across_waits_workers_and_timeouts) {
    struct guarded guarded = {0};
    run_contenders(add_under_lock_with_timeouts, &guarded);
    CHECK_EQ(guarded.value, CONTENDERS * TURNS);
}

static int lock_in_turn(void *arg) {
    struct guarded *guarded = arg;
    CHECK_EQ(brood_mutex_try_lock(&guarded->mutex), -EAGAIN);
    const int place = guarded->arrived++;
    REQUIRE_OK(brood_mutex_lock(&guarded->mutex));
    CHECK_EQ(guarded->value++, place);
    brood_mutex_unlock(&guarded->mutex);
    return 0;
}

TASK_TEST(mutex_goes_to_waiters_in_order_and_unlock_never_switches) {
    struct guarded guarded = {0};
    brood_group group;
    REQUIRE_OK(brood_mutex_try_lock(&guarded.mutex));
    line_up(&group, lock_in_turn, &guarded);
    brood_mutex_unlock(&guarded.mutex);
    CHECK_EQ(guarded.value, 0);
    CHECK_OK(brood_group_join(&group, lock_in_turn(&guarded)));
}

static int lock_move_and_unlock(void *arg) {
    struct guarded *guarded = arg;
    REQUIRE_OK(brood_mutex_lock(&guarded->mutex));
    CHECK_OK(brood_move((brood_worker_index() + 1) % brood_worker_count()));
    guarded->value++;
    brood_mutex_unlock(&guarded->mutex);
    return 0;
}

TASK_TEST(mutex_may_be_held_across_a_move) {
    struct guarded guarded = {0};
    run_contenders(lock_move_and_unlock, &guarded);
    CHECK_EQ(guarded.value, CONTENDERS);
}

TASK_TEST(event_stays_set_until_it_is_cleared) {
    brood_event event = {0};
    CHECK(!brood_event_is_set(&event));
    brood_event_set(&event);
    brood_event_set(&event);
    CHECK_OK(brood_event_wait(&event));
    CHECK(brood_event_is_set(&event));
    brood_event_clear(&event);
    CHECK(!brood_event_is_set(&event));
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(1));
    CHECK_EQ(brood_scope_exit(&scope, brood_event_wait(&event)), -ETIMEDOUT);
}

static int wait_and_read(void *arg) {
    struct guarded *guarded = arg;
    guarded->arrived++;
    CHECK_OK(brood_event_wait(&guarded->event));
    CHECK_EQ(guarded->value, 42);
    return 0;
}

static void *write_and_set(void *arg) {
    struct guarded *guarded = arg;
    hog_until(&guarded->arrived, CONTENDERS);
    guarded->value = 42;
    brood_event_set(&guarded->event);
    return NULL;
}

static void *wait_and_read_in_thread(void *guarded) {
    wait_and_read(guarded);
    return NULL;
}

TASK_TEST(event_set_by_a_thread_wakes_every_task_and_thread) {
    for (int round = 0; round < 10; round++) {
        struct guarded guarded = {0};
        const pthread_t reader = test_thread_start(wait_and_read_in_thread, &guarded);
        const pthread_t writer = test_thread_start(write_and_set, &guarded);
        run_contenders(wait_and_read, &guarded);
        test_thread_join(reader);
        test_thread_join(writer);
    }
}

TASK_TEST(event_cleared_at_once_still_wakes_those_who_waited) {
    struct guarded guarded = {.value = 42};
    brood_group group;
    line_up(&group, wait_and_read, &guarded);
    brood_event_set(&guarded.event);
    brood_event_clear(&guarded.event);
    CHECK_OK(brood_group_join(&group, 0));
}

PLAIN_TEST(semaphore_counts_permits) {
    brood_semaphore semaphore = {0};
    CHECK_EQ(brood_semaphore_try_acquire(&semaphore), -EAGAIN);
    brood_semaphore_init(&semaphore, 2);
    brood_semaphore_release(&semaphore);
    CHECK_OK(brood_semaphore_acquire(&semaphore));
    CHECK_OK(brood_semaphore_try_acquire(&semaphore));
    CHECK_OK(brood_semaphore_try_acquire(&semaphore));
    CHECK_EQ(brood_semaphore_try_acquire(&semaphore), -EAGAIN);
    brood_semaphore_init(&semaphore, ~0U);
    brood_semaphore_release(&semaphore);
    CHECK_OK(brood_semaphore_try_acquire(&semaphore));
}

static int use_one_of_three_permits(void *arg) {
    struct guarded *guarded = arg;
    for (int turn = 0; turn < TURNS; turn++) {
        CHECK_OK(brood_semaphore_acquire(&guarded->semaphore));
        CHECK_LE(++guarded->inside, 3);
        if (brood_in_task()) CHECK_OK(brood_yield());
        guarded->inside--;
        brood_semaphore_release(&guarded->semaphore);
    }
    return 0;
}

static void *use_permits_in_thread(void *guarded) {
    use_one_of_three_permits(guarded);
    return NULL;
}

TASK_TEST(semaphore_bounds_tasks_and_threads_and_keeps_its_permits) {
    struct guarded guarded = {0};
    brood_semaphore_init(&guarded.semaphore, 3);
    const pthread_t thread = test_thread_start(use_permits_in_thread, &guarded);
    run_contenders(use_one_of_three_permits, &guarded);
    test_thread_join(thread);
    for (int i = 0; i < 4; i++)
        CHECK_EQ(brood_semaphore_try_acquire(&guarded.semaphore), i < 3 ? 0 : -EAGAIN);
}

static int acquire_in_turn(void *arg) {
    struct guarded *guarded = arg;
    const int place = guarded->arrived++;
    CHECK_OK(brood_semaphore_acquire(&guarded->semaphore));
    CHECK_EQ(guarded->value++, place);
    brood_semaphore_release(&guarded->semaphore);
    return 0;
}

TASK_TEST(permits_go_to_waiters_in_order) {
    struct guarded guarded = {0};
    brood_group group;
    line_up(&group, acquire_in_turn, &guarded);
    brood_semaphore_release(&guarded.semaphore);
    CHECK_OK(brood_group_join(&group, acquire_in_turn(&guarded)));
}

static int wait_for_one_signal(void *arg) {
    struct guarded *guarded = arg;
    REQUIRE_OK(brood_mutex_lock(&guarded->mutex));
    const int place = guarded->arrived++;
    const int result = brood_condition_wait(&guarded->condition, &guarded->mutex);
    if (result == 0 && place < 2) CHECK_EQ(guarded->value, place);
    guarded->value++;
    brood_mutex_unlock(&guarded->mutex);
    return result;
}

TASK_TEST(signal_wakes_the_longest_waiter_and_broadcast_all) {
    struct guarded guarded = {0};
    brood_group group;
    brood_condition_signal(&guarded.condition); // with no waiter, these are forgotten
    brood_condition_broadcast(&guarded.condition);
    line_up(&group, wait_for_one_signal, &guarded);
    for (int woken = 1; woken <= 2; woken++) {
        brood_condition_signal(&guarded.condition);
        settle();
        CHECK_EQ(guarded.value, woken);
    }
    brood_condition_broadcast(&guarded.condition);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(guarded.value, CONTENDERS);
}

TASK_TEST(cancelled_condition_wait_takes_the_mutex_back_first) {
    struct guarded guarded = {0};
    brood_group group;
    line_up(&group, wait_for_one_signal, &guarded);
    REQUIRE_OK(brood_mutex_lock(&guarded.mutex));
    brood_group_cancel(&group);
    settle();
    CHECK_EQ(guarded.value, 0);
    brood_mutex_unlock(&guarded.mutex);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(guarded.value, CONTENDERS);
}

static int take_turns_by_condition(void *arg) {
    struct guarded *guarded = arg;
    const int place = guarded->arrived++;
    REQUIRE_OK(brood_mutex_lock(&guarded->mutex));
    for (int turn = 0; turn < TURNS / 10; turn++) {
        while (guarded->value % CONTENDERS != place)
            CHECK_OK(brood_condition_wait(&guarded->condition, &guarded->mutex));
        guarded->value++;
        brood_condition_broadcast(&guarded->condition);
    }
    brood_mutex_unlock(&guarded->mutex);
    return 0;
}

TASK_TEST(condition_loses_no_wake_up_across_workers) {
    struct guarded guarded = {0};
    run_contenders(take_turns_by_condition, &guarded);
    CHECK_EQ(guarded.value, CONTENDERS * (TURNS / 10));
}

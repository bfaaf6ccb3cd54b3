// Rules 6, 7 and 15, for each thing that one side gives and another takes.
#include "tasks.h"
#include <stdlib.h>
#include <string.h>

struct resource {
    const struct kind *kind;
    brood_queue *queue;
    brood_semaphore semaphore;
    brood_mutex mutex;
    brood_condition condition;
    brood_event event;
    atomic_int taken;
};

// A new resource has nothing to take until its creator gives once.
struct kind {
    void (*empty)(struct resource *resource);
    int (*take)(struct resource *resource);
    void (*give)(struct resource *resource);
};

static int take_item(struct resource *resource) {
    int item;
    return brood_queue_get(resource->queue, &item);
}

static void give_item(struct resource *resource) {
    CHECK_OK(brood_queue_try_put(resource->queue, &(int){0}));
}

static int take_room(struct resource *resource) {
    return brood_queue_put(resource->queue, &(int){0});
}

static void give_room(struct resource *resource) {
    int item;
    CHECK_OK(brood_queue_try_get(resource->queue, &item));
}

static int select_item(struct resource *resource) {
    int item;
    return brood_select(&(brood_select_case){.queue = resource->queue, .get = &item}, 1);
}

static int take_permit(struct resource *resource) {
    return brood_semaphore_acquire(&resource->semaphore);
}

static void give_permit(struct resource *resource) {
    brood_semaphore_release(&resource->semaphore);
}

static void hold_mutex(struct resource *resource) {
    REQUIRE_OK(brood_mutex_try_lock(&resource->mutex));
}

static void give_mutex(struct resource *resource) {
    brood_mutex_unlock(&resource->mutex);
}

static int pass_through_mutex(struct resource *resource) {
    const int result = brood_mutex_lock(&resource->mutex);
    if (result == 0) give_mutex(resource);
    return result;
}

static int take_signal(struct resource *resource) {
    hold_mutex(resource);
    const int result = brood_condition_wait(&resource->condition, &resource->mutex);
    give_mutex(resource);
    return result;
}

static void give_signal(struct resource *resource) {
    brood_condition_signal(&resource->condition);
}

static int take_event(struct resource *resource) {
    return brood_event_wait(&resource->event);
}

static void give_event(struct resource *resource) {
    brood_event_set(&resource->event);
}

static int take_end(struct resource *resource) {
    return take_item(resource) == -EPIPE ? 0 : -EPROTO;
}

static void give_end(struct resource *resource) {
    brood_queue_close(resource->queue);
}

static int take_done(struct resource *resource) {
    return brood_queue_join(resource->queue);
}

static void give_done(struct resource *resource) {
    CHECK_OK(brood_queue_task_done(resource->queue));
}

static const struct kind item = {NULL, take_item, give_item};
static const struct kind room = {give_item, take_room, give_room};
static const struct kind selected_item = {NULL, select_item, give_item};
static const struct kind permit = {NULL, take_permit, give_permit};
static const struct kind lock = {hold_mutex, pass_through_mutex, give_mutex};
static const struct kind signal_sent = {NULL, take_signal, give_signal};
static const struct kind event_set = {NULL, take_event, give_event};
static const struct kind queue_closed = {NULL, take_end, give_end};
static const struct kind work_done = {give_item, take_done, give_done};

static struct resource *create(const struct kind *kind) {
    struct resource *resource = calloc(1, sizeof *resource);
    REQUIRE(resource != NULL);
    resource->kind = kind;
    resource->queue = int_queue(1);
    if (kind->empty) kind->empty(resource);
    return resource;
}

static void destroy(struct resource *resource) {
    brood_queue_destroy(resource->queue);
    explicit_bzero(resource, sizeof *resource);
    free(resource);
}

static int take(void *arg) {
    struct resource *resource = arg;
    const int result = resource->kind->take(resource);
    if (result == 0) resource->taken++;
    return result;
}

static void give_and_cancel(const struct kind *kind, bool cancel_first, unsigned worker) {
    struct resource *resource = create(kind);
    brood_task *first;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, take, resource, .handle = &first, .worker = BROOD_ON_WORKER(worker));
    CHECK_OK(brood_sleep(worker == 0 ? 0 : BROOD_US(200)));
    settle();
    SPAWN_ON(0, &group, take, resource);
    settle();
    if (cancel_first) brood_task_cancel(first);
    kind->give(resource);
    brood_task_cancel(first);
    yield_until(&resource->taken, 1);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    if (kind != &lock) CHECK_EQ(resource->taken, 1);
    brood_task_release(first);
    destroy(resource);
}

TASK_TEST(waiter_cancelled_as_it_is_served_takes_its_turn_or_passes_it_on) {
    const struct kind *const kinds[] = {&item, &room, &selected_item, &permit, &lock};
    for (int cancel_first = 0; cancel_first <= 1; cancel_first++) {
        give_and_cancel(&signal_sent, cancel_first, 0);
        for (size_t i = 0; i < TEST_LENGTH(kinds); i++) {
            give_and_cancel(kinds[i], cancel_first, 0);
            give_and_cancel(kinds[i], cancel_first, brood_worker_count() - 1);
        }
    }
}

// Takes back whatever it gives, as fast as it can, until the waiter has been served.
static void barge(const struct kind *kind, int (*try_take)(struct resource *resource)) {
    struct resource *resource = create(kind);
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, take, resource);
    settle();
    int overtaken = 0;
    do {
        kind->give(resource);
    } while (try_take(resource) == 0 && ++overtaken < 100000 && brood_yield() == 0);
    CHECK_LE(overtaken, 1000);
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    destroy(resource);
}

static int take_unless_waiter_was_served(struct resource *resource) {
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(1));
    return brood_scope_exit(&scope, resource->kind->take(resource));
}

TASK_TEST(waiter_is_overtaken_a_bounded_number_of_times) {
    const struct kind *const kinds[] = {&item, &room, &selected_item, &permit};
    for (size_t i = 0; i < TEST_LENGTH(kinds); i++) barge(kinds[i], take_unless_waiter_was_served);
}

static int take_for_ever(void *resource) {
    while (take(resource) == 0) {
    }
    return 0;
}

static int take_once_among_the_greedy(void *arg) {
    struct resource *resource = arg;
    const int before = resource->taken;
    CHECK_OK(resource->kind->take(resource));
    CHECK_LE(resource->taken - before, 1000);
    return 0;
}

TASK_TEST(waiter_is_not_starved_by_those_who_keep_coming_back) {
    const struct kind *const kinds[] = {&item, &room, &selected_item, &permit};
    for (size_t i = 0; i < TEST_LENGTH(kinds); i++) {
        struct resource *resource = create(kinds[i]);
        brood_task *modest;
        brood_group group;
        OPEN(&group, .same_worker = true);
        for (int n = 0; n < 3; n++) SPAWN(&group, take_for_ever, resource);
        settle();
        SPAWN_WITH(&group, take_once_among_the_greedy, resource, .handle = &modest);
        settle();
        while (!brood_task_done(modest)) {
            kinds[i]->give(resource);
            settle();
        }
        brood_group_cancel(&group);
        CHECK_OK(brood_group_join(&group, 0));
        brood_task_release(modest);
        destroy(resource);
    }
}

static int take_and_destroy(void *arg) {
    struct resource *resource = arg;
    CHECK_OK(resource->kind->take(resource));
    destroy(resource);
    return 0;
}

// The sanitizers catch a giver that still touches the resource.
TASK_TEST(last_user_may_free_as_soon_as_its_call_returns) {
    const struct kind *const kinds[] = {&item, &room,      &selected_item, &permit,
                                        &lock, &event_set, &queue_closed,  &work_done};
    for (unsigned round = 0; round < 50 * TEST_LENGTH(kinds); round++) {
        const struct kind *kind = kinds[round % TEST_LENGTH(kinds)];
        struct resource *resource = create(kind);
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN_ON(1, &group, take_and_destroy, resource);
        for (unsigned turn = 0; turn < round % 23; turn++) CHECK_OK(brood_yield());
        if (round % 5 == 0) hog_for(BROOD_US(50));
        kind->give(resource);
        CHECK_OK(brood_group_join(&group, 0));
    }
}

static void *give_each(void *resources) {
    for (struct resource *resource; brood_queue_get(resources, &resource) == 0;)
        resource->kind->give(resource);
    return NULL;
}

static void take_from_a_thread(void) {
    const struct kind *const kinds[] = {&item,      &room,         &selected_item, &permit,
                                        &event_set, &queue_closed, &work_done};
    brood_queue *resources = NULL;
    REQUIRE_OK(brood_queue_create(&resources, 1, sizeof(struct resource *)));
    const pthread_t giver = test_thread_start(give_each, resources);
    for (unsigned round = 0; round < 50 * TEST_LENGTH(kinds); round++) {
        struct resource *resource = create(kinds[round % TEST_LENGTH(kinds)]);
        CHECK_OK(brood_queue_put(resources, &resource));
        take_and_destroy(resource);
    }
    brood_queue_close(resources);
    test_thread_join(giver);
    brood_queue_destroy(resources);
}

TASK_TEST(task_may_free_what_a_thread_has_just_given, .workers = 1) {
    take_from_a_thread();
}

PLAIN_TEST(thread_may_free_what_a_thread_has_just_given) {
    take_from_a_thread();
}

struct frame {
    brood_scope scope;
    brood_group group;
};

static int touch_scope_and_group(void *arg) {
    struct frame *frame = arg;
    switch (brood_now() / 64 % 4) {
    case 0:
        brood_scope_cancel(&frame->scope);
        break;
    case 1:
        brood_scope_set_deadline(&frame->scope, brood_after(BROOD_US(20)));
        break;
    case 2:
        brood_group_cancel(&frame->group);
        break;
    default:
        brood_group_set_deadline(&frame->group, brood_after(BROOD_US(20)));
    }
    return 0;
}

TASK_TEST(group_and_scope_may_be_freed_as_soon_as_they_are_left) {
    for (unsigned round = 0; round < TEST_ROUNDS(1000U); round++) {
        struct frame *frame = malloc(sizeof *frame);
        REQUIRE(frame != NULL);
        brood_scope_enter(&frame->scope, BROOD_SEC(1000));
        brood_group_open(&frame->group, NULL);
        for (unsigned i = 0; i <= round % 3; i++)
            SPAWN_ON(round + i, &frame->group, touch_scope_and_group, frame);
        CHECK_OK(brood_scope_exit(&frame->scope, brood_group_join(&frame->group, 0)));
        memset(frame, 0xa5, sizeof *frame);
        free(frame);
    }
}

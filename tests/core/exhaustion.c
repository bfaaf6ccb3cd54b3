// Rule 18: running out of something gives an error that names it, and drops nothing.
#include "tasks.h"
#include <stdlib.h>
#include <sys/resource.h>

static void *allocate_from_arena(void *context, size_t size) {
    static _Alignas(16) char arena[64 << 20];
    static atomic_size_t used;
    (void)context;
    const size_t start = atomic_fetch_add(&used, (size + 15) / 16 * 16);
    return start + size <= sizeof arena ? arena + start : NULL;
}

static void keep_block(void *context, void *block, size_t size) {
    (void)context, (void)block, (void)size;
}

// jemalloc 5.3 crashes if it cannot map memory for a thread's first allocation, so the cases that
// use up the address space stay clear of it.
static void install_arena(void) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate_from_arena, .release = keep_block});
}

#define ADDRESS_SPACE_CASE .isolated = true, .prepare = install_arena

static void limit_address_space(size_t headroom) {
    test_set_limit(RLIMIT_AS, test_address_space() + headroom);
}

static const char no_limit_here[] = "a sanitizer cannot run under RLIMIT_AS, and qemu ignores it";

struct crowd {
    atomic_int ran, refused;
};

static int wait_or_note_refusal(void *arg) {
    struct crowd *crowd = arg;
    crowd->ran++;
    const int result = task_wait_forever(NULL);
    if (result == -ENOMEM) crowd->refused++;
    return result;
}

TASK_TEST(group_that_runs_out_of_stacks_still_cancels_and_joins, ADDRESS_SPACE_CASE) {
    if (TEST_SANITIZED || test_under_qemu_user()) SKIP(no_limit_here);
    struct crowd crowd = {0};
    brood_group group;
    limit_address_space(32 << 20);
    brood_group_open(&group, NULL);
    int spawned = 0;
    int result = 0;
    while (result == 0 && spawned < 100000) {
        result = brood_spawn(&group, wait_or_note_refusal, &crowd);
        spawned += result == 0;
        if (result == 0) result = brood_yield();
    }
    if (result == 0) result = task_wait_forever(NULL);
    CHECK_EQ(brood_group_join(&group, result), -ENOMEM);
    CHECK_EQ(crowd.ran, spawned);
    CHECK_CONTAINS(brood_error_message(-ENOMEM), "RLIMIT_AS");
}

static int try_to_wait_and_spawn(void *counter) {
    brood_event event = {0};
    brood_group group;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_SEC(100));
    CHECK_EQ(brood_scope_exit(&scope, brood_sleep(BROOD_MS(1))), -ENOMEM);
    CHECK_CONTAINS(brood_error_message(-ENOMEM), "stack");
    CHECK_EQ(brood_event_wait(&event), -ENOMEM);
    brood_group_open(&group, NULL);
    CHECK_EQ(brood_group_join(&group, brood_spawn(&group, task_return, NULL)), -ENOMEM);
    return task_count(counter);
}

TASK_TEST(task_without_a_stack_runs_on_the_reserve_and_cannot_wait, ADDRESS_SPACE_CASE) {
    if (TEST_SANITIZED || test_under_qemu_user()) SKIP(no_limit_here);
    atomic_int ran = 0;
    brood_group group;
    limit_address_space(200 << 20);
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 20; i++)
        SPAWN_WITH(&group, try_to_wait_and_spawn, &ran, .stack_size = 1 << 30);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(ran, 20);
    CHECK_OK(brood_sleep(BROOD_US(10)));
}

// Raises the limit step by step until the runtime starts. Every failure must be clean.
static void start_under_rising_limit(int resource, const char *name, uint64_t limit,
                                     uint64_t step) {
    const unsigned descriptors = test_count_descriptors();
    for (int attempt = 0;; attempt++, limit += step) {
        atomic_int ran = 0;
        const uint64_t usual = test_set_limit(resource, limit);
        const int result = brood_run(test_config(), task_count, &ran);
        test_set_limit(resource, usual);
        CHECK_EQ(test_count_descriptors(), descriptors);
        CHECK_EQ(ran, result == 0);
        if (result == 0 && CHECK_GE(attempt, 1)) return;
        REQUIRE(result < 0 && attempt < 1000);
        CHECK_CONTAINS(brood_error_message(result), name);
    }
}

THREAD_TEST(start_without_descriptors_names_the_limit, .isolated = true) {
    start_under_rising_limit(RLIMIT_NOFILE, "RLIMIT_NOFILE", 3, 1);
}

THREAD_TEST(start_without_room_for_threads_and_stacks_names_the_limit, ADDRESS_SPACE_CASE) {
    if (TEST_SANITIZED || test_under_qemu_user()) SKIP(no_limit_here);
    start_under_rising_limit(RLIMIT_AS, "RLIMIT_AS", test_address_space(), 3 << 19);
}

static atomic_bool starved;

static void *allocate_unless_starved(void *context, size_t size) {
    (void)context;
    return starved ? NULL : malloc(size);
}

static void release_block(void *context, void *block, size_t size) {
    (void)context, (void)size;
    free(block);
}

static void install_allocator(void) {
    brood_set_allocator(
        &(brood_allocator){.allocate = allocate_unless_starved, .release = release_block});
}

TASK_TEST(calls_without_memory_fail_cleanly, .isolated = true, .prepare = install_allocator) {
    brood_queue *queue = int_queue(BROOD_UNBOUNDED);
    brood_queue *no_queue = NULL;
    brood_token *no_token = NULL;
    starved = true;
    CHECK_EQ(brood_queue_create(&no_queue, 1, 1), -ENOMEM);
    CHECK_EQ(brood_token_create(&no_token), -ENOMEM);
    CHECK_EQ(brood_local_set(&queue, queue), -ENOMEM);
    CHECK(brood_local_get(&queue) == NULL);
    int put = 0;
    while (brood_queue_put(queue, &put) == 0) put++;
    CHECK_EQ(brood_queue_try_put(queue, &put), -ENOMEM);
    starved = false;
    CHECK_OK(brood_queue_put(queue, &put));
    for (int expected = 0, item; expected <= put; expected++) {
        CHECK_OK(brood_queue_try_get(queue, &item));
        CHECK_EQ(item, expected);
    }
    brood_queue_destroy(queue);
}

TASK_TEST(spawn_without_memory_drops_no_task, .isolated = true, .prepare = install_allocator) {
    atomic_int ran = 0;
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, task_count, &ran);
    starved = true;
    int spawned = 1;
    int result;
    while ((result = brood_spawn(&group, task_count, &ran)) == 0) spawned++;
    CHECK_EQ(brood_group_join(&group, result), -ENOMEM);
    CHECK_EQ(ran, spawned);
    starved = false;
}

static int fail_while_starved(void *code) {
    starved = true;
    return brood_errors_wrap(task_fail(code), "context");
}

TASK_TEST(failure_is_not_lost_for_want_of_memory, .isolated = true, .prepare = install_allocator) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, fail_while_starved, AS_ARG(-EIO));
    CHECK_EQ(brood_group_join(&group, task_wait_forever(NULL)), -EIO);
    CHECK(brood_error_message(-EIO) != NULL);
    starved = false;
}

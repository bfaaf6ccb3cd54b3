// What a task dump says about tasks that wait.
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *dump_here_when(const char *name, const char *part) {
    return dump_when(brood_runtime_current(), name, part);
}

static void cancel_and_join(brood_group *group) {
    brood_group_cancel(group);
    CHECK_OK(brood_group_join(group, 0));
}

static FRAME int inner_step(void) {
    return NO_TAIL_CALL(brood_sleep(BROOD_SEC(500)));
}

// alloca() and an aligned local give it a frame pointer, and a frame that takes an expression.
static FRAME int outer_step(size_t size) {
    _Alignas(64) char aligned[64];
    __asm__ volatile("" : : "r"(__builtin_alloca(size)), "r"(aligned) : "memory");
    return NO_TAIL_CALL(inner_step());
}

static int take_steps(void *size) {
    return NO_TAIL_CALL(outer_step((size_t)size));
}

static int open_inner_group(void *unused) {
    (void)unused;
    brood_group group;
    OPEN(&group, .policy = BROOD_COLLECT_ALL, .limit = 7);
    SPAWN_WITH(&group, take_steps, AS_ARG(100), .name = "leaf", .worker = BROOD_ON_WORKER(0));
    return brood_group_join(&group, 0);
}

TASK_TEST(shows_the_tree_with_names_workers_and_backtraces) {
    const unsigned last = brood_worker_count() - 1;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, open_inner_group, NULL, .name = "branch", .worker = BROOD_ON_WORKER(last));
    dump_here_when("branch", "waiting on group");
    const char *const dump = dump_here_when("leaf", "waiting on sleep");

    CHECK_CONTAINS(dump, "task dump: 3 started\n");
    CHECK_CONTAINS(dump, text_of("\n  group %p (fail-fast): 1 started\n    task ", (void *)&group));
    CHECK_CONTAINS(dump, "(collect-all, limit 7): 1 started\n        task ");
    CHECK_CONTAINS(entry_of(dump, "main"), "on worker 0: running");
    CHECK_CONTAINS(entry_of(dump, "main"), "at dump_of");
    CHECK_CONTAINS(entry_of(dump, "branch"), text_of("open_inner_group() on worker %u:", last));
    const char *leaf = entry_of(dump, "leaf");
    CHECK_CONTAINS(leaf, "; wakes in 4");
    static const char *const callers[] = {"at inner_step", "at outer_step", "at take_steps",
                                          "at brood__task_entry"};
    for (size_t i = 0; i < TEST_LENGTH(callers) && CHECK_CONTAINS(leaf, callers[i]); i++)
        leaf = strstr(leaf, callers[i]);
    cancel_and_join(&group);
}

static int hold_mutex(void *mutex) {
    int result = brood_mutex_lock(mutex);
    if (result < 0) return result;
    result = brood_sleep(BROOD_FOREVER);
    brood_mutex_unlock(mutex);
    return result;
}

static int get_item(void *queue) {
    int item = 0;
    return brood_queue_get(queue, &item);
}

static int receive_byte(void *socket) {
    char byte = 0;
    return (int)brood_recv(AS_INT(socket), &byte, 1, 0);
}

TASK_TEST(says_what_each_task_waits_on) {
    brood_mutex mutex = {0};
    brood_event event = {0};
    brood_queue *const queue = int_queue(1);
    int pair[2];
    REQUIRE_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, hold_mutex, &mutex, .name = "holder");
    dump_here_when("holder", "waiting on sleep");
    SPAWN_WITH(&group, hold_mutex, &mutex, .name = "locker");
    SPAWN_WITH(&group, task_wait_event, &event, .name = "watcher");
    SPAWN_WITH(&group, get_item, queue, .name = "getter");
    SPAWN_WITH(&group, receive_byte, AS_ARG(pair[0]), .name = "receiver");

    dump_here_when("watcher", text_of("waiting on event %p for ", (void *)&event));
    dump_here_when("getter", text_of("waiting on an item from a queue %p for ", (void *)queue));
    dump_here_when("receiver", text_of("waiting on recv (fd %d) for ", pair[0]));
    const char *const dump = dump_here_when("locker", text_of("on mutex %p for", (void *)&mutex));
    CHECK_CONTAINS(entry_of(dump, "locker"), "\"holder\" hold_mutex()\n");
    CHECK(!strstr(entry_of(dump, "holder"), "wakes in"));

    cancel_and_join(&group);
    brood_queue_destroy(queue);
    CHECK_OK(brood_close(pair[0]));
    close(pair[1]);
}

TASK_TEST(says_how_long_a_task_has_waited, .workers = 1) {
    const brood_time began = brood_now();
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, task_wait_forever, NULL, .name = "waiter");
    settle();
    CHECK_OK(brood_sleep(BROOD_MS(20)));
    const char *const entry = entry_of(dump_of(brood_runtime_current()), "waiter");
    REQUIRE(strstr(entry, " for "));
    char *unit = NULL;
    const double figure = strtod(strstr(entry, " for ") + 5, &unit);
    const double waited = figure * (unit[1] == 's' ? 1e9 : unit[1] == 'm' ? 1e6 : 1e3);
    CHECK_GE(waited, BROOD_MS(20));
    CHECK_LE(waited, brood_now() - began);
    cancel_and_join(&group);
}

static int wait_behind_shield(void *event) {
    wait_shielded(event);
    return 0;
}

TASK_TEST(shows_deadlines_shields_and_cancellation) {
    brood_event event = {0};
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_SEC(900));
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, task_wait_forever, NULL, .name = "heir");
    SPAWN_WITH(&group, task_wait_forever, NULL, .name = "hasty", .timeout = BROOD_SEC(300));
    SPAWN_WITH(&group, wait_behind_shield, &event, .name = "sheltered");
    CHECK_CONTAINS(entry_of(dump_here_when("heir", "waiting"), "heir"), "; deadline in 8");
    CHECK_CONTAINS(entry_of(dump_here_when("hasty", "waiting"), "hasty"), "; deadline in 2");

    brood_group_cancel(&group);
    const char *const dump = dump_here_when("sheltered", "waiting");
    CHECK_CONTAINS(entry_of(dump, "main"), "; cancelled\n");
    CHECK_CONTAINS(entry_of(dump, "sheltered"), "s; shielded\n");
    CHECK_EQ(count_of(entry_of(dump, "sheltered"), ";"), 1);
    brood_event_set(&event);
    CHECK_OK(brood_scope_exit(&scope, brood_group_join(&group, 0)));
}

TASK_TEST(counts_unstarted_tasks_and_leaves_out_ended_ones, .workers = 1) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 5; i++) SPAWN(&group, task_wait_forever, NULL);
    const char *dump = dump_of(brood_runtime_current());
    CHECK_CONTAINS(dump, "worker 0: 1 started, 5 not started; running task ");
    CHECK_CONTAINS(dump, "): 0 started, 5 not started\n");
    settle();
    brood_group_cancel(&group);
    dump = dump_of(brood_runtime_current());
    CHECK_EQ(count_of(dump, " task_wait_forever() on worker 0: ready; cancelled\n"), 5);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_CONTAINS(dump_of(brood_runtime_current()), "task dump: 1 started\n");
}

static atomic_int links;

static int extend_chain(void *remaining) {
    if (!remaining) {
        links = 1;
        return brood_sleep(BROOD_FOREVER);
    }
    brood_group group;
    brood_group_open(&group, NULL);
    // Stacks of several sizes come from several pools.
    SPAWN_WITH(&group, extend_chain, AS_ARG(AS_INT(remaining) - 1),
               .stack_size = (size_t)65536 << AS_INT(remaining) % 3);
    return brood_group_join(&group, 0);
}

TASK_TEST(finds_every_task_of_a_deep_tree) {
    const int depth = TEST_ROUNDS(1000);
    links = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, extend_chain, AS_ARG(depth));
    yield_until(&links, 1);
    const char *const dump = dump_of(brood_runtime_current());
    CHECK_EQ(count_of(dump, " extend_chain() on worker "), depth + 1);
    CHECK_EQ(count_of(dump, "): 1 started\n"), depth + 1);
    CHECK_LE(strlen(dump), 4000 * depth);
    cancel_and_join(&group);
}

static int dump_to_stream(void *stream) {
    return brood_runtime_dump(brood_runtime_current(), BROOD_DUMP_JSON, stream);
}

TASK_TEST(fits_on_the_smallest_stack, .workers = 1) {
    FILE *const stream = fopen(test_path("dump"), "we");
    REQUIRE(stream);
    setvbuf(stream, NULL, _IONBF, 0);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, dump_to_stream, stream, .stack_size = TEST_SANITIZED ? 65536 : 1);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_GE(ftell(stream), 500);
    fclose(stream);
}

TASK_TEST(reports_a_bad_format_and_a_failed_write, .workers = 1) {
    FILE *const full = fopen("/dev/full", "we");
    REQUIRE(full);
    CHECK_EQ(brood_runtime_dump(brood_runtime_current(), (brood_dump_format)7, full), -EINVAL);
    CHECK_EQ(dump_to_stream(full), -ENOSPC);
    CHECK_CONTAINS(brood_errors()->message, "cannot write the task dump");
    fclose(full);
}

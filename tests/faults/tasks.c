// Shortages in tasks, queues, batches, the pool and the runtime object.
#include "sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ITEMS = 12, CONSUMERS = 3, FILE_SIZE = 3000 };

struct pipeline {
    brood_queue *jobs, *results;
    atomic_int spawned, ran;
};

static int consume(void *arg) {
    struct pipeline *const pipeline = arg;
    pipeline->ran++;
    int item = 0;
    int result = brood_local_set(pipeline, &item);
    while (result == 0 && (result = brood_queue_get(pipeline->jobs, &item)) == 0) {
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_US(50));
        result = brood_scope_exit(&scope, brood_sleep(item % 4 ? 1 : BROOD_FOREVER));
        if (result == 0 || result == -ETIMEDOUT) result = brood_queue_put(pipeline->results, &item);
    }
    return result == -EPIPE ? 0 : brood_errors_wrap(result, "consumer");
}

static int feed_consumers(struct pipeline *pipeline) {
    brood_group group;
    brood_group_open(&group, NULL);
    int result = 0;
    for (unsigned i = 0; i < CONSUMERS && result == 0; i++) {
        const brood_spawn_options options = {.worker = BROOD_ON_WORKER(i % 2)};
        result = brood_spawn_with(&group, consume, pipeline, &options);
        pipeline->spawned += result == 0;
    }
    for (int item = 0; item < ITEMS && result == 0; item++)
        result = brood_queue_put(pipeline->jobs, &item);
    brood_queue_close(pipeline->jobs);
    return brood_group_join(&group, result);
}

SCENARIO(bounded_queue_feeds_consumers_with_deadlines) {
    struct pipeline pipeline = {0};
    int result = brood_queue_create(&pipeline.jobs, 2, sizeof(int));
    if (result == 0) result = brood_queue_create(&pipeline.results, BROOD_UNBOUNDED, sizeof(int));
    if (result == 0) result = feed_consumers(&pipeline);
    CHECK_EQ(pipeline.ran, pipeline.spawned);
    if (result == 0) CHECK_EQ(brood_queue_length(pipeline.results), ITEMS);
    brood_queue_destroy(pipeline.jobs);
    brood_queue_destroy(pipeline.results);
    return result;
}

static int nap(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_US(20));
}

static int move_and_race(void *unused) {
    brood_call calls[] = {{.fn = nap, .arg = unused}, {.fn = nap, .arg = unused}};
    int result = brood_move(1 - brood_worker_index());
    if (result == 0) result = brood_race(calls, TEST_LENGTH(calls), NULL);
    return result < 0 ? result : 0;
}

static int spawn_descendants(void *group) {
    int result = 0;
    for (int i = 0; i < 3 && result == 0; i++) result = brood_spawn(group, move_and_race, NULL);
    return result;
}

SCENARIO(limited_group_holds_descendants_that_move_and_race) {
    brood_group group;
    OPEN(&group, .limit = 2);
    const brood_spawn_options options = {.worker = BROOD_ON_WORKER(1), .stack_size = 1 << 20};
    return brood_group_join(&group, brood_spawn_with(&group, spawn_descendants, &group, &options));
}

SCENARIO(failures_are_collected_and_copied_to_a_handle) {
    brood_group group;
    brood_task *handle = NULL;
    OPEN(&group, .policy = BROOD_COLLECT_ALL);
    const brood_spawn_options options = {.worker = BROOD_ON_WORKER(1), .handle = &handle};
    int result = brood_spawn_with(&group, task_fail, AS_ARG(-EIO), &options);
    if (result < 0) return brood_group_join(&group, result);

    int outcome = 0;
    result = brood_task_wait(handle, &outcome);
    if (result == 0) CHECK_EQ(outcome, -EIO);
    if (result == 0) result = brood_spawn(&group, task_fail, AS_ARG(-EIO));
    const int joined = brood_errors_wrap(brood_group_join(&group, 0), "context");
    brood_task_release(handle);
    CHECK_EQ(joined, -EIO);
    return result;
}

// How often each item has reached the sink or been discarded.
struct ledger {
    const char *path;
    int put, ends[ITEMS];
};

static int put_items(void *context, brood_batch *batch) {
    struct ledger *const ledger = context;
    int result = 0;
    for (int item = 0; item < ITEMS && result == 0; item++) {
        ledger->put++;
        result = brood_batch_put(batch, &item);
    }
    return result;
}

static int read_file(void *context, void *item, void *last_byte) {
    const struct ledger *const ledger = context;
    const int fd = brood_open(ledger->path, O_RDONLY, 0);
    if (fd < 0) return fd;
    char bytes[FILE_SIZE] = "";
    int result = *(const int *)item % 4 ? 0 : brood_fdatasync(fd);
    if (result == 0) result = brood_read_exact(fd, bytes, sizeof bytes, NULL);
    *(char *)last_byte = bytes[FILE_SIZE - 1];
    CHECK_OK(brood_close(fd));
    return result;
}

static void note_end(void *context, const brood_outcome *outcome) {
    ((struct ledger *)context)->ends[*(const int *)outcome->item]++;
}

static int check_outcome(void *context, const brood_outcome *outcome) {
    if (CHECK_EQ(outcome->status, BROOD_ITEM_SUCCEEDED)) CHECK_EQ(*(char *)outcome->result, 'x');
    note_end(context, outcome);
    return 0;
}

static const char *file_path;

static void make_file(void) {
    char bytes[FILE_SIZE];
    file_path = test_write_file("file", memset(bytes, 'x', sizeof bytes), sizeof bytes);
}

SCENARIO(batch_over_files_ends_each_item_once, .prepare = make_file) {
    struct ledger ledger = {.path = file_path};
    const brood_batch_options options = {
        .produce = put_items,
        .process = read_file,
        .sink = check_outcome,
        .discard = note_end,
        .context = &ledger,
        .item_size = sizeof(int),
        .result_size = 1,
        .concurrency = 4,
        .ordered = true,
        .retry = {.max_attempts = 2, .backoff = BROOD_US(10)},
    };
    const int result = brood_batch_run(&options, NULL);
    for (int item = 0; item < ITEMS; item++) CHECK_EQ(ledger.ends[item], item < ledger.put);
    if (result == 0) CHECK_EQ(ledger.put, ITEMS);
    return result;
}

// Both calls need a pool thread, and both wait and try again when the kernel says -EAGAIN.
SCENARIO(file_is_created_and_sent_without_waiting_for_a_thread, .prepare = make_file) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0) return -errno;
    const int uncached = memfd_create("hole", 0);
    CHECK_OK(ftruncate(uncached, 1));
    const int sent = brood_sendfile(ends[0], uncached, 0, 1);
    const int created = brood_open(file_path, O_WRONLY | O_CREAT, 0600);
    CHECK(sent == 1 || sent == -ENOMEM);
    CHECK(created >= 0 || created == -ENOMEM);
    if (created >= 0) close(created);
    CHECK_OK(close(uncached) | close(ends[0]) | close(ends[1]));
    return sent < 0 ? sent : created < 0 ? created : 0;
}

SCENARIO(directory_is_listed, .prepare = make_file) {
    brood_directory *directory = NULL;
    brood_directory_entry entry;
    int result = brood_directory_open(&directory, AT_FDCWD, test_directory(), 0);
    if (result < 0) return result;
    int entries = 0;
    while ((result = brood_directory_read(directory, &entry)) > 0) entries++;
    if (result == 0) CHECK_EQ(entries, 1);
    brood_directory_close(directory);
    return result;
}

static int call_on_pool(void *calls) {
    const int result = brood_to_thread(task_count, calls);
    if (result < 0) return result;
    const int failure = brood_to_thread(task_fail, AS_ARG(-EIO));
    return failure == -EIO ? 0 : failure;
}

static int wait_until_abandoned(void *unused) {
    (void)unused;
    while (!brood_thread_cancelled()) sched_yield();
    return 0;
}

static void release_byte(void *block) {
    brood_release(block, 1);
}

static int abandon_call(void *unused) {
    (void)unused;
    void *const block = brood_allocate(1);
    if (!block) return -ENOMEM;
    const brood_thread_options options = {.discard = release_byte};
    const int result = brood_to_thread_with(wait_until_abandoned, block, &options);
    if (result != -ECANCELED) release_byte(block);
    return result;
}

SCENARIO(pool_runs_and_abandons_calls) {
    atomic_int counted = 0;
    brood_call calls[4];
    for (size_t i = 0; i < TEST_LENGTH(calls); i++)
        calls[i] = (brood_call){.fn = call_on_pool, .arg = &counted};
    int result = brood_gather(calls, TEST_LENGTH(calls), NULL);
    if (result < 0) return result;
    CHECK_EQ(counted, TEST_LENGTH(calls));
    result = brood_wait_for(BROOD_US(200), abandon_call, NULL);
    return result == -ETIMEDOUT ? 0 : result;
}

static int dump(const brood_runtime *runtime, brood_dump_format format) {
    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    REQUIRE(stream != NULL);
    const int result = brood_runtime_dump(runtime, format, stream);
    CHECK_OK(fclose(stream));
    if (result == 0) CHECK_CONTAINS(text, "main");
    free(text);
    return result;
}

SCENARIO(waiting_tasks_are_dumped) {
    brood_group group;
    brood_group_open(&group, NULL);
    int result = 0;
    for (int i = 0; i < 3 && result == 0; i++)
        result = brood_spawn(&group, task_wait_forever, NULL);
    if (result == 0) result = brood_yield();
    if (result == 0) result = dump(brood_runtime_current(), BROOD_DUMP_TEXT);
    if (result == 0) result = dump(brood_runtime_current(), BROOD_DUMP_JSON);
    brood_group_cancel(&group);
    return brood_group_join(&group, result);
}

static int count_and_wait(void *ran) {
    task_count(ran);
    return task_wait_forever(NULL);
}

static int use_runtime(bool hosted) {
    brood_config config = *test_config();
    config.hosted = hosted;
    if (hosted) config.workers = 1;
    brood_runtime *runtime = NULL;
    int result = brood_runtime_create(&runtime, &config);
    if (result < 0) return result;

    atomic_int ran = 0;
    int submitted = 0;
    while (submitted < 3 &&
           (result = brood_runtime_submit(runtime, count_and_wait, &ran, NULL)) == 0)
        submitted++;
    brood_task *handle = NULL;
    if (result == 0)
        result =
            brood_runtime_submit(runtime, nap, NULL, &(brood_spawn_options){.handle = &handle});
    while (result == 0 && hosted && !brood_task_done(handle)) brood_runtime_step(runtime);
    if (result == 0) CHECK_OK(brood_task_wait(handle, &result));
    brood_task_release(handle);
    brood_runtime_destroy(runtime);
    CHECK_EQ(ran, submitted);
    return result;
}

static int use_both_kinds_of_runtime(void) {
    const int result = use_runtime(false);
    return result < 0 ? result : use_runtime(true);
}

THREAD_TEST(runtime_objects_run_what_they_accept, .workers = 2) {
    sweep_function(use_both_kinds_of_runtime);
}

// What a simulation does about real files, processes and threads.
#include "simulated.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

SEEDS_TEST(real_files_take_no_virtual_time_and_get_no_faults, 3) {
    SET_FAULTS(.short_transfer = 1, .delay = 1, .error = 1);
    const brood_time began = brood_now();
    char text[8] = "";
    const int fd = brood_open(test_path("file"), O_RDWR | O_CREAT, 0600);
    CHECK_EQ(brood_write(fd, "content", 7), 7);
    CHECK_OK(brood_fdatasync(fd));
    CHECK_EQ(brood_pread(fd, text, 7, 0), 7);
    CHECK_STR(text, "content");
    CHECK_OK(brood_close(fd));
    CHECK_EQ(brood_now(), began);
}

static int nap(void *unused) {
    (void)unused;
    return usleep(2000) + 42;
}

static int nap_on_the_pool(void *unused) {
    return brood_to_thread(nap, unused);
}

SEEDS_TEST(a_call_on_the_pool_takes_no_virtual_time, 3) {
    CHECK_EQ(brood_wait_for(1, nap_on_the_pool, NULL), 42);
}

static int block_until_cancelled(void *unused) {
    (void)unused;
    while (!brood_thread_cancelled()) usleep(1000);
    return -ECANCELED;
}

static int block_on_the_pool(void *unused) {
    return brood_to_thread(block_until_cancelled, unused);
}

SEEDS_TEST(a_call_that_stays_on_the_pool_lets_the_others_go_on, 1) {
    CHECK_EQ(brood_wait_for(BROOD_MS(1), block_on_the_pool, NULL), -ETIMEDOUT);
}

static int read_byte(void *fd) {
    return brood_read(AS_INT(fd), &(char){0}, 1);
}

SEEDS_TEST(the_clock_keeps_real_time_while_another_process_is_awaited, 1) {
    int ends[2];
    REQUIRE_OK(brood_pipe(ends));
    const char *const argv[] = {"sh", "-c", "sleep 0.02; echo", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    REQUIRE_OK(posix_spawnp(&child, "sh", &actions, NULL, (char *const *)argv, environ));
    posix_spawn_file_actions_destroy(&actions);
    CHECK_OK(brood_close(ends[1]));
    CHECK_EQ(brood_wait_for(BROOD_SEC(3600), read_byte, AS_ARG(ends[0])), 1);
    CHECK_OK(brood_close(ends[0]));
    CHECK_EQ(waitpid(child, NULL, 0), child);
}

SEEDS_TEST(a_deadline_ends_a_wait_for_a_real_descriptor, 1) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    CHECK_EQ(brood_wait_for(BROOD_MS(2), read_byte, AS_ARG(ends[0])), -ETIMEDOUT);
    close_pair(ends);
}

static void *set_event(void *event) {
    brood_event_set(event);
    return NULL;
}

SEEDS_TEST(a_plain_thread_can_wake_a_task, 10) {
    brood_event event = {0};
    const pthread_t thread = test_thread_start(set_event, &event);
    CHECK_OK(brood_event_wait(&event));
    test_thread_join(thread);
}

static int sleep_a_day(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_SEC(24 * 3600)) + (int)brood_simulation_seed();
}

THREAD_TEST(a_runtime_object_takes_work_and_its_grace_is_virtual) {
    brood_config config = *test_config();
    config.seed = 12;
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, &config));
    brood_task *task = NULL;
    int result = 0;
    REQUIRE_OK(
        brood_runtime_submit(runtime, sleep_a_day, NULL, &(brood_spawn_options){.handle = &task}));
    CHECK_OK(brood_task_wait(task, &result));
    CHECK_EQ(result, 12);
    brood_task_release(task);
    CHECK_OK(brood_runtime_submit(runtime, task_wait_forever, NULL, NULL));
    CHECK_EQ(brood_runtime_shutdown(runtime, BROOD_SEC(3600)), -ETIMEDOUT);
    brood_runtime_destroy(runtime);
}

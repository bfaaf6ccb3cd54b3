// Brood inside a libuv loop, on one thread. A libuv timer feeds ticks to one task while another
// counts the bytes on standard input. The loop ends when both are done.
#include <brood/brood.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { TICKS = 3, TICK_MILLISECONDS = 10 };

struct host {
    brood_runtime *runtime;
    brood_task *main_task;
    brood_queue *ticks;
    int ticks_sent;
    uv_prepare_t before_wait; // steps the runtime
    uv_poll_t readable;       // these two only end libuv's wait
    uv_timer_t due;
    uv_timer_t ticker;
};

// The tasks.

static int handle_ticks(void *ticks) {
    int tick = 0;
    int result = 0;
    while ((result = brood_queue_get(ticks, &tick)) == 0) printf("brood: handled tick %d\n", tick);
    return result == -EPIPE ? 0 : result;
}

static int count_input(void) {
    char buffer[4096];
    size_t total = 0;
    int count = 0;
    while ((count = brood_read(STDIN_FILENO, buffer, sizeof buffer)) > 0) total += (size_t)count;
    if (count == 0) printf("brood: read %zu bytes\n", total);
    return brood_errors_wrap(count, "standard input");
}

static int main_task(void *ticks) {
    brood_group group;
    brood_group_open(&group, NULL);
    int result = brood_spawn(&group, handle_ticks, ticks);
    if (result == 0) result = count_input();
    return brood_group_join(&group, result);
}

// The host's own work. Its callbacks must not block, so they use the `try` calls.

static void on_tick(uv_timer_t *ticker) {
    struct host *host = ticker->loop->data;
    const int tick = ++host->ticks_sent;
    printf("libuv: tick %d\n", tick);
    if (brood_queue_try_put(host->ticks, &tick) < 0 || tick == TICKS) {
        brood_queue_close(host->ticks);
        uv_timer_stop(ticker);
    }
}

// The bridge between the two loops.

static void on_readable(uv_poll_t *readable, int status, int events) {
    (void)readable, (void)status, (void)events;
}

static void on_due(uv_timer_t *due) {
    (void)due;
}

static void before_wait(uv_prepare_t *prepare) {
    struct host *host = prepare->loop->data;
    brood_runtime_step(host->runtime);
    const brood_time timeout = brood_runtime_timeout(host->runtime);
    if (brood_task_done(host->main_task)) {
        uv_stop(prepare->loop);
    } else if (timeout == BROOD_FOREVER) {
        uv_timer_stop(&host->due);
    } else {
        const brood_time milliseconds = timeout / BROOD_MS(1) + (timeout % BROOD_MS(1) != 0);
        uv_update_time(prepare->loop);
        uv_timer_start(&host->due, on_due, (uint64_t)milliseconds, 0);
    }
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    uv_close(handle, NULL);
}

// Runs libuv until the main task has ended. Its errors are negative errnos too.
static int run_loop(struct host *host) {
    uv_loop_t loop = {.data = host};
    int result = uv_loop_init(&loop);
    if (result < 0) return result;
    uv_prepare_init(&loop, &host->before_wait);
    uv_timer_init(&loop, &host->due);
    uv_timer_init(&loop, &host->ticker);
    result = uv_poll_init(&loop, &host->readable, brood_runtime_descriptor(host->runtime));
    if (result == 0) result = uv_poll_start(&host->readable, UV_READABLE, on_readable);
    if (result == 0) {
        uv_prepare_start(&host->before_wait, before_wait);
        uv_timer_start(&host->ticker, on_tick, TICK_MILLISECONDS, TICK_MILLISECONDS);
        uv_run(&loop, UV_RUN_DEFAULT);
    }
    uv_walk(&loop, close_handle, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return result;
}

int main(void) {
    setlinebuf(stdout);
    struct host host = {0};
    int outcome = 0;
    int result = brood_queue_create(&host.ticks, TICKS, sizeof(int));
    if (result == 0) result = brood_runtime_create(&host.runtime, &(brood_config){.hosted = true});
    if (result == 0) {
        result = brood_runtime_submit(host.runtime, main_task, host.ticks,
                                      &(brood_spawn_options){.handle = &host.main_task});
    }
    if (result == 0) result = run_loop(&host);
    if (result == 0) result = brood_task_wait(host.main_task, &outcome); // it has ended
    if (result == 0) result = outcome;
    if (result < 0) fprintf(stderr, "libuv-host: %s\n", brood_error_message(result));

    brood_runtime_destroy(host.runtime);
    brood_task_release(host.main_task);
    brood_queue_destroy(host.ticks);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

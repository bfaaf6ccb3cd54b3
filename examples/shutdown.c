// Background tasks that end with the main task, and cannot replace its result with their own.
//
//     shutdown          the work succeeds, although one background task fails in its clean-up
//     shutdown --fail   the work fails, and that is the failure reported
#include <brood/brood.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int tick_until_cancelled(brood_time period) {
    brood_ticker ticker;
    brood_ticker_start(&ticker, period);
    int result = 0;
    while (result >= 0) result = brood_ticker_wait(&ticker);
    return result;
}

static int heartbeat(void *arg) {
    (void)arg;
    const int result = tick_until_cancelled(BROOD_MS(5));

    // A cancelled task can still wait, behind a shield that has a deadline of its own.
    brood_scope clean_up;
    brood_scope_enter_shielded(&clean_up, BROOD_SEC(10));
    const int farewell = brood_scope_exit(&clean_up, brood_sleep(BROOD_MS(5)));
    if (farewell < 0) return farewell;
    puts("heartbeat: cleaned up");
    return result;
}

static int metrics(void *arg) {
    (void)arg;
    const int result = tick_until_cancelled(BROOD_MS(8));
    return result == -ECANCELED ? brood_fail(-EIO, "metrics could not be flushed") : result;
}

static void report_failure(void *context, const brood_error *errors) {
    (void)context;
    for (; errors != NULL; errors = errors->next) {
        fprintf(stderr, "background task failed: %s\n", errors->message);
    }
}

static int work(bool should_fail) {
    const int result = brood_sleep(BROOD_MS(20));
    if (result < 0) return result;
    return should_fail ? brood_fail(-EINVAL, "the work failed") : 42;
}

static int main_task(void *arg) {
    const bool *should_fail = arg;
    brood_group background;
    brood_group_open(&background, &(brood_group_options){.policy = BROOD_SUPERVISE,
                                                         .on_failure = report_failure});
    int result = brood_spawn(&background, heartbeat, NULL);
    if (result == 0) result = brood_spawn(&background, metrics, NULL);
    if (result == 0) result = work(*should_fail);
    brood_group_cancel(&background);
    return brood_group_join(&background, result);
}

int main(int argc, char **argv) {
    bool should_fail = argc == 2 && strcmp(argv[1], "--fail") == 0;
    if (argc > 1 && !should_fail) {
        fputs("usage: shutdown [--fail]\n", stderr);
        return 2;
    }
    const int result = brood_run(NULL, main_task, &should_fail);
    if (result < 0) {
        printf("main: %s\n", brood_error_message(result));
        return 1;
    }
    printf("main: %d\n", result);
    return 0;
}

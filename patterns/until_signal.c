// SIGINT and SIGTERM as cancellation: a watcher task runs beside the caller's function.
#include <brood/brood.h>
#include <errno.h>
#include <signal.h>

// timeout(1) and others signal both a process and its group, which is one request and not two.
static const brood_time repeat_window = BROOD_MS(500);

struct watcher {
    brood_signals *watch; // the watcher task closes it
    brood_token *stop;
    int caught;
};

static int watch_for_stop(void *arg) {
    struct watcher *const watcher = arg;
    int result = brood_signals_wait(watcher->watch);
    if (result > 0) {
        watcher->caught = result;
        brood_token_cancel(watcher->stop);
        result = brood_sleep(repeat_window);
    }
    brood_signals_close(watcher->watch);
    return result;
}

// A shell starts background jobs with SIGINT ignored, so that Ctrl-C passes them by.
static size_t signals_not_ignored(int signals[2]) {
    static const int stops[] = {SIGINT, SIGTERM};
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        struct sigaction action;
        sigaction(stops[i], NULL, &action);
        if (action.sa_handler != SIG_IGN) signals[count++] = stops[i];
    }
    return count;
}

// Returns 0 or why the watcher failed, and stores what `fn` returned in `result`.
static int call_beside_watcher(struct watcher *watcher, brood_fn fn, void *arg, int *result) {
    brood_group group;
    brood_group_open(&group, NULL);
    const brood_spawn_options options = {.name = "signal watcher"};
    const int spawned = brood_spawn_with(&group, watch_for_stop, watcher, &options);
    if (spawned == 0) {
        brood_scope scope;
        brood_scope_enter(&scope, BROOD_FOREVER);
        brood_scope_attach(&scope, watcher->stop);
        *result = brood_scope_exit(&scope, fn(arg));
    } else {
        brood_signals_close(watcher->watch);
    }
    brood_group_cancel(&group);
    return brood_group_join(&group, spawned);
}

int brood_until_signal(brood_fn fn, void *arg, int *caught) {
    if (caught != NULL) *caught = 0;
    int signals[2];
    const size_t count = signals_not_ignored(signals);
    if (count == 0) return fn(arg);

    struct watcher watcher = {0};
    int result = 0;
    int error = brood_token_create(&watcher.stop);
    if (error == 0) error = brood_signals_open(&watcher.watch, signals, count);
    if (error == 0) error = call_beside_watcher(&watcher, fn, arg, &result);
    brood_token_release(watcher.stop);

    if (caught != NULL) *caught = watcher.caught;
    // If the caller's own cancellation cut the watcher short, only `fn` knows what that means.
    if (error == -ECANCELED) return result;
    if (error < 0) return error;
    return result == -ECANCELED && watcher.caught != 0 ? 0 : result;
}

struct main_call {
    brood_fn fn;
    void *arg;
    int caught;
};

static int call_main(void *arg) {
    struct main_call *const call = arg;
    return brood_until_signal(call->fn, call->arg, &call->caught);
}

int brood_run_until_signal(const brood_config *config, brood_fn main_task, void *arg, int *caught) {
    struct main_call call = {.fn = main_task, .arg = arg};
    const int result = brood_run(config, call_main, &call);
    if (caught != NULL) *caught = call.caught;
    return result;
}

// The observer while the program changes the process under it: its libraries, limits and handlers.
#include "text.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static brood_runtime *start_tracing(void) {
    brood_config config = *test_config();
    config.trace_file = test_path("trace.json");
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, &config));
    return runtime;
}

static void await_in_trace(const char *part) {
    for (char text[4096] = ""; !strstr(text, part); usleep(1000)) {
        FILE *const file = fopen(test_path("trace.json"), "re");
        REQUIRE(file != NULL);
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
}

static void *load(const char *path) {
    void *const plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin != NULL);
    return plugin;
}

static void submit_from(brood_runtime *runtime, void *plugin, const char *function) {
    REQUIRE_OK(brood_runtime_submit(runtime, (brood_fn)dlsym(plugin, function), NULL, NULL));
}

static _Atomic(void *) doomed_plugin;

// The observer's first allocation comes just after it has looked up the file of a task that ended.
static void *allocate_and_unload(void *context, size_t size) {
    (void)context;
    char thread[16] = "";
    pthread_getname_np(pthread_self(), thread, sizeof thread);
    void *const plugin =
        strcmp(thread, "brood-observer") == 0 ? atomic_exchange(&doomed_plugin, NULL) : NULL;
    if (plugin) CHECK_OK(dlclose(plugin));
    return malloc(size);
}

static void release(void *context, void *block, size_t size) {
    (void)context, (void)size;
    free(block);
}

THREAD_TEST(a_plugin_may_be_unloaded_while_its_ended_task_is_being_traced, .workers = 1,
            .isolated = true) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate_and_unload, .release = release});
    brood_runtime *const runtime = start_tracing();
    doomed_plugin = load(FIRST_PLUGIN);
    submit_from(runtime, doomed_plugin, "first_task");
    await_in_trace("\"then\":\"returned\"");
    CHECK(doomed_plugin == NULL);
    brood_runtime_destroy(runtime);
}

THREAD_TEST(a_plugin_in_the_place_of_another_is_traced_under_its_own_names, .workers = 1) {
    brood_runtime *const runtime = start_tracing();
    void *plugin = load(FIRST_PLUGIN);
    submit_from(runtime, plugin, "first_task");
    await_in_trace("\"first_task\"");
    CHECK_OK(dlclose(plugin));
    plugin = load(SECOND_PLUGIN);
    submit_from(runtime, plugin, "task_of_the_second_plugin");
    await_in_trace("\"task_of_the_second_plugin\"");
    brood_runtime_destroy(runtime);
    CHECK_OK(dlclose(plugin));
}

// Some sandboxes do that, and then poll(2) refuses even the descriptors that are open.
THREAD_TEST(the_observer_answers_and_stops_with_no_descriptors_allowed, .workers = 1,
            .config.dump_signal = SIGUSR1, .config.stall_limit = BROOD_MS(8), .isolated = true) {
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, test_config()));
    const uint64_t limit = test_set_limit(RLIMIT_NOFILE, 0);
    for (unsigned round = 1; round <= 2; round++) { // the first may end a poll that began earlier
        kill(getpid(), SIGUSR1);
        while (test_logged("task dump:") < round) usleep(1000);
    }
    brood_runtime_destroy(runtime);
    test_set_limit(RLIMIT_NOFILE, limit);
}

static atomic_int urgent_signals;

static void count_signal(int signal) {
    (void)signal;
    urgent_signals++;
}

struct usurper {
    atomic_int stage;
    struct sigaction found;
};

// With the signal blocked, the dump waits for its answer while this changes the action.
static int replace_the_dumps_handler(void *arg) {
    struct usurper *const usurper = arg;
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_BLOCK, &urgent, NULL);
    usurper->stage = 1;
    while (usurper->found.sa_handler == SIG_DFL) sigaction(SIGURG, NULL, &usurper->found);
    signal(SIGURG, count_signal);
    pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);
    usurper->stage = 2;
    hog_until(&usurper->stage, 3);
    return 0;
}

THREAD_TEST(a_handler_set_during_a_dump_stays_and_may_be_undone, .workers = 1, .isolated = true) {
    struct usurper usurper = {0};
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, test_config()));
    REQUIRE_OK(brood_runtime_submit(runtime, replace_the_dumps_handler, &usurper,
                                    &(brood_spawn_options){.name = "usurper"}));
    while (usurper.stage == 0) usleep(100);
    while (usurper.stage == 1) dump_of(runtime);
    const int before = urgent_signals;
    raise(SIGURG);
    CHECK_EQ(urgent_signals, before + 1);

    // The dump's handler, now put back, must not take itself for the host's.
    sigaction(SIGURG, &usurper.found, NULL);
    dump_when(runtime, "usurper", "at brood__task_entry");
    raise(SIGURG);
    usurper.stage = 3;
    brood_runtime_destroy(runtime);
}

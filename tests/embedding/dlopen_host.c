// A host that does not link the library: it loads it, runs a task on a thread that is older than
// the library, and unloads it while that thread is still alive. Then it loads a plug-in.
// Usage: dlopen-host LIBRARY PLUGIN
#include <brood/brood.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;
static pthread_barrier_t next_step;

static void *find(const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    if (symbol) return symbol;
    (void)fprintf(stderr, "%s: %s\n", name, dlerror());
    abort();
}

#define CALL(function) ((__typeof__(&(function)))find(#function))

static int sleep_and_fail(void *unused) {
    (void)unused;
    const int result = CALL(brood_sleep)(BROOD_MS(1));
    return result < 0 ? result : CALL(brood_fail)(-EDOM, "left for the thread's end to free");
}

static void *run_when_loaded(void *result) {
    pthread_barrier_wait(&next_step);
    *(int *)result = CALL(brood_run)(&(brood_config){.workers = 2}, sleep_and_fail, NULL);
    pthread_barrier_wait(&next_step);
    pthread_barrier_wait(&next_step);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3 || pthread_barrier_init(&next_step, NULL, 2) != 0) return EXIT_FAILURE;
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        int result = 0;
        if (pthread_create(&thread, NULL, run_when_loaded, &result) != 0) return EXIT_FAILURE;
        library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        printf("loaded version %s\n", CALL(brood_version)());
        pthread_barrier_wait(&next_step);
        pthread_barrier_wait(&next_step);
        dlclose(library);
        pthread_barrier_wait(&next_step);
        pthread_join(thread, NULL);
        printf("the task returned %d\n", result);
        if (result != -EDOM) return EXIT_FAILURE;
    }
    library = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
    return *(const int *)find("plugin_result") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

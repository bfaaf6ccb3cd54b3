// Names a case that hangs. The thread lasts for one case, so the harness forks with one thread.
#include "internal.h"
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DEFAULT_SECONDS = 60 };

static struct {
    pthread_t thread;
    sem_t started, finished;
    const char *name;
    long seconds;
} watchdog;

static void *watch(void *arg) {
    (void)arg;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += watchdog.seconds;
    sem_post(&watchdog.started);
    if (watchdog.seconds == 0) return NULL;
    while (sem_timedwait(&watchdog.finished, &limit) != 0) {
        if (errno == EINTR) continue;
        (void)fprintf(stderr, "%s hung: no end after %ld s\n", watchdog.name, watchdog.seconds);
        print_note();
        abort();
    }
    return NULL;
}

void watchdog_start(const char *name) {
    watchdog.seconds = (long)test_setting("TEST_TIMEOUT", DEFAULT_SECONDS);
    watchdog.name = name;
    sem_init(&watchdog.started, 0, 0);
    sem_init(&watchdog.finished, 0, 0);

    // The thread must take none of the signals that a case sends to its process.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    watchdog.thread = test_thread_start(watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (sem_wait(&watchdog.started) != 0) {
    }
}

void watchdog_stop(void) {
    sem_post(&watchdog.finished);
    test_thread_join(watchdog.thread);
}

#include "observe/runtimes.h"

__attribute__((used)) struct link *brood__runtimes; // newest first

static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
    pthread_mutex_lock(&listing);
}

static void unlock(void) {
    pthread_mutex_unlock(&listing);
}

__attribute__((constructor)) static void keep_lock_across_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

void brood__runtimes_add(struct brood_runtime *runtime) {
    lock();
    list_add(&brood__runtimes, &runtime->listing);
    unlock();
}

void brood__runtimes_remove(struct brood_runtime *runtime) {
    lock();
    if (runtime->listing.referrer) list_remove(&runtime->listing);
    unlock();
}

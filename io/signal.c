// Signal watches.
//
// One handler serves every watch. It may run on any thread, so it only walks a list, sets a bit in
// each watch that wants the signal, and writes to that watch's eventfd, which the waiter reads.
//
// Opening and closing change the list under a mutex, with single stores that leave it walkable.
// Handlers count themselves in and out, and a closer frees its watch only after it has unlinked it
// and then seen that count at zero. Both sides are sequentially consistent, so a handler that the
// closer missed cannot find the watch.
#include "io/signal.h"

#include "io/operation.h"

#include <brood/brood.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

enum { LAST_SIGNAL = 64 };

struct brood_signals {
    _Atomic(brood_signals *) next;
    uint64_t wanted;          // one bit for each signal; fixed once the watch is linked
    _Atomic uint64_t pending; // set by the handler, cleared by a waiter
    int bell;                 // an eventfd, written after each bit is set
};

static struct {
    pthread_mutex_t lock;
    _Atomic(brood_signals *) first;
    atomic_uint handlers_running;
    uint64_t caught; // the signals whose action is ours
    struct sigaction earlier[LAST_SIGNAL + 1];
} watches = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t bit_of(int number) {
    return UINT64_C(1) << (number - 1);
}

static int lowest_of(uint64_t signals) {
    return __builtin_ctzll(signals) + 1;
}

static void on_signal(int number) {
    const int interrupted_errno = errno;
    atomic_fetch_add(&watches.handlers_running, 1);
    for (brood_signals *watch = watches.first; watch != NULL; watch = watch->next) {
        if ((watch->wanted & bit_of(number)) == 0) continue;
        atomic_fetch_or(&watch->pending, bit_of(number));
        eventfd_write(watch->bell, 1);
    }
    atomic_fetch_sub(&watches.handlers_running, 1);
    errno = interrupted_errno;
}

// An action that the host set while we were watching is newer than the one we saved, so it stays.
static void restore_action(int number) {
    struct sigaction current;
    sigaction(number, NULL, &current);
    if (current.sa_handler == on_signal) sigaction(number, &watches.earlier[number], NULL);
}

// Makes the signals that we catch those that the list wants. Needs the lock.
static void update_actions(void) {
    uint64_t wanted = 0;
    for (const brood_signals *watch = watches.first; watch != NULL; watch = watch->next)
        wanted |= watch->wanted;

    struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    for (uint64_t changed = wanted ^ watches.caught; changed != 0; changed &= changed - 1) {
        const int number = lowest_of(changed);
        if (wanted & bit_of(number))
            sigaction(number, &ours, &watches.earlier[number]);
        else
            restore_action(number);
    }
    watches.caught = wanted;
}

static void lock_watches(void) {
    pthread_mutex_lock(&watches.lock);
}

static void unlock_watches(void) {
    pthread_mutex_unlock(&watches.lock);
}

// A forked child has no task to wait on its parent's watches, which would swallow its signals.
static void forget_watches(void) {
    watches.first = NULL;
    watches.handlers_running = 0;
    update_actions();
    unlock_watches();
}

static void prepare_for_forks(void) {
    pthread_atfork(lock_watches, unlock_watches, forget_watches);
}

// A fault's handler returns to the instruction that faulted. sigaddset() refuses libc's own.
static bool can_wait_for(int number) {
    static const int refused[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        if (number == refused[i]) return false;
    sigset_t probe;
    sigemptyset(&probe);
    return number <= LAST_SIGNAL && sigaddset(&probe, number) == 0;
}

int brood_signals_open(brood_signals **watch, const int *signals, size_t count) {
    *watch = NULL;
    if (count == 0) return brood_fail(-EINVAL, "a watch needs at least one signal");
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (!can_wait_for(signals[i]))
            return brood_fail(-EINVAL, "signal %d cannot be waited for", signals[i]);
        wanted |= bit_of(signals[i]);
    }

    brood_signals *const opened = brood_allocate(sizeof *opened);
    if (opened == NULL) return brood_fail(-ENOMEM, "no memory for a signal watch");
    const int bell =
        brood__descriptor_created(result_of(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), KIND_DEVICE);
    if (bell < 0) {
        brood_release(opened, sizeof *opened);
        return brood_errors_wrap(bell, "no descriptor for a signal watch");
    }
    *opened = (brood_signals){.wanted = wanted, .bell = bell};

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    lock_watches();
    opened->next = watches.first;
    watches.first = opened;
    update_actions();
    unlock_watches();
    *watch = opened;
    return 0;
}

int brood__signals_bell(const brood_signals *watch) {
    return watch->bell;
}

int brood__signals_take(brood_signals *watch) {
    uint64_t pending = watch->pending;
    do {
        if (pending == 0) return 0;
    } while (!atomic_compare_exchange_weak(&watch->pending, &pending, pending & (pending - 1)));
    // One read of the bell may have covered several signals, and another task may be waiting.
    if ((pending & (pending - 1)) != 0) eventfd_write(watch->bell, 1);
    return lowest_of(pending);
}

int brood_signals_wait(brood_signals *watch) {
    int number = 0;
    while (number == 0) {
        eventfd_t rings;
        const int result = brood_read(watch->bell, &rings, sizeof rings);
        if (result < 0) return result;
        number = brood__signals_take(watch);
    }
    return number;
}

void brood_signals_close(brood_signals *watch) {
    if (watch == NULL) return;
    lock_watches();
    _Atomic(brood_signals *) *link = &watches.first;
    while (*link != watch) link = &(*link)->next;
    *link = watch->next;
    update_actions();
    unlock_watches();

    while (watches.handlers_running != 0) sched_yield();
    brood_close(watch->bell);
    brood_release(watch, sizeof *watch);
}

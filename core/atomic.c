// The system calls behind core/atomic.h. None of them changes errno.
#include "core/atomic.h"

#include "core/panic.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool brood__fences_asymmetric;

static bool membarrier(int command) {
    const int saved = errno;
    const bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
    errno = saved;
    return done;
}

// Registering takes microseconds while the process has one thread, and an RCU grace period later.
__attribute__((constructor)) static void register_fences(void) {
    store_ordered(&brood__fences_asymmetric, membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
}

void brood__fences_recheck(void) {
    if (load_relaxed(&brood__fences_asymmetric) &&
        !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
        store_ordered(&brood__fences_asymmetric, false);
    }
}

void brood__fence_heavy(void) {
    if (!load_relaxed(&brood__fences_asymmetric)) {
        fence_full();
    } else if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
        brood__panic("membarrier(2) was allowed when the runtime started, and is now refused");
    }
}

void brood__thread_yield(void) {
    sched_yield();
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value) {
    const int saved = errno;
    syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
    errno = saved;
}

void brood__futex_wait(_Atomic uint32_t *word, uint32_t unchanged) {
    futex(word, FUTEX_WAIT_PRIVATE, unchanged);
}

void brood__futex_wake_all(_Atomic uint32_t *word) {
    futex(word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

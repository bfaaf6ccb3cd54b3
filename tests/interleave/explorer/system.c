// The system as core/ sees it in the explorer: a driver with no I/O, futexes, mutexes and a clock.
#include "system.h"

#include "core/overflow.h"
#include "core/runtime.h"
#include "internal.h"

// Each worker's would otherwise cost a search for the C++ runtime.
struct exception_state *__cxa_get_globals(void);
struct exception_state *__cxa_get_globals(void) {
    static struct exception_state none;
    return &none;
}

int model_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    virtual_now += BROOD_US(1);
    *time = (struct timespec){virtual_now / BROOD_SEC(1), virtual_now % BROOD_SEC(1)};
    return 0;
}

void *model_mmap(size_t size) {
    return memory_map(size);
}

int model_munmap(void *base, size_t size) {
    (void)base;
    memory_unmap(size);
    return 0;
}

int model_advise(int result, void *base, size_t size, int advice) {
    (void)base, (void)size, (void)advice;
    return result;
}

void model_abort(void) {
    explorer_fail("panic");
}

void model_futex_wait(_Atomic uint32_t *word, uint32_t unchanged) {
    thread_may_be_preempted(NULL);
    if (atomic_load(word) == unchanged) thread_block(word, BROOD_FOREVER, "a futex");
}

void model_futex_wake_all(_Atomic uint32_t *word) {
    thread_may_be_preempted(NULL);
    threads_unblock(word);
}

static _Atomic uint32_t *lock_word(pthread_mutex_t *mutex) {
    return (_Atomic uint32_t *)(void *)mutex;
}

int model_mutex_lock(pthread_mutex_t *mutex) {
    while (exchange(lock_word(mutex), 1)) thread_block(mutex, BROOD_FOREVER, "a pthread mutex");
    return 0;
}

int model_mutex_unlock(pthread_mutex_t *mutex) {
    store_release(lock_word(mutex), 0);
    threads_unblock(mutex);
    return 0;
}

int model_thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *arg) {
    (void)name;
    *thread = explorer_start(main, arg);
    return 0;
}

int model_thread_join(pthread_t thread, void **result) {
    (void)result;
    explorer_join((unsigned)thread);
    return 0;
}

unsigned model_cpus_available(cpu_set_t *allowed) {
    CPU_ZERO(allowed);
    return THREADS_MAX;
}

void model_fences_recheck(void) {}
void model_overflow_watch(void) {}
void model_overflow_unwatch(void) {}

bool model_signal_stack_open(void **stack) {
    *stack = NULL;
    return true;
}

void model_signal_stack_close(void *stack) {
    (void)stack;
}

struct model_driver {
    struct driver driver;
    atomic_bool woken;
};

static atomic_bool *woken(struct driver *driver) {
    return &container_of(driver, struct model_driver, driver)->woken;
}

static void driver_close(struct driver *driver) {
    brood_release(driver, sizeof(struct model_driver));
}

static bool driver_poll(struct driver *driver) {
    (void)driver;
    return false;
}

static void driver_wait(struct driver *driver, brood_time until) {
    if (exchange(woken(driver), false)) return;
    thread_block(driver, until, "a wake-up");
    exchange(woken(driver), false);
}

static void driver_wake(struct driver *driver) {
    exchange(woken(driver), true);
    threads_unblock(driver);
}

int model_driver_open(struct worker *worker) {
    static const struct driver_methods methods = {.open = model_driver_open,
                                                  .close = driver_close,
                                                  .poll = driver_poll,
                                                  .wait = driver_wait,
                                                  .wake = driver_wake};
    struct model_driver *const driver = brood_allocate(sizeof *driver);
    *driver = (struct model_driver){.driver.methods = &methods};
    worker->driver = &driver->driver;
    return 0;
}

struct main_task {
    void (*body)(void *);
    void *arg;
};

static int run_in_focus(void *arg) {
    const struct main_task *const task = arg;
    EXPECT(brood_sleep(BROOD_US(100)) == 0);
    explorer_focus(true);
    task->body(task->arg);
    explorer_focus(false);
    return 0;
}

void explorer_run(unsigned workers, void (*main_task)(void *), void *arg) {
    explorer_focus(false);
    const brood_config config = {.workers = workers, .stack_size = 64 << 10};
    EXPECT(brood_run(&config, run_in_focus, &(struct main_task){main_task, arg}) == 0);
}

#include "core/checkers.h"

#include "core/runtime.h"
#include "core/valgrind.h"

// Each is NULL unless the program has that sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define WEAK __attribute__((weak))
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
WEAK void __lsan_register_root_region(const void *start, size_t size);
WEAK void __lsan_unregister_root_region(const void *start, size_t size);
WEAK void __tsan_acquire(void *address);
// NOLINTEND(bugprone-reserved-identifier)

// The stack on which this thread runs its workers. ASan tells its bounds to whatever comes next.
static _Thread_local struct {
    struct stack_bounds bounds;
    bool just_left;
} own_stack;

static struct stack_bounds bounds_of(const struct task *task) {
    return (struct stack_bounds){task->stack_bottom,
                                 (size_t)((const char *)task - task->stack_bottom)};
}

// Not inlined, because a task that moves arrives on another thread than it left.
static NOINLINE void arrive(void *fake_stack) {
    struct stack_bounds left;
    __sanitizer_finish_switch_fiber(fake_stack, &left.bottom, &left.size);
    if (own_stack.just_left) own_stack.bounds = left;
    own_stack.just_left = false;
}

void brood__asan_first_arrival(void) {
    arrive(NULL);
}

NOINLINE void brood__asan_switch(struct worker *worker, struct context *from, struct task *next) {
    own_stack.just_left = from == &worker->context;
    void **const fake_stack = own_stack.just_left
                                  ? &worker->fake_stack
                                  : &container_of(from, struct task, context)->fake_stack;
    const struct stack_bounds to = next ? bounds_of(next) : own_stack.bounds;
    __sanitizer_start_switch_fiber(fake_stack, to.bottom, to.size);
    context_switch(from, next ? &next->context : &worker->context);
    arrive(*fake_stack);
}

// ASan frees a fiber's fake stack only when the fiber leaves for good, so act that out.
static void free_fake_stack(const struct task *task) {
    void *own = NULL;
    struct stack_bounds bounds = bounds_of(task);
    __sanitizer_start_switch_fiber(&own, bounds.bottom, bounds.size);
    __sanitizer_finish_switch_fiber(task->fake_stack, &bounds.bottom, &bounds.size);
    __sanitizer_start_switch_fiber(NULL, bounds.bottom, bounds.size);
    __sanitizer_finish_switch_fiber(own, NULL, NULL);
}

// LeakSanitizer looks for pointers only on the stacks that are running, unless it is told of more.
// A task's root takes in the struct, which alone points to its errors and locals.
static size_t root_size(const struct task *task) {
    return bounds_of(task).size + sizeof *task;
}

void brood__checkers_add_stack(struct task *task) {
    task->valgrind_id =
        (unsigned)valgrind_ask(VALGRIND_ADD_STACK, (uintptr_t)task->stack_bottom, (uintptr_t)task);
    if (__lsan_register_root_region)
        __lsan_register_root_region(task->stack_bottom, root_size(task));
}

void brood__checkers_remove_stack(struct task *task) {
    const struct stack_bounds stack = bounds_of(task);
    valgrind_ask(VALGRIND_REMOVE_STACK, task->valgrind_id, 0);
    // Memcheck forbids what lay below the stack pointer, where the cell's next task may sit.
    valgrind_ask(VALGRIND_MAKE_DEFINED, (uintptr_t)stack.bottom, stack.size);
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(stack.bottom, root_size(task));
    if (!asan_present()) return;
    // The frames that never returned have left their red zones poisoned.
    const char *const in_use = task->context.stack_pointer;
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(in_use, (size_t)((const char *)task - in_use));
    if (task->fake_stack) free_fake_stack(task);
}

static struct stack_bounds thread_stack(void) {
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct stack_bounds){bottom, size};
}

void brood__checkers_open_worker(struct worker *worker) {
    if (!BROOD_TSAN && __tsan_acquire && worker->index == 0) {
        brood__runtime_log(worker->runtime, "ThreadSanitizer will report false races, unless Brood "
                                            "too is built for it: -Db_sanitize=thread");
    }
    if (!__lsan_register_root_region) return;
    worker->leak_root = thread_stack();
    if (worker->leak_root.size)
        __lsan_register_root_region(worker->leak_root.bottom, worker->leak_root.size);
}

void brood__checkers_close_worker(struct worker *worker) {
    if (worker->leak_root.size)
        __lsan_unregister_root_region(worker->leak_root.bottom, worker->leak_root.size);
}

// Telling memory checkers about task stacks. AddressSanitizer, LeakSanitizer and Valgrind are found
// at run time, so a program can use them with an ordinary build of the library. ThreadSanitizer
// must see the library's atomics, and so takes a build of its own (see core/context.h).
#pragma once
#include "core/worker.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size)
    __attribute__((weak));

ALWAYS_INLINE bool asan_present(void) {
    return __sanitizer_start_switch_fiber != NULL;
}

// Is context_switch() from the worker's running task or own stack to `next`, or if that is NULL to
// the worker's own stack.
void brood__asan_switch(struct worker *worker, struct context *from, struct task *next);

// The first thing to do on a new stack.
void brood__asan_first_arrival(void);

void brood__checkers_add_stack(struct task *task);
void brood__checkers_remove_stack(struct task *task);

// On a worker's own thread, before its first task and after its last.
void brood__checkers_open_worker(struct worker *worker);
void brood__checkers_close_worker(struct worker *worker);

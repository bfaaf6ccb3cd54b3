#include "core/context.h"

#include "core/panic.h"

#if BROOD_ASAN
#include <sanitizer/asan_interface.h>
#endif

// The personality routine of a task's outermost frame. An unwinder only gets this far if nothing in
// the task has caught its exception, and no frame has been unwound yet, so a core file shows the
// throw.
void brood__task_personality(void);
__attribute__((used)) void brood__task_personality(void) {
    brood__panic("an exception escaped the task, or it tried to end its thread");
}

// The first jump to a context lands here, with that context as the first argument. The undefined
// return address tells debuggers and profilers that the stack ends.
void brood__task_entry(void);
__asm__(".pushsection .text\n"
        ".globl brood__task_entry\n"
        ".hidden brood__task_entry\n"
        ".type brood__task_entry, %function\n"
        ".p2align 4\n"
        "brood__task_entry:\n"
        ".cfi_startproc\n"
        ".cfi_personality 0x1b, brood__task_personality\n" // a 4-byte offset from here
#if defined(__x86_64__)
        ".cfi_undefined rip\n"
        "call brood__task_main\n"
        "ud2\n"
#else
        ".cfi_undefined x30\n"
        "hint 36\n" // bti j
        "bl brood__task_main\n"
        "brk 0\n"
#endif
        ".cfi_endproc\n"
        ".size brood__task_entry, . - brood__task_entry\n"
        ".popsection\n");

void brood__context_create(struct context *context, void *bottom, void *top) {
    *context = (struct context){.stack_pointer = top, .resume_at = (void *)brood__task_entry};
#if BROOD_ASAN
    context->stack_bottom = bottom;
    context->stack_size = (size_t)((char *)top - (char *)bottom);
#endif
#if BROOD_TSAN
    context->fiber = __tsan_create_fiber(0);
#endif
    (void)bottom;
}

void brood__context_destroy(struct context *context) {
#if BROOD_ASAN
    // The frames that never returned have left their red zones poisoned.
    const char *const top = (const char *)context->stack_bottom + context->stack_size;
    __asan_unpoison_memory_region(context->stack_pointer,
                                  (size_t)(top - (char *)context->stack_pointer));
    if (context->fake_stack) { // ASan frees one only when its fiber leaves for good: act that out
        void *own = NULL;
        const void *bottom = NULL;
        size_t size = 0;
        __sanitizer_start_switch_fiber(&own, context->stack_bottom, context->stack_size);
        __sanitizer_finish_switch_fiber(context->fake_stack, &bottom, &size);
        __sanitizer_start_switch_fiber(NULL, bottom, size);
        __sanitizer_finish_switch_fiber(own, NULL, NULL);
    }
#endif
#if BROOD_TSAN
    __tsan_destroy_fiber(context->fiber);
#endif
    (void)context;
}

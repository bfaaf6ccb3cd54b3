#include "core/context.h"

#include "core/panic.h"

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

void brood__context_create(struct context *context, void *top) {
    *context = (struct context){.stack_pointer = top, .resume_at = (void *)brood__task_entry};
#if BROOD_TSAN
    context->fiber = __tsan_create_fiber(0);
#endif
}

void brood__context_destroy(struct context *context) {
#if BROOD_TSAN
    __tsan_destroy_fiber(context->fiber);
#endif
    (void)context;
}

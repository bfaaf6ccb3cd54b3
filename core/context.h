// Switching between stacks, on x86-64 and aarch64, with ThreadSanitizer told.
//
// The switch is inline and declares every register clobbered, so the compiler saves only what is
// live, and it jumps rather than returns, which keeps the processor's return predictor in step.
#pragma once
#include "core/compiler.h"

#include <stdint.h>

#if BROOD_TSAN
#include <sanitizer/tsan_interface.h>
#endif

struct context {
    void *stack_pointer, *frame_pointer, *resume_at; // this order is known to context_jump()
#if BROOD_TSAN
    void *fiber;
#endif
};

struct stack_bounds {
    const void *bottom;
    size_t size;
};

// Makes the first switch to `context` call brood__task_main() on the stack below `top`.
void brood__context_create(struct context *context, void *top);
void brood__context_destroy(struct context *context);

// The outermost function on a task's stack.
__attribute__((noreturn, used)) void brood__task_main(struct context *context);

// For its last few instructions a switch is on one stack and in another's code, so it tells a
// profiler that samples it there to unwind no further. The trap that follows the jump never runs:
// it lies just before `resume_at`, where unwinders look for a suspended frame's rules.
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define UNWINDING_STOPS(return_register)                                                           \
    ".cfi_remember_state\n\t.cfi_undefined " return_register "\n\t"
#define UNWINDING_RESUMES ".cfi_restore_state\n\t"
#else
#define UNWINDING_STOPS(return_register)
#define UNWINDING_RESUMES
#endif

#if defined(__x86_64__)

#ifdef __AVX512F__
#define CLOBBER_AVX512                                                                             \
    "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",      \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7",
#else
#define CLOBBER_AVX512
#endif
#ifdef __APX_F__
#error "context_jump() does not declare the APX registers clobbered: build with -mno-apxf"
#endif

ALWAYS_INLINE void context_jump(struct context *from, struct context *to) {
    // clang-format off
    __asm__ volatile("leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rsp, (%0)\n\t"
                     "movq %%rbp, 8(%0)\n\t"
                     "movq %%rax, 16(%0)\n\t"
                     UNWINDING_STOPS("%%rip")
                     "movq 8(%1), %%rbp\n\t"
                     "movq (%1), %%rsp\n\t"
                     "jmp *16(%1)\n\t"
                     UNWINDING_RESUMES
                     "int3\n"
                     "1:"
                     : "+S"(from), "+D"(to)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                       "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
                       CLOBBER_AVX512 "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)",
                       "st(7)", "cc", "memory");
    // clang-format on
}

typedef struct {
    uint32_t sse; // MXCSR
    uint16_t x87; // the control word
} float_modes;

ALWAYS_INLINE void float_modes_save(float_modes *modes) {
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(modes->sse), "=m"(modes->x87));
}

// Writing these registers their present values takes a cycle or two, where reading them to compare
// would take a dozen.
ALWAYS_INLINE void float_modes_restore(const float_modes *modes) {
    enum { X87_ALL_MASKED = 0x3f };
    // Another task's status flag must not trap under this task's masks.
    if (unlikely(~modes->x87 & X87_ALL_MASKED)) __asm__ volatile("fnclex");
    __asm__ volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(modes->sse), "m"(modes->x87));
}

#elif defined(__aarch64__)

ALWAYS_INLINE void context_jump(struct context *from, struct context *to) {
    register struct context *to_register __asm__("x0") = to;
    register struct context *from_register __asm__("x1") = from;
    // clang-format off
    __asm__ volatile("adr x3, 1f\n\t"
                     "mov x2, sp\n\t"
                     "stp x2, x29, [x1]\n\t"
                     "str x3, [x1, 16]\n\t"
                     UNWINDING_STOPS("x30")
                     "ldp x2, x29, [x0]\n\t"
                     "ldr x3, [x0, 16]\n\t"
                     "mov sp, x2\n\t"
                     "br x3\n\t"
                     UNWINDING_RESUMES
                     "brk 0\n"
                     "1: hint 36" // bti j
                     : "+r"(to_register), "+r"(from_register)
                     :
                     : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
                       "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",
                       "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6",
                       "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17",
                       "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28",
                       "v29", "v30", "v31", "cc", "memory");
    // clang-format on
}

// FPCR.
typedef uint64_t float_modes;

ALWAYS_INLINE void float_modes_save(float_modes *modes) { // NOLINT(readability-non-const-parameter)
    __asm__ volatile("mrs %0, fpcr" : "=r"(*modes));
}

ALWAYS_INLINE void float_modes_restore(const float_modes *modes) {
    float_modes present = 0;
    float_modes_save(&present);
    if (unlikely(present != *modes)) __asm__ volatile("msr fpcr, %0" : : "r"(*modes));
}

#else
#error "Brood runs on x86-64 and aarch64"
#endif

// Returns when something switches back to `from`.
ALWAYS_INLINE void context_switch(struct context *from, struct context *to) {
#if BROOD_TSAN
    from->fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->fiber, 0);
#endif
    context_jump(from, to);
}

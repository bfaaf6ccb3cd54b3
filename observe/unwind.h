// Backtraces of any stack in the process. Stacks are only peeked at, so one that changes meanwhile
// gives a short backtrace and does no harm. Safe in a signal handler.
#pragma once
#include "core/compiler.h"
#include "observe/peek.h"

enum { FRAMES_MAX = 64 };

struct registers {
    uintptr_t instruction, stack, frame;
    uintptr_t link;     // aarch64's x30, or 0 if unknown
    bool frame_unknown; // as for a thread in a system call; the stack is searched for it
};

struct backtrace {
    unsigned depth;
    bool complete;                // it reaches the start of the stack, or FRAMES_MAX
    uintptr_t frames[FRAMES_MAX]; // innermost first; each lies inside the instruction under way
};

void brood__unwind(const struct peeker *peeker, struct registers registers,
                   struct backtrace *backtrace);

// The caller's own registers. They are of use only until it returns.
ALWAYS_INLINE struct registers registers_here(void) {
    struct registers here = {0};
#if defined(__x86_64__)
    __asm__ volatile("leaq (%%rip), %%rax\n\tmovq %%rsp, %%rcx\n\tmovq %%rbp, %%rdx"
                     : "=a"(here.instruction), "=c"(here.stack), "=d"(here.frame));
#else
    __asm__ volatile("mov %2, x29\n\tadr %0, .\n\tmov %1, sp"
                     : "=r"(here.instruction), "=r"(here.stack), "=r"(here.frame));
#endif
    return here;
}

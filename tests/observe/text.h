// Taking a task dump as text, and picking it apart.
#pragma once
#include "tasks.h"

// Keeps a function in backtraces, along with a caller that ends by calling it.
#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL(result) keep_frame(result)

static inline int keep_frame(int result) {
    __asm__ volatile("" : "+r"(result));
    return result;
}

// Each of these returns text that lasts until the same function is next called.

const char *dump_of(const brood_runtime *runtime);

// Dumps until the named task's entry contains `part`, and returns that dump.
const char *dump_when(const brood_runtime *runtime, const char *name, const char *part);

// The named task's line, with its indentation, and its backtrace; or "".
const char *entry_of(const char *dump, const char *name);

// Formats text to look for.
const char *text_of(const char *format, ...) BROOD_PRINTF(1, 2);

unsigned count_of(const char *text, const char *part);

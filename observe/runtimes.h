// The process's runtimes, listed where a debugger can find them (observe/brood-gdb.py).
#pragma once
#include "core/runtime.h"

void brood__runtimes_add(struct brood_runtime *runtime);

// Does nothing for a runtime that was never added.
void brood__runtimes_remove(struct brood_runtime *runtime);

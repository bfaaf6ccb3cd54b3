// Stopping the process for a bug in the caller.
#pragma once
#include <brood/base.h>

// Prints "brood: task NAME: message" to standard error and aborts.
__attribute__((cold, noreturn)) void brood__panic(const char *format, ...) BROOD_PRINTF(1, 2);

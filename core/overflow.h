// Turning a fault in a stack's guard into a message that names the task. Other faults go to
// whatever handler the host had.
#pragma once
#include <stdbool.h>

// Counted: the handler is installed by the first call and removed by the last.
void brood__overflow_watch(void);
void brood__overflow_unwatch(void);

// The handler needs a stack of its own on each thread that runs tasks. If the calling thread has
// none, this maps one into `*stack`. Returns false if it cannot.
bool brood__signal_stack_open(void **stack);
void brood__signal_stack_close(void *stack);

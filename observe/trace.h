// The trace file: the workers' events, in the JSON Trace Event Format that Perfetto opens.
// For one thread at a time.
#pragma once
#include "core/runtime.h"

struct trace;

// Creates the config's `trace_file`, and gives each worker's recorder a ring. What goes wrong later
// is told to `log`. Returns 0 or an error made with brood_fail().
int brood__trace_open(struct trace **opened, const struct brood_runtime *runtime, brood_log_fn log,
                      void *log_context);

// Moves what is in the rings to the file.
void brood__trace_drain(struct trace *trace);

// Finishes the file, once the workers have stopped. NULL is ignored.
void brood__trace_close(struct trace *trace);

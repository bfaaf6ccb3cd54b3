/// @file
/// Task dumps: what every task is doing, and where.
#pragma once
#include <brood/runtime.h>

#include <stdio.h>

BROOD_BEGIN_DECLS

/// The form of a task dump.
typedef enum {
    BROOD_DUMP_TEXT, ///< An indented tree, for people.
    BROOD_DUMP_JSON  ///< One object, for programs.
} brood_dump_format;

/// Writes the tree of groups and tasks to `stream`, and flushes it. Each task comes with its name,
/// its worker, what it waits on and for how long, its deadline and its backtrace. Returns 0,
/// -EINVAL, -ENOMEM, or the error of a failed write. Any thread, but not a signal handler: see
/// `dump_signal` in brood_config.
///
/// It stops no worker and needs none to answer, so it works when they are stuck. Tasks that start
/// or end meanwhile may be missing. A worker that is running a task gets a SIGURG, which the
/// library handles. It never switches and ignores cancellation; a task that calls it holds its
/// worker until it returns.
BROOD_API int brood_runtime_dump(const brood_runtime *runtime, brood_dump_format format,
                                 FILE *stream);

BROOD_END_DECLS

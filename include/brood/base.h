/// @file
/// What every other header needs.
///
/// Conventions of the whole interface: an `int` result is >= 0, or a negative errno. In every
/// options struct zero means the default, and NULL means all defaults; `reserved` fields stay zero.
/// A "blocking call" may let other tasks run, and returns -ECANCELED without effect if its task is
/// cancelled. "Tasks only" calls stop the process when made outside a task. A call that makes an
/// object stores NULL when it fails, and the call that frees one ignores NULL.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BROOD_BEGIN_DECLS extern "C" {
#define BROOD_END_DECLS }
#else
#define BROOD_BEGIN_DECLS
#define BROOD_END_DECLS
#endif

// `noplt` also binds each call at load time, so the lazy binder never runs on a task's stack.
#if __has_attribute(noplt)
#define BROOD_API __attribute__((visibility("default"), noplt))
#else
#define BROOD_API __attribute__((visibility("default")))
#endif
#define BROOD_MUST_USE __attribute__((warn_unused_result))
#define BROOD_PRINTF(format_at, arguments_at)                                                      \
    __attribute__((format(printf, format_at, arguments_at)))

BROOD_BEGIN_DECLS

/// The body of a task. It fails by returning a negative errno.
typedef int (*brood_fn)(void *arg);

/// Returns the version of the library in use, such as "1.2.3". Any thread.
BROOD_API const char *brood_version(void);

BROOD_END_DECLS

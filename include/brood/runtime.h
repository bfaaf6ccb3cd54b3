/// @file
/// Running tasks: for the length of one call, as an object, or inside a host's loop.
#pragma once
#include <brood/group.h>

BROOD_BEGIN_DECLS

/// How a runtime does I/O.
typedef enum {
    BROOD_DRIVER_AUTO,     ///< What the BROOD_DRIVER variable names; else io_uring; else epoll.
    BROOD_DRIVER_IO_URING, ///< One ring per worker.
    BROOD_DRIVER_EPOLL,    ///< epoll, with file calls on the blocking pool.
    BROOD_DRIVER_SIMULATED ///< One thread, a virtual clock, and a schedule drawn from `seed`.
} brood_driver;

/// Receives one line, without its newline. Several workers may call it at once.
typedef void (*brood_log_fn)(void *context, const char *line);

/// The most workers in one runtime.
#define BROOD_WORKERS_MAX 1024

/// How to build a runtime. The means of seeing inside it, from `stall_limit` on, are off unless
/// they are set here or by the environment variable that each names.
typedef struct {
    unsigned workers;          ///< Default: the CPUs that affinity and the cgroup quota allow.
    size_t stack_size;         ///< Default: 256 KiB of address space, backed only where touched.
    bool pin_workers;          ///< Bind each worker to one of the allowed CPUs.
    bool hosted;               ///< One worker, which the host drives with brood_runtime_step().
    brood_driver driver;       ///< Default: BROOD_DRIVER_AUTO.
    unsigned ring_entries;     ///< The size of each submission queue. Default: 256.
    unsigned blocking_threads; ///< The most threads in the blocking pool. Default: 64.
    brood_time link_horizon;   ///< Link a timeout to I/O this near its deadline. Default: 1 s.
    uint64_t seed;          ///< Not 0: simulate, with this seed. Default: the BROOD_SEED variable.
    brood_log_fn log;       ///< Default: standard error under brood_run(), otherwise nowhere.
    void *log_context;      ///< Passed to `log`.
    brood_time stall_limit; ///< Log a task that holds its worker this long. Or BROOD_STALL_LIMIT.
    int dump_signal;        ///< Log a task dump on this signal. Or BROOD_DUMP_SIGNAL.
    bool measure_delays;    ///< Keep the histograms of brood_stats. Or BROOD_MEASURE_DELAYS.
    const char *trace_file; ///< Write a timeline for Perfetto to this file. Or BROOD_TRACE.
    uint64_t trace_limit;   ///< End the timeline near this many bytes. Default: 1 GiB.
    uint64_t reserved[14];
} brood_config;

/// Starts a runtime, runs `main_task(arg)` on worker 0, which is the calling thread, and stops the
/// runtime. Returns the task's result, or why the runtime could not start; brood_errors() then has
/// the messages. Any thread, but not a task.
BROOD_API int brood_run(const brood_config *config, brood_fn main_task, void *arg);

/// A set of workers that takes work from any thread.
typedef struct brood_runtime brood_runtime;

/// Starts a runtime on threads of its own, or on none if `config->hosted` is set. Returns 0 or an
/// error, which brood_errors() explains. Any thread.
BROOD_API BROOD_MUST_USE int brood_runtime_create(brood_runtime **runtime,
                                                  const brood_config *config);

/// Hands the runtime a task. Returns 0, after which `fn(arg)` runs exactly once; -ESHUTDOWN once a
/// shutdown has begun; -EINVAL; or -ENOMEM. A failure goes to the task's handle, or without one to
/// the log. Never waits. Any thread.
BROOD_API BROOD_MUST_USE int brood_runtime_submit(brood_runtime *runtime, brood_fn fn, void *arg,
                                                  const brood_spawn_options *options);

/// Refuses new tasks, gives the running ones `grace` to end, cancels the rest and waits for them.
/// Returns 0, or -ETIMEDOUT if any had to be cancelled. Later calls only wait for the first.
/// Any thread but the runtime's own tasks; for a hosted runtime, the thread that created it.
BROOD_API int brood_runtime_shutdown(brood_runtime *runtime, brood_time grace);

/// Shuts the runtime down with no grace, unless that is done, and frees it. NULL is ignored.
/// For the threads that may call brood_runtime_shutdown(), once no other call on it can begin.
BROOD_API void brood_runtime_destroy(brood_runtime *runtime);

/// Returns the caller's runtime, or NULL outside a task. Any thread.
BROOD_API brood_runtime *brood_runtime_current(void);

/// Returns the driver in use, never BROOD_DRIVER_AUTO. Any thread.
BROOD_API brood_driver brood_runtime_driver(const brood_runtime *runtime);

/// Returns how many workers the runtime has. Any thread.
BROOD_API unsigned brood_runtime_workers(const brood_runtime *runtime);

/// Returns a descriptor that polls readable when a hosted runtime needs a step, or -EINVAL if the
/// runtime is not hosted. The runtime owns it. Any thread.
BROOD_API int brood_runtime_descriptor(const brood_runtime *runtime);

/// Returns how long the host may wait on the descriptor before the next step: 0, a duration or
/// BROOD_FOREVER. Ask again after each step. For the thread that created the hosted runtime.
BROOD_API brood_time brood_runtime_timeout(const brood_runtime *runtime);

/// Runs a hosted runtime's ready tasks for a short slice, without waiting.
/// For the thread that created it, outside any task.
BROOD_API void brood_runtime_step(brood_runtime *runtime);

BROOD_END_DECLS

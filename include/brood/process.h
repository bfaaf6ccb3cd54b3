/// @file
/// Subprocesses. Like a task, a child ends before its owner goes on, and it is always reaped.
///
/// A child's "status" is its exit code, from 0 to 255, or BROOD_KILLED_BY() the signal that ended
/// it. Neither is an error.
#pragma once
#include <brood/clock.h>
#include <sys/types.h>

BROOD_BEGIN_DECLS

/// The status of a child that this signal ended.
#define BROOD_KILLED_BY(signal) (256 + (signal))

/// A child process that has not been joined yet.
typedef struct brood_process brood_process;

/// What one of a child's standard descriptors is connected to: a constant below, or
/// BROOD_STDIO_DESCRIPTOR().
typedef int brood_stdio;

enum {
    BROOD_STDIO_DEFAULT = 0, ///< Inherited, except in brood_process_run().
    BROOD_STDIO_INHERIT = 1, ///< The same as this process's.
    BROOD_STDIO_NULL = 2,    ///< /dev/null.
    BROOD_STDIO_PIPE = 3,    ///< A new pipe; brood_process_take_pipe() gives the other end.
    BROOD_STDIO_MERGE = 4    ///< For `errors` only: wherever `output` goes.
};

/// For a brood_stdio: a copy of this descriptor, which stays the caller's.
#define BROOD_STDIO_DESCRIPTOR(fd) ((fd) < 0 ? -1 : 16 + (fd))

/// Options for brood_process_spawn() and brood_process_run().
typedef struct {
    brood_stdio input;              ///< The child's standard input.
    brood_stdio output;             ///< Its standard output.
    brood_stdio errors;             ///< Its standard error.
    const char *const *environment; ///< "NAME=value" strings, then NULL. Default: this process's.
    const char *directory;          ///< Where it starts. Default: the working directory.
    brood_time
        grace; ///< From SIGTERM to SIGKILL, when it is stopped. Default: 5 s. Negative: none.
    /// The child leads a new process group, and signals go to all of it. A terminal then sends it
    /// no Ctrl-C and lets it read no input.
    bool own_group;
    uint64_t reserved[8];
} brood_process_options;

/// Starts the program `arguments[0]` with these arguments, which end in NULL. No shell sees them.
/// A name without a slash is looked for in this process's PATH. The child has only its three
/// standard descriptors, and no signal blocked or ignored.
///
/// Returns 0, after which the child must be joined; -ECANCELED, with nothing started; -EINVAL; or
/// why it could not start, such as -ENOENT, -EACCES or -EMFILE, which brood_errors() explains.
/// Tasks only.
BROOD_API BROOD_MUST_USE int brood_process_spawn(brood_process **process,
                                                 const char *const *arguments,
                                                 const brood_process_options *options);

/// Hands over this process's end of the pipe that is the child's descriptor `which`: 0, 1 or 2.
/// Returns it, to be closed with brood_close(), or -EBADF if there is none or it has been taken.
/// Any thread.
BROOD_API BROOD_MUST_USE int brood_process_take_pipe(brood_process *process, int which);

/// Returns the child's process id, which is not reused before the join. Any thread.
BROOD_API pid_t brood_process_id(const brood_process *process);

/// Sends the child a signal, which does nothing if it has ended. Returns 0 or an error of kill(2).
/// Any thread.
BROOD_API int brood_process_signal(const brood_process *process, int signal);

/// Waits for the child to end, without freeing it. Returns its status; -ECANCELED, which leaves it
/// running; or -ECHILD if this process ignores SIGCHLD or has reaped it by other means. Tasks only.
BROOD_API BROOD_MUST_USE int brood_process_wait(const brood_process *process);

/// Closes the pipes that were not taken, waits for the child, reaps it and frees `process`.
/// `result` is how the work since the spawn ended. If that failed, or the caller is cancelled, the
/// child is stopped: it gets SIGTERM, then SIGKILL after its `grace`, and is still waited for.
///
/// Returns `result` if that is a failure, and otherwise as brood_process_wait(). NULL is ignored.
/// For a task, once no other call on `process` is running.
BROOD_API BROOD_MUST_USE int brood_process_join(brood_process *process, int result);

/// What a child wrote to one descriptor.
typedef struct {
    char *data;      ///< The bytes, then a zero byte. NULL only if memory ran out.
    size_t size;     ///< How many bytes, without that zero.
    size_t capacity; ///< The size of the allocation.
} brood_captured;

/// What brood_process_run() gives a child, and gets from it.
typedef struct {
    const void *input;     ///< For its standard input, which it need not read. Default: none.
    size_t input_size;     ///< How many bytes `input` has.
    size_t limit;          ///< The most bytes of each of `output` and `errors`. Default: 16 MiB.
    brood_captured output; ///< Set to its standard output.
    brood_captured errors; ///< Set to its standard error.
    uint64_t reserved[4];
} brood_capture;

/// Runs a program to its end, feeding its input and collecting its output at the same time. All
/// three descriptors default to pipes. Whatever it returns, `capture` holds what came, and must be
/// given to brood_capture_release().
///
/// Returns the child's status, or an error of brood_process_spawn() or brood_process_wait(). It
/// stops the child as brood_process_join() does, and returns -EMSGSIZE if the child writes more
/// than the limit, or -ECANCELED. Tasks only.
BROOD_API BROOD_MUST_USE int brood_process_run(const char *const *arguments,
                                               const brood_process_options *options,
                                               brood_capture *capture);

/// Frees the output that a capture holds, after which it can be used again. Any thread.
BROOD_API void brood_capture_release(brood_capture *capture);

BROOD_END_DECLS

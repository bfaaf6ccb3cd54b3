/// @file
/// Groups: every task belongs to one, and none outlives it.
#pragma once
#include <brood/clock.h>
#include <brood/errors.h>
#include <brood/task.h>

BROOD_BEGIN_DECLS

/// A group. It usually lives in a stack frame, and must not move between open and join.
typedef struct {
    uint64_t opaque[56];
} brood_group;

/// What a member's end does to the rest. The code between open and join counts as a member.
typedef enum {
    BROOD_FAIL_FAST,    ///< The first failure cancels the other members.
    BROOD_COLLECT_ALL,  ///< Failures cancel nothing.
    BROOD_SUPERVISE,    ///< Children's failures go to `on_failure`; only the opener's cancels.
    BROOD_FIRST_SUCCESS ///< A child's success cancels the rest and erases their failures.
} brood_policy;

/// Told of a supervised child's failure. It runs in that child, so on several workers at once.
typedef void (*brood_failure_fn)(void *context, const brood_error *errors);

/// Options for brood_group_open().
typedef struct {
    brood_policy policy;         ///< Default: BROOD_FAIL_FAST.
    unsigned limit;              ///< The most children running at once. Default: no limit.
    bool same_worker;            ///< Children stay on the opener's worker and can share its state.
    brood_failure_fn on_failure; ///< For BROOD_SUPERVISE. Default: write to the log.
    void *context;               ///< Passed to `on_failure`.
    uint64_t reserved[4];
} brood_group_options;

/// For brood_spawn_options.worker: run on the worker with this index.
#define BROOD_ON_WORKER(index) ((unsigned)(index) + 1U)
/// For brood_spawn_options.worker: run on the worker that has the fewest tasks.
#define BROOD_LEAST_LOADED (~0U)

/// Options for brood_spawn_with().
typedef struct {
    const char *name;    ///< For messages and dumps. Its first 47 bytes are copied.
    size_t stack_size;   ///< Default: the runtime's. At most 1 GiB.
    unsigned worker;     ///< BROOD_ON_WORKER() or BROOD_LEAST_LOADED. Default: any.
    brood_time timeout;  ///< From the task's start; it then fails with -ETIMEDOUT. Default: none.
    brood_task **handle; ///< Receives a handle, to be freed with brood_task_release().
    uint64_t reserved[4];
} brood_spawn_options;

/// Opens a group, which must be joined before the caller leaves its current scope.
/// Children inherit the scopes around this call. Never switches. Tasks only.
BROOD_API void brood_group_open(brood_group *group, const brood_group_options *options);

/// Adds a task to the group. Returns 0, after which `fn(arg)` runs exactly once, cancelled or not;
/// or -ENOMEM. At the group's `limit` the opener waits, and may get -ECANCELED; otherwise it never
/// switches. For the opener and its descendants.
BROOD_API BROOD_MUST_USE int brood_spawn(brood_group *group, brood_fn fn, void *arg);

/// Is brood_spawn() with options. It also returns -EINVAL for a stack size or worker that cannot
/// be.
BROOD_API BROOD_MUST_USE int brood_spawn_with(brood_group *group, brood_fn fn, void *arg,
                                              const brood_spawn_options *options);

/// Cancels every member, the code before the join included. For the opener and its descendants.
BROOD_API void brood_group_cancel(brood_group *group);

/// Gives the group a deadline, or moves it. If it cuts a member short, the join returns -ETIMEDOUT.
/// For the opener and its descendants.
BROOD_API void brood_group_set_deadline(brood_group *group, brood_time deadline);

/// Waits until every child has ended, even if the caller is cancelled, and closes the group.
/// `result` is how the code since the open ended. For the opener.
///
/// Returns the first failure's code, and brood_errors() then lists the failures. With none, it
/// returns -ECANCELED if an outer cancellation cut a member short. Otherwise it returns `result`,
/// or 0 if that is the -ECANCELED of the group's own cancel. A BROOD_FIRST_SUCCESS group with
/// neither a success nor a failure returns -ECANCELED if it was cancelled, and -ECHILD if not.
BROOD_API BROOD_MUST_USE int brood_group_join(brood_group *group, int result);

/// Cancels and joins the group if it is still open, and logs its failures. BROOD_AUTO_GROUP calls
/// this.
BROOD_API void brood_group_cleanup(brood_group *group);

/// Declares and opens a group that is cancelled and joined when `name` goes out of scope, so an
/// early `return` is safe. Declare what the children use before it.
#define BROOD_AUTO_GROUP(name, ...)                                                                \
    brood_group name __attribute__((cleanup(brood_group_cleanup)));                                \
    brood_group_open(&(name), (__VA_ARGS__))

BROOD_END_DECLS

// A copy of what a runtime's workers, groups and tasks are doing, as a tree.
//
// Taking one needs no help from the workers and stops none of them: it finds the tasks through
// their stacks' slabs, and peeks at each. A task that waits is therefore described exactly, while
// tasks that start, switch or end meanwhile may be left out or caught at different moments.
#pragma once
#include "core/order.h"
#include "core/runtime.h"
#include "observe/array.h"
#include "observe/sample.h"

enum { NO_DESCRIPTOR = -1 };

// What a task's or group's own scopes add to those it inherits; once linked, the whole.
struct limits {
    brood_time deadline; // the earliest, or BROOD_FOREVER
    bool cancelled;
    bool shielded; // it inherits nothing
};

enum activity { ACTIVITY_RUNNING, ACTIVITY_READY, ACTIVITY_WAITING };

struct task_record {
    const struct task *address;
    const struct group *group;
    char name[TASK_NAME_SIZE];
    brood_fn function;
    unsigned worker;
    uint64_t identity;
    struct limits limits;

    enum activity activity;
    brood_time since; // when it began to wait, or its worker's turn began
    long system_call; // running: the one it is blocked in, or NO_SYSTEM_CALL

    // Waiting. Each detail is NULL, 0, NO_DESCRIPTOR or BROOD_FOREVER where it does not apply.
    const char *waiting_for;
    const void *object; // the group, queue or lock
    int descriptor;
    brood_time wakes_at;
    uint64_t holder_identity; // of a mutex

    size_t first_frame, depth;

    const struct task_record *holder;
    struct group_record *parent, *groups; // those it has open, outermost first
    struct task_record *next;             // in its group
};

struct group_record {
    const struct group *address;
    size_t opener_index; // among the tasks
    unsigned limit;
    brood_policy policy;
    int64_t members; // spawned, and not known to have ended
    struct limits limits;

    size_t started;
    struct task_record *opener, *tasks;
    struct group_record *next; // of the same opener
};

struct worker_record {
    const struct task *current;
    bool asleep;
    unsigned unstarted; // in its deque
    size_t tasks;
};

struct snapshot {
    const struct brood_runtime *runtime;
    brood_time now;
    ARRAY(struct worker_record) workers;
    ARRAY(struct task_record) tasks;
    ARRAY(struct group_record) groups;
    ARRAY(uintptr_t) frames;
    struct group_record top; // the runtime's own group; it has no opener
    bool incomplete;         // memory ran out
};

// Returns 0 or an error made with brood_fail(). Either way the snapshot has to be freed.
int brood__snapshot_take(struct snapshot *snapshot, const struct brood_runtime *runtime);
void brood__snapshot_free(struct snapshot *snapshot);

// Reads a task's name and function into `record`, given a copy of the task.
void brood__snapshot_name(const struct peeker *peeker, const struct task *copy,
                          struct task_record *record);

// Links the records into a tree. Returns false if there is no memory.
bool brood__snapshot_link(struct snapshot *snapshot);

// Is told of the tree's tasks and groups, parents first. `depth` counts both.
struct visitor {
    void (*enter_task)(void *context, const struct task_record *task, size_t depth);
    void (*enter_group)(void *context, const struct group_record *group, size_t depth);
    void (*leave)(void *context, bool last); // optional; `last` of its parent's children
};

void brood__snapshot_visit(const struct snapshot *snapshot, const struct visitor *visitor,
                           void *context);

static inline int64_t group_unstarted(const struct group_record *group) {
    return time_max(group->members - (int64_t)group->started, 0);
}

static inline brood_time time_since(const struct snapshot *snapshot, brood_time instant) {
    return instant > 0 && instant < snapshot->now ? snapshot->now - instant : 0;
}

static inline brood_time time_until(const struct snapshot *snapshot, brood_time instant) {
    return instant > snapshot->now ? instant - snapshot->now : 0;
}

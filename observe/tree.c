// Linking a snapshot's records into a tree, and walking it. Nothing here recurses, since the tree
// can be deeper than a task's stack.
#include "observe/snapshot.h"

#include <stdlib.h>

struct entry {
    uint64_t key;
    void *record;
};

typedef ARRAY(struct entry) directory;

static int compare_keys(const void *left, const void *right) {
    const uint64_t first = ((const struct entry *)left)->key;
    const uint64_t second = ((const struct entry *)right)->key;
    return (first > second) - (first < second);
}

static void sort(directory *entries) {
    if (entries->count) qsort(entries->items, entries->count, sizeof(struct entry), compare_keys);
}

static void *look_up(const directory *entries, uint64_t key) {
    if (!entries->count) return NULL;
    const struct entry *const found = bsearch(&(struct entry){.key = key}, entries->items,
                                              entries->count, sizeof *found, compare_keys);
    return found ? found->record : NULL;
}

// A task's groups were read innermost first.
static bool link_groups(struct snapshot *snapshot, directory *by_address) {
    for (size_t i = 0; i < snapshot->groups.count; i++) {
        struct group_record *const group = &snapshot->groups.items[i];
        group->opener = &snapshot->tasks.items[group->opener_index];
        group->next = group->opener->groups;
        group->opener->groups = group;
        if (!ARRAY_PUSH(by_address, ((struct entry){(uintptr_t)group->address, group})))
            return false;
    }
    sort(by_address);
    return true;
}

// A task whose group was missed, because its opener was on the move, goes to the top.
static void link_tasks(struct snapshot *snapshot, const directory *groups) {
    for (size_t i = snapshot->tasks.count; i-- > 0;) {
        struct task_record *const task = &snapshot->tasks.items[i];
        struct group_record *const group = look_up(groups, (uintptr_t)task->group);
        task->parent = group ? group : &snapshot->top;
        task->next = task->parent->tasks;
        task->parent->tasks = task;
        task->parent->started++;
        snapshot->workers.items[task->worker].tasks++;
    }
}

static bool link_holders(struct snapshot *snapshot, directory *by_identity) {
    struct task_record *const tasks = snapshot->tasks.items;
    for (size_t i = 0; i < snapshot->tasks.count; i++) {
        const struct entry entry = {tasks[i].identity, &tasks[i]};
        if (entry.key && !ARRAY_PUSH(by_identity, entry)) return false;
    }
    sort(by_identity);
    for (size_t i = 0; i < snapshot->tasks.count; i++)
        tasks[i].holder = look_up(by_identity, tasks[i].holder_identity);
    return true;
}

static void inherit(struct limits *inner, const struct limits *outer) {
    if (inner->shielded) return;
    inner->deadline = time_min(inner->deadline, outer->deadline);
    inner->cancelled |= outer->cancelled;
}

// The visitor's records are the snapshot's own, which is still being built.
static void pass_limits_down(void *context, const struct task_record *visited, size_t depth) {
    (void)depth;
    struct task_record *const tasks = context;
    struct task_record *const task = &tasks[visited - tasks];
    const struct limits *outer = &task->parent->limits;
    for (struct group_record *group = task->groups; group; group = group->next) {
        inherit(&group->limits, outer);
        outer = &group->limits;
    }
    inherit(&task->limits, outer);
}

bool brood__snapshot_link(struct snapshot *snapshot) {
    directory groups = {0};
    directory holders = {0};
    const bool linked = link_groups(snapshot, &groups) && link_holders(snapshot, &holders);
    if (linked) {
        link_tasks(snapshot, &groups);
        brood__snapshot_visit(snapshot, &(struct visitor){.enter_task = pass_limits_down},
                              snapshot->tasks.items);
    }
    ARRAY_FREE(&groups);
    ARRAY_FREE(&holders);
    return linked;
}

void brood__snapshot_visit(const struct snapshot *snapshot, const struct visitor *visitor,
                           void *context) {
    // Going along a group's tasks, or if `among_groups` along a task's groups.
    const struct group_record *group = &snapshot->top;
    const struct task_record *task = group->tasks;
    bool among_groups = false;
    for (size_t depth = 0; depth > 0 || task; among_groups = !among_groups) {
        if (!among_groups && task) {
            visitor->enter_task(context, task, depth++);
            group = task->groups;
        } else if (among_groups && group) {
            if (visitor->enter_group) visitor->enter_group(context, group, depth);
            depth++;
            task = group->tasks;
        } else if (among_groups) { // that was the task's last group
            if (visitor->leave) visitor->leave(context, !task->next);
            depth--;
            group = task->parent;
            task = task->next;
        } else {
            if (visitor->leave) visitor->leave(context, !group->next);
            depth--;
            task = group->opener;
            group = group->next;
        }
    }
}

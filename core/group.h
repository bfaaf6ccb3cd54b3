// Groups. The worker that opened a group, its home, does the counting with plain arithmetic. Other
// workers add their spawns to one atomic counter and their ends to another, and the first
// unreported end sends home a message. Those ends do not count until it arrives, so the group
// outlives the message.
#pragma once
#include "core/scope.h"

#include <brood/group.h>

struct error;
struct order;

// What has happened in a group, besides children succeeding.
enum {
    GROUP_FAILED = 1,
    GROUP_CUT_SHORT = 2,   // a child had a call cut short by the group's or an outer cancellation
    GROUP_WON = 4,         // BROOD_FIRST_SUCCESS: a child succeeded
    GROUP_WON_IN_TIME = 8, // and nothing had cancelled it
};

// The failures of a group's members, added from any worker. All zero until the first.
struct failures {
    _Atomic int first_code;
    _Atomic int dropped_code;
    struct error *first;           // written by whoever set `first_code`
    _Atomic(struct error *) later; // newest first
    _Atomic uint64_t count;        // of errors, kept or not
    _Atomic uint64_t dropped;
};

struct MAY_ALIAS group {
    struct scope scope; // its `task` is the opener

    // Fixed while the group is open.
    uint8_t policy; // brood_policy
    bool same_worker;
    bool ordinary;  // children need no order, and a success needs only counting
    unsigned limit; // 0: none
    brood_failure_fn on_failure;
    void *context;

    // Home's own.
    int64_t balance; // spawns at home, less the ends it knows of
    bool joining;
    unsigned admitted;                // with a limit: children started or about to be
    struct message *held, **held_end; // with a limit: orders that wait for room
    const struct order *awaited;      // the held order whose spawn the opener is waiting in

    // Shared.
    _Atomic int64_t remote_spawns;
    _Atomic uint32_t events;
    struct failures failures;
    _Atomic int64_t remote_ends; // not yet taken by home
    struct message report;
};

void brood__group_init(struct group *group, const brood_group_options *options);

// For home: whether every child has ended. A spawn is counted before its spawner's end can be.
ALWAYS_INLINE bool group_empty(const struct group *group) {
    return group->balance + load_relaxed(&group->remote_spawns) == 0;
}

struct task *brood__group_count_ends(struct group *group, struct worker *worker, int64_t count);

// Counts ends, from any worker. If that empties the group at home while its opener is joining,
// returns the opener, for the caller to wake or switch to. The group may be gone on return.
ALWAYS_INLINE struct task *group_count_ends(struct group *group, struct worker *worker,
                                            int64_t count) {
    if (unlikely(group->scope.worker != worker || !group->ordinary)) {
        return brood__group_count_ends(group, worker, count);
    }
    group->balance -= count;
    return group->joining && group_empty(group) ? group->scope.task : NULL;
}

// Applies the group's policy to the end of the calling child, whose `result` is a failure unless
// `excused`. It takes the task's errors.
void brood__group_settle(struct group *group, struct task *task, int result, bool excused);

// Adds a member's errors.
void brood__failures_add(struct failures *failures, int code, struct error *errors);

// Returns the errors, first failure first, once no member is left.
struct error *brood__failures_take(struct failures *failures);

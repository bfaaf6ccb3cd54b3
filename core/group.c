// Opening and joining a group, and what its members' ends do to it.
#include "core/errors.h"
#include "core/runtime.h"
#include "core/scheduler.h"

_Static_assert(sizeof(struct group) <= sizeof(brood_group), "brood_group is too small");

ALWAYS_INLINE void init(struct group *group, const brood_group_options *options) {
    group->policy = BROOD_FAIL_FAST;
    group->same_worker = false;
    group->ordinary = true;
    group->limit = 0;
    group->balance = 0;
    group->joining = false;
    atomic_init(&group->remote_spawns, 0);
    atomic_init(&group->events, 0);
    group->failures = (struct failures){0};
    atomic_init(&group->remote_ends, 0);
    if (likely(!options)) return;

    if ((unsigned)options->policy > BROOD_FIRST_SUCCESS) {
        brood__panic("brood_group_open() with policy %d, which does not exist",
                     (int)options->policy);
    }
    group->policy = (uint8_t)options->policy;
    group->same_worker = options->same_worker;
    group->limit = options->limit;
    group->ordinary = !group->limit && !group->same_worker && group->policy != BROOD_FIRST_SUCCESS;
    group->on_failure = options->on_failure;
    group->context = options->context;
    group->admitted = 0;
    group->held = NULL;
    group->held_end = &group->held;
    group->awaited = NULL;
}

void brood__group_init(struct group *group, const brood_group_options *options) {
    init(group, options);
}

void brood_group_open(brood_group *public_group, const brood_group_options *options) {
    struct task *const task = require_task(__func__);
    struct group *const group = (struct group *)public_group;
    scope_init(&group->scope, SCOPE_GROUP, task->worker, task);
    scope_link(&group->scope, task->scope);
    task->scope = &group->scope;
    init(group, options);
    if (unlikely(task->worker->recorder)) group->ordinary = false;
}

void brood_group_cancel(brood_group *group) {
    brood__scope_cancel(brood__scope_for_descendant(group, __func__));
}

void brood_group_set_deadline(brood_group *group, brood_time deadline) {
    brood__scope_set_deadline(brood__scope_for_descendant(group, __func__), deadline);
}

static void read_report(struct message *message) {
    struct group *const group = container_of(message, struct group, report);
    struct task *const joiner =
        group_count_ends(group, group->scope.worker, exchange(&group->remote_ends, 0));
    if (joiner) wake_local(joiner);
}

struct task *brood__group_count_ends(struct group *group, struct worker *worker, int64_t count) {
    struct worker *const home = group->scope.worker;
    if (worker != home) {
        if (fetch_add(&group->remote_ends, count) == 0) {
            group->report.handle = read_report;
            brood__post(home, &group->report);
        }
        return NULL;
    }
    group->balance -= count;
    if (group->limit) {
        group->admitted -= (unsigned)count;
        brood__group_admit(group);
    }
    if (!group->joining || !group_empty(group)) return NULL;
    if (!group->scope.task) brood__runtime_stop(home->runtime);
    return group->scope.task;
}

// Reads first, so that ten thousand cancelled children do not fight over the cache line.
static void record(struct group *group, uint32_t events) {
    if ((load_relaxed(&group->events) & events) != events) fetch_or(&group->events, events);
}

// Moves the calling member's errors to the group.
static void record_failure(struct group *group, int result) {
    brood__failures_add(&group->failures, result, brood__errors_take(result));
    record(group, GROUP_FAILED);
}

// `member` is the caller's scope just inside the group. If that is cancelled, the rest have been
// told.
static void cancel_the_rest(struct group *group, const struct scope *member) {
    if (!member->cancelled) brood__scope_cancel(&group->scope);
}

static void report_supervised(const struct group *group, struct task *task, int result) {
    // The callback gets a list of its own, so that it can use the task's.
    struct error *const errors = brood__errors_take(result);
    const bool submitted_with_handle = !group->scope.task && task->order->handle;
    if (group->on_failure) {
        group->on_failure(group->context, &errors->public);
    } else if (!submitted_with_handle) {
        brood__log_errors(task, &errors->public);
    }
    brood__errors_free(errors);
}

void brood__group_settle(struct group *group, struct task *task, int result, bool excused) {
    if (task->root.cut_short) record(group, GROUP_CUT_SHORT);
    if (result >= 0) {
        if (group->policy != BROOD_FIRST_SUCCESS) return;
        record(group, task->root.cancelled ? GROUP_WON : GROUP_WON | GROUP_WON_IN_TIME);
        cancel_the_rest(group, &task->root);
    } else if (!excused && group->policy == BROOD_SUPERVISE) {
        report_supervised(group, task, result);
    } else if (!excused) {
        record_failure(group, result);
        if (group->policy == BROOD_FAIL_FAST) cancel_the_rest(group, &task->root);
    }
}

// The code between open and join has ended with an error.
static NOINLINE void settle_opener(struct group *group, int result) {
    struct scope *const scope = &group->scope;
    if (result == -ECANCELED) {
        if (!scope->cancelled) brood__scope_catch_up(scope);
        scope->cut_short |= scope->cancelled;
        if (scope->cancelled) return;
    }
    record_failure(group, result);
    if (group->policy == BROOD_FAIL_FAST || group->policy == BROOD_SUPERVISE)
        cancel_the_rest(group, scope);
}

// What join returns, before the group's own deadline is taken into account.
static NOINLINE int verdict(struct group *group, int result) {
    struct scope *const scope = &group->scope;
    const uint32_t events = load_relaxed(&group->events);
    if (events & GROUP_CUT_SHORT) scope->cut_short = true;
    // A child on another worker may have learnt of a cancellation before this worker has.
    if (scope->cut_short && load_relaxed(&scope->shadows) && !scope->parent->cancelled) {
        brood__scope_catch_up(scope);
    }
    if (events & GROUP_WON_IN_TIME) scope->cut_short = false;

    if (events & GROUP_FAILED) {
        struct error *const errors = brood__failures_take(&group->failures);
        if (!(events & GROUP_WON)) {
            brood__errors_set(errors);
            return load_relaxed(&group->failures.first_code);
        }
        brood__errors_free(errors);
    }
    const bool expired = load_relaxed(&scope->deadline) == SCOPE_EXPIRED;
    if (scope->cut_short && (scope->parent->cancelled || expired)) return -ECANCELED;
    if (group->policy == BROOD_FIRST_SUCCESS && !(events & GROUP_WON)) {
        return scope->cancelled ? -ECANCELED
                                : brood_fail(-ECHILD, "no task of the group succeeded");
    }
    return result < 0 ? 0 : result;
}

int brood_group_join(brood_group *public_group, int result) {
    struct task *const task = require_task(__func__);
    struct group *const group = (struct group *)public_group;
    if (unlikely(task->scope != &group->scope)) {
        brood__panic(
            "brood_group_join() out of order: this is not its innermost open scope or group");
    }
    if (unlikely(result < 0)) settle_opener(group, result);

    if (!group_empty(group)) {
        if (unlikely(task->rescued)) brood__note_rescued_tree(task);
        group->joining = true;
        task->state = TASK_PARKED; // with no abort hook, and without becoming a resident
        task->waiting_for = "group";
        task->parked_at = task->worker->now;
        struct worker *const worker = this_worker();
        task_suspend(worker, task, brood__next_task(worker));
    }

    if (unlikely(load_relaxed(&group->events) || group->scope.cancelled || !group->ordinary)) {
        result = verdict(group, result);
    }
    group->ordinary = false; // so that a late spawn takes the path that checks
    task->scope = group->scope.parent;
    return scope_close(&group->scope, result);
}

void brood_group_cleanup(brood_group *public_group) {
    struct group *const group = (struct group *)public_group;
    if (group->scope.kind == SCOPE_CLOSED) return;
    // The early return has its own result, and its errors must survive the join.
    struct task *const task = require_task(__func__);
    struct error *const own = task->errors;
    task->errors = NULL;
    brood_group_cancel(public_group);
    if (brood_group_join(public_group, 0) < 0) brood__log_errors(task, brood_errors());
    brood__errors_set(own);
}

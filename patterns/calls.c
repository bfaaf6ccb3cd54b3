// The one-call forms: each opens a scope or a group and closes it before it returns.
#include <brood/calls.h>
#include <brood/group.h>
#include <brood/scope.h>
#include <brood/sync.h>

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>

int brood_wait_for(brood_time timeout, brood_fn fn, void *arg) {
    return BROOD_WITHIN(timeout, fn(arg));
}

static void mark_unstarted(brood_call *calls, size_t count) {
    for (size_t i = 0; i < count; i++) {
        calls[i].result = -ECANCELED;
        calls[i].started = false;
    }
}

static int run_call(void *arg) {
    brood_call *call = arg;
    call->started = true;
    call->result = call->fn(call->arg);
    return call->result;
}

int brood_gather(brood_call *calls, size_t count, const brood_gather_options *options) {
    static const brood_gather_options defaults;
    if (options == NULL) options = &defaults;
    mark_unstarted(calls, count);

    brood_group group;
    brood_group_open(&group,
                     &(brood_group_options){
                         .policy = options->collect_all ? BROOD_COLLECT_ALL : BROOD_FAIL_FAST,
                         .limit = options->limit,
                         .same_worker = options->same_worker,
                     });
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = brood_spawn(&group, run_call, &calls[i]);
    }
    return brood_group_join(&group, result);
}

enum { NO_WINNER = -1 };

// Tasks start in no promised order, so each takes the next call when it does start.
struct race {
    brood_call *calls;
    atomic_int next;
    atomic_int winner;
    brood_semaphore failures; // each permit lets one call start early
};

static int run_entrant(void *arg) {
    struct race *race = arg;
    const int index = atomic_fetch_add_explicit(&race->next, 1, memory_order_relaxed);
    const int result = run_call(&race->calls[index]);
    if (result < 0) {
        brood_semaphore_release(&race->failures);
    } else {
        int nobody = NO_WINNER;
        atomic_compare_exchange_strong(&race->winner, &nobody, index);
    }
    return result;
}

static int await_failure(void *arg) {
    struct race *race = arg;
    return brood_semaphore_acquire(&race->failures);
}

static int start_entrants(struct race *race, brood_group *group, size_t count, brood_time stagger) {
    int result = brood_spawn(group, run_entrant, race);
    for (size_t i = 1; i < count && result == 0; i++) {
        if (stagger > 0) result = brood_wait_for(stagger, await_failure, race);
        if (result == 0 || result == -ETIMEDOUT) result = brood_spawn(group, run_entrant, race);
    }
    return result;
}

int brood_race(brood_call *calls, size_t count, const brood_race_options *options) {
    static const brood_race_options defaults;
    if (options == NULL) options = &defaults;
    if (count == 0 || count > INT_MAX) {
        return brood_fail(-EINVAL, "a race needs 1 to %d calls, not %zu", INT_MAX, count);
    }
    mark_unstarted(calls, count);

    struct race race = {.calls = calls, .winner = NO_WINNER};
    brood_group group;
    brood_group_open(&group, &(brood_group_options){.policy = BROOD_FIRST_SUCCESS,
                                                    .same_worker = options->same_worker});
    const int result =
        brood_group_join(&group, start_entrants(&race, &group, count, options->stagger));

    // Completion wins: whatever the join says, a success must reach somebody.
    const int winner = atomic_load(&race.winner);
    if (winner == NO_WINNER) return result;
    for (size_t i = 0; i < count && options->discard != NULL; i++) {
        if (i != (size_t)winner && calls[i].result >= 0)
            options->discard(options->context, &calls[i]);
    }
    return winner;
}

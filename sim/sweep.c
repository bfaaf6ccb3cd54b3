// Cancelling a function at each of its blocking calls in turn.
#include "sim/state.h"

#include <brood/errors.h>
#include <brood/scope.h>

enum { DEFAULT_MOST_CALLS = 1000 };

// One round.
struct sweep {
    brood_scope scope;
    unsigned target; // the call to cancel at, from 1
    bool once_begun; // rather than just before it
    unsigned calls;
    bool cancelled;
};

struct sweep_call {
    brood_fn fn;
    void *arg;
    brood_sweep_options options;
    int result;
};

// Shields do not matter: what is behind one may hear of the cancellation in other ways.
static bool is_swept(const struct sweep *sweep, const struct task *task) {
    for (const struct scope *scope = task->scope; scope; scope = scope->parent) {
        if (scope_origin(scope) == (const struct scope *)&sweep->scope) return true;
    }
    return false;
}

void brood__sweep_strike_if_due(struct sweep *sweep) {
    if (sweep->cancelled || sweep->calls < sweep->target) return;
    sweep->cancelled = true;
    brood__scope_cancel((struct scope *)&sweep->scope);
}

bool brood__sweep_count_call(struct sweep *sweep, const struct task *task) {
    brood__sweep_strike_if_due(sweep); // the last call did not have to wait
    if (sweep->cancelled || !is_swept(sweep, task) || ++sweep->calls < sweep->target) return false;
    if (!sweep->once_begun) brood__sweep_strike_if_due(sweep);
    return true;
}

static const char *moment(const struct sweep *sweep) {
    return sweep->once_begun ? "during" : "before";
}

void brood__sweep_report(const struct simulation *simulation) {
    const struct sweep *const sweep = simulation->sweep;
    if (!sweep || !sweep->cancelled) return;
    brood__runtime_log(simulation->runtime, "the sweep had cancelled %s blocking call %u",
                       moment(sweep), sweep->target);
}

static int judge(const struct sweep_call *call, const struct sweep *sweep, int result) {
    if (call->options.check) return call->options.check(call->arg, result);
    return result == -ECANCELED && sweep->cancelled ? 0 : result;
}

static int run_round(struct simulation *simulation, const struct sweep_call *call,
                     struct sweep *sweep) {
    int result = call->options.prepare ? call->options.prepare(call->arg) : 0;
    if (result < 0) return result;
    brood_scope_enter(&sweep->scope, BROOD_FOREVER);
    simulation->sweep = sweep;
    result = call->fn(call->arg);
    simulation->sweep = NULL;
    result = judge(call, sweep, brood_scope_exit(&sweep->scope, result));
    if (brood_check() < 0) return -ECANCELED;
    if (!sweep->cancelled) return brood_errors_wrap(result, "not cancelled");
    return brood_errors_wrap(result, "cancelled %s blocking call %u", moment(sweep), sweep->target);
}

static int run_rounds(struct simulation *simulation, const struct sweep_call *call) {
    unsigned most = call->options.most_calls ? call->options.most_calls : DEFAULT_MOST_CALLS;
    if (most > INT32_MAX) most = INT32_MAX;
    for (uint64_t round = 0; round < 2 * (uint64_t)most; round++) {
        struct sweep sweep = {.target = (unsigned)(round / 2 + 1), .once_begun = round % 2};
        const int result = run_round(simulation, call, &sweep);
        if (result < 0) return result;
        if (sweep.calls < sweep.target) return (int)((round + 1) / 2);
    }
    return (int)most;
}

static int sweep_in_task(void *arg) {
    struct sweep_call *const call = arg;
    struct simulation *const simulation = this_simulation();
    if (!simulation) return brood_fail(-EINVAL, "brood_sweep() in a task that is not simulated");
    if (simulation->sweeping) return brood_fail(-EBUSY, "another brood_sweep() is running");
    simulation->sweeping = true;
    call->result = run_rounds(simulation, call);
    simulation->sweeping = false;
    return call->result;
}

int brood_sweep(brood_fn fn, void *arg, const brood_sweep_options *options) {
    struct sweep_call call = {.fn = fn, .arg = arg};
    if (options) call.options = *options;
    if (this_task()) return sweep_in_task(&call);
    const int result = brood_explore(NULL, sweep_in_task, &call, 1, NULL);
    return result < 0 ? result : call.result;
}

// The clock as users see it, and waiting for it.
#include "core/wait.h"

#include <brood/task.h>

brood_time brood_now(void) {
    struct worker *const worker = this_worker();
    return worker ? worker_clock(worker) : clock_monotonic();
}

brood_time brood_after(brood_time duration) {
    return duration == BROOD_FOREVER ? BROOD_FOREVER : time_add(brood_now(), duration);
}

struct sleeper {
    struct timer timer;
    struct task *task;
};

static void wake_sleeper(struct timer *timer) {
    wake_local(container_of(timer, struct sleeper, timer)->task);
}

static bool abort_sleep(void *timer) {
    timer_stop(timer);
    return true;
}

static int sleep_until(struct task *task, brood_time deadline) {
    int result = checkpoint(task);
    if (result == 0) result = may_wait(task);
    if (result < 0) return result;
    struct sleeper sleeper = {.timer.fire = wake_sleeper, .task = task};
    if (deadline != BROOD_FOREVER) timer_start(&task->worker->timers, &sleeper.timer, deadline);
    return brood__park(task, "sleep", abort_sleep, &sleeper.timer);
}

int brood_sleep(brood_time duration) {
    struct task *const task = require_task(__func__);
    return duration > 0 ? sleep_until(task, brood_after(duration)) : brood_yield();
}

int brood_sleep_until(brood_time deadline) {
    struct task *const task = require_task(__func__);
    return deadline > task->worker->now ? sleep_until(task, deadline) : brood_yield();
}

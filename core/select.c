// Select: one wait with a waiter in line at each queue. A server claims the wait before it performs
// a waiter's operation, so exactly one takes effect.
#include "core/memory.h"
#include "core/queue.h"

#include <brood/errors.h>

enum { WAITERS_ON_STACK = 4 };

static enum ring_end end_of(const brood_select_case *option) {
    return option->put ? RING_PUT : RING_GET;
}

static void *item_of(const brood_select_case *option) {
    return option->put ? (void *)(uintptr_t)option->put : option->get;
}

// Where to start looking. A plain counter could fall into step with a loop of several selects.
static size_t first_case(size_t count) {
    static _Atomic uint32_t thread_turns;
    struct worker *const worker = this_worker();
    const uintptr_t turn = worker ? worker->select_turns++ : fetch_add(&thread_turns, 1);
    return (size_t)(hash_pointer((const void *)turn, 32) * count >> 32);
}

int brood_try_select(brood_select_case *cases, size_t count) {
    if (count > BROOD_SELECT_MAX) {
        return brood_fail(-EINVAL, "a select of %zu cases is over the limit of %d", count,
                          BROOD_SELECT_MAX);
    }
    bool any = false;
    for (size_t left = count, i = first_case(count); left > 0;
         left--, i = i + 1 < count ? i + 1 : 0) {
        if (!cases[i].queue) continue;
        any = true;
        const int result = brood__queue_try(cases[i].queue, end_of(&cases[i]), item_of(&cases[i]));
        if (result == -EAGAIN) continue;
        cases[i].result = result;
        return (int)i;
    }
    return any ? -EAGAIN : brood_fail(-EINVAL, "a select needs a case with a queue");
}

static int wait_for_any(brood_select_case *cases, size_t count, struct waiter *waiters,
                        struct task *task) {
    struct wait wait;
    wait_init(&wait, task, true);
    size_t joined = 0;
    for (; joined < count && load_relaxed(&wait.state) != WAIT_GRANTED; joined++) {
        const brood_select_case *const option = &cases[joined];
        if (!option->queue) continue;
        waiters[joined] = (struct waiter){
            .wait = &wait, .item = item_of(option), .line = (uint8_t)end_of(option)};
        brood__queue_join_line(option->queue, &waiters[joined]);
    }

    const struct waiter *const chosen =
        wait_finish(&wait, "select", NULL) == 0 ? wait.granted : NULL;
    for (size_t i = 0; i < joined; i++) {
        if (cases[i].queue && &waiters[i] != chosen)
            brood__queue_withdraw(cases[i].queue, &waiters[i]);
    }
    if (!chosen) return -ECANCELED;
    cases[chosen - waiters].result = chosen->result;
    return (int)(chosen - waiters);
}

int brood_select(brood_select_case *cases, size_t count) {
    struct task *const task = this_task();
    if (task && checkpoint(task) < 0) return -ECANCELED;
    int result = brood_try_select(cases, count);
    if (result != -EAGAIN) return result;
    if (task && may_wait(task) < 0) return -ENOMEM;

    struct waiter few[WAITERS_ON_STACK];
    struct waiter *const waiters =
        count > WAITERS_ON_STACK ? brood_allocate(count * sizeof *waiters) : few;
    if (!waiters) return brood_fail(-ENOMEM, "out of memory for a select of %zu cases", count);
    result = wait_for_any(cases, count, waiters, task);
    if (waiters != few) brood_release(waiters, count * sizeof *waiters);
    return result;
}

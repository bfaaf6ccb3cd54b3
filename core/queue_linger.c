// While items pass between cores faster than a wake-up does, a waiter in line makes each of them
// cost several cache misses. So a task first stays out of line for a few rounds, giving way to its
// worker's other tasks, and items pile up to be taken in a run. It stops once that has stopped
// paying.
#include "core/queue.h"

#include "core/runtime.h"

#define LINGER_TIME BROOD_US(4)
enum { LINGER_ROUNDS_MIN = 2, LINGER_PAUSES = 8, LINGER_CREDIT_MAX = 128, LINGER_PROBE_EVERY = 16 };

int brood__queue_linger(struct brood_queue *queue, enum ring_end end, struct task *task,
                        struct ring_claim *claim) {
    struct worker *const worker = task->worker;
    if (task->starved || worker->simulation ||
        (worker->linger_credit <= 0 && ++worker->linger_probe % LINGER_PROBE_EVERY))
        return -EAGAIN;
    const brood_time until = worker_clock(worker) + LINGER_TIME;
    for (unsigned round = 0; round < LINGER_ROUNDS_MIN || worker->now < until; round++) {
        if (worker->ready || deque_length(&worker->deque) > 0) {
            if (brood_yield() < 0) return -ECANCELED;
        } else if (worker->runtime->oversubscribed || inbox_has_mail(&worker->inbox)) {
            break;
        } else {
            for (unsigned i = 0; i < LINGER_PAUSES; i++) cpu_relax();
        }
        if (line_first(&queue->gate, end)) break;
        if (ring_claim_quickly(load_acquire(&queue->rings[end]), end, true, claim)) {
            if (worker->linger_credit < LINGER_CREDIT_MAX) worker->linger_credit += 2;
            return 0;
        }
        worker_clock(worker);
    }
    if (worker->linger_credit > 0) worker->linger_credit--;
    return -EAGAIN;
}

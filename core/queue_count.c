// A queue's counts: how many items it holds, and how many have had their task_done.
#include "core/queue.h"

#include "core/runtime.h"

#include <brood/errors.h>

static uint64_t total(const struct brood_queue *queue, enum ring_end end) {
    return brood__ring_total(load_acquire(&queue->rings[end]), end);
}

size_t brood_queue_length(const brood_queue *queue) {
    for (uint64_t gets = total(queue, RING_GET);;) {
        const uint64_t puts = total(queue, RING_PUT);
        const uint64_t before = gets;
        if ((gets = total(queue, RING_GET)) == before) return (size_t)(puts - gets);
    }
}

static bool all_done(const struct brood_queue *queue) {
    // Read first: it only grows, and never past the puts.
    const uint64_t done = load_ordered(&queue->done);
    return done == total(queue, RING_PUT);
}

static int attempt_join(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter) {
    (void)rules, (void)waiter;
    return all_done(container_of(gate, struct brood_queue, joiners)) ? 0 : -EAGAIN;
}

static const struct gate_rules join_rules = {.attempt = attempt_join,
                                             .offset = offsetof(struct brood_queue, joiners)};

int brood_queue_task_done(brood_queue *queue) {
    bool last = false;
    int result = 0;
    uint64_t done = load_ordered(&queue->done);
    do {
        const uint64_t puts = total(queue, RING_PUT);
        if (done >= puts) result = -EINVAL;
        if (done + 1 == puts && !last) {
            last = true;
            fetch_add(&queue->visitors, 1);
        }
    } while (result == 0 && !compare_swap(&queue->done, &done, done + 1));

    if (last) {
        if (load_ordered(&queue->joiners.word))
            gate_tell(&queue->joiners, &join_rules, GATE_NEWS_LOOK);
        fetch_sub(&queue->visitors, 1);
    }
    return result == 0
               ? 0
               : brood_fail(result, "brood_queue_task_done() more often than items were put");
}

int brood_queue_join(brood_queue *queue) {
    struct task *const task = this_task();
    if (task && checkpoint(task) < 0) return -ECANCELED;
    if (all_done(queue)) return 0;
    return brood__gate_wait(&queue->joiners, &join_rules, task, 0, NULL,
                            "a queue's items to be done");
}

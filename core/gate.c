#include "core/gate.h"

#define SERVING (GATE_QUEUED | GATE_SERVED)

enum { THREAD_AWAKE, THREAD_ASLEEP, THREAD_WOKEN, THREAD_SPINS = 200 };

static struct waiter *requests_in(uint64_t work) {
    return (struct waiter *)(uintptr_t)(work & GATE_REQUESTS);
}

bool brood__gate_enter(struct gate *gate, uint64_t work) {
    struct waiter *const request = requests_in(work);
    uint64_t word = load_relaxed(&gate->word);
    for (unsigned spins = 0;;) {
        if (request) request->next_request = word & GATE_SERVED ? requests_in(word) : NULL;
        if (!(word & GATE_SERVED)) {
            if (!compare_swap(&gate->word, &word, SERVING)) continue;
            if (!(word & GATE_QUEUED)) gate->count = (int64_t)word / GATE_COUNT_ONE;
            return true;
        }
        uint64_t left = word | work;
        if (request) {
            left = (word & ~GATE_REQUESTS) | work;
        } else if (work == GATE_NEWS_ONE && __builtin_add_overflow(word, work, &left)) {
            await_other_thread(&spins); // the server has been off its CPU for 65,535 releases
            word = load_relaxed(&gate->word);
            continue;
        }
        if (compare_swap(&gate->word, &word, left)) return false;
    }
}

// Applies the requests in order of arrival. Those whose senders wait for an answer go onto
// `pending`.
static struct waiter *take_requests(struct gate *gate, struct waiter *newest,
                                    struct waiter *pending) {
    struct waiter *oldest = NULL;
    for (struct waiter *next = NULL; newest; newest = next) {
        next = newest->next_request;
        newest->next_request = oldest;
        oldest = newest;
    }
    for (struct waiter *waiter = oldest, *next = NULL; waiter; waiter = next) {
        next = waiter->next_request;
        if (waiter->request == GATE_WITHDRAW) {
            line_remove(gate, waiter);
        } else {
            line_append(gate, waiter);
        }
        if (waiter->request == GATE_WAIT) {
            store_release(&waiter->answered, true); // it may now be used to withdraw
        } else {
            waiter->next_request = pending;
            pending = waiter;
        }
    }
    return pending;
}

static void wake_thread(struct wait *wait) {
    if (exchange(&wait->wake, THREAD_WOKEN) == THREAD_ASLEEP) brood__futex_wake_all(&wait->wake);
}

// Each waiter may be gone as soon as it is woken.
static void answers_wake(const struct answers *answers) {
    for (struct waiter *waiter = answers->first, *next = NULL; waiter; waiter = next) {
        next = waiter->next;
        if (likely(waiter->wait->task)) {
            brood__wake_remote(waiter->wait->task);
        } else {
            wake_thread(waiter->wait);
        }
    }
}

void brood__gate_serve(struct gate *gate, const struct gate_rules *rules, uint64_t work) {
    struct answers granted = {.end = &granted.first};
    struct waiter *pending = NULL;
    for (;;) {
        gate->count += (int64_t)(work / GATE_NEWS_ONE);
        if (work & GATE_NEWS_FLOOD) gate->count = INT64_MAX / 2;
        const struct waiter *const earlier = pending;
        pending = take_requests(gate, requests_in(work), pending);

        // Letting one line through can make room for the other.
        line_advance(gate, rules, 0, true, &granted);
        for (unsigned line = 1; line_advance(gate, rules, line, true, &granted);) line ^= 1;
        for (struct waiter *late = pending; late != earlier; late = late->next_request)
            line_remove(gate, late);
        if (gate->count > rules->ceiling) gate->count = rules->ceiling;

        uint64_t unchanged = SERVING;
        const uint64_t idle =
            gate_has_waiters(gate) ? GATE_QUEUED : (uint64_t)(gate->count * GATE_COUNT_ONE);
        if (compare_swap(&gate->word, &unchanged, idle)) break;
        work = exchange(&gate->word, SERVING);
    }

    for (struct waiter *next = NULL; pending; pending = next) {
        next = pending->next_request;
        store_release(&pending->answered, true);
    }
    answers_wake(&granted);
}

static void send_request(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter,
                         enum gate_request request) {
    waiter->request = (uint8_t)request;
    store_relaxed(&waiter->answered, false);
    gate_tell(gate, rules, (uintptr_t)waiter);
}

static void await_answer(const struct waiter *waiter) {
    for (unsigned spins = 0; !load_acquire(&waiter->answered);) await_other_thread(&spins);
}

void brood__gate_join(struct gate *gate, const struct gate_rules *rules, struct waiter *waiter) {
    send_request(gate, rules, waiter, GATE_WAIT);
}

void brood__gate_withdraw(struct gate *gate, const struct gate_rules *rules,
                          struct waiter *waiter) {
    await_answer(waiter); // to its joining
    send_request(gate, rules, waiter, GATE_WITHDRAW);
    await_answer(waiter);
}

int brood__gate_try(struct gate *gate, const struct gate_rules *rules, unsigned line, void *item) {
    struct waiter waiter = {.item = item, .result = -EAGAIN, .line = (uint8_t)line};
    send_request(gate, rules, &waiter, GATE_TRY);
    await_answer(&waiter);
    return waiter.result;
}

int brood__gate_wait(struct gate *gate, const struct gate_rules *rules, struct task *task,
                     unsigned line, void *item, const char *what) {
    if (task && task->starved) {
        const int result = brood__gate_try(gate, rules, line, item);
        return result == -EAGAIN ? may_wait(task) : result;
    }
    struct wait wait;
    wait_init(&wait, task, false);
    struct waiter waiter = {.wait = &wait, .item = item, .line = (uint8_t)line};
    brood__gate_join(gate, rules, &waiter);
    if (wait_finish(&wait, what, (char *)gate - rules->offset) == 0) {
        // If they were let through together, it is as far behind in the ready queue.
        waiter_look_behind(&waiter);
        return waiter.result;
    }
    brood__gate_withdraw(gate, rules, &waiter);
    return -ECANCELED;
}

bool brood__wait_claim(struct wait *wait, uint32_t state) {
    for (unsigned spins = 0;; await_other_thread(&spins)) {
        uint32_t found = WAIT_OPEN;
        if (compare_swap(&wait->state, &found, state)) return true;
        if (found != WAIT_TRYING) return false;
    }
}

bool brood__wait_abort(void *wait) {
    return brood__wait_claim(wait, WAIT_ABORTED);
}

void brood__wait_block_thread(struct wait *wait) {
    for (unsigned i = 0; i < THREAD_SPINS && load_relaxed(&wait->wake) == THREAD_AWAKE; i++)
        cpu_relax();
    uint32_t awake = THREAD_AWAKE;
    if (!compare_swap(&wait->wake, &awake, THREAD_ASLEEP)) return;
    while (load_acquire(&wait->wake) == THREAD_ASLEEP)
        brood__futex_wait(&wait->wake, THREAD_ASLEEP);
}

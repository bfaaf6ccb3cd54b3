#include "history.h"

#include "support.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void history_open(struct history *history, size_t capacity, size_t item_size) {
    *history = (struct history){.capacity = capacity};
    REQUIRE_OK(brood_queue_create(&history->queue, capacity, item_size));
    REQUIRE_OK(brood_queue_create(&history->empty, 1, item_size));
    REQUIRE_OK(brood_token_create(&history->token));
}

static int select_one(const struct history *history, brood_select_case wanted) {
    wanted.queue = history->queue;
    brood_select_case cases[] = {wanted, {.queue = history->empty}};
    const int chosen = brood_select(cases, TEST_LENGTH(cases));
    return chosen == 0 ? cases[0].result : chosen;
}

static int perform(const struct history *history, char letter, void *item) {
    switch (letter) {
    case 'P':
        return brood_queue_put(history->queue, item);
    case 'G':
        return brood_queue_get(history->queue, item);
    case 'p':
        return brood_queue_try_put(history->queue, item);
    case 'g':
        return brood_queue_try_get(history->queue, item);
    case 'S':
        return select_one(history, (brood_select_case){.put = item});
    case 'T':
        return select_one(history, (brood_select_case){.get = item});
    case 'c':
        brood_queue_close(history->queue);
        return 0;
    default:
        brood_token_cancel(history->token);
        return 0;
    }
}

static int record(struct history *history, char letter) {
    const unsigned index = history->count++;
    REQUIRE(index < HISTORY_CALLS_MAX);
    uint64_t item[HISTORY_ITEM_MAX / sizeof(uint64_t)] = {index + 1};
    const unsigned began = history->clock++;
    const int result = perform(history, letter, item);
    history->calls[index] = (struct call){letter, result, item[0], began, history->clock++};
    return result;
}

void history_play(struct history *history, const char *script) {
    brood_scope scope;
    if (brood_in_task()) {
        brood_scope_enter(&scope, BROOD_FOREVER);
        brood_scope_attach(&scope, history->token);
    }
    for (; *script; script++) record(history, *script);
    if (brood_in_task()) CHECK_OK(brood_scope_exit(&scope, 0));
}

// The queue that a history is held against.
struct plain_queue {
    uint8_t items[HISTORY_CALLS_MAX];
    size_t head, tail;
    bool closed;
};

// Returns whether the plain queue gives the call's answer.
static bool apply(struct plain_queue *queue, size_t capacity, const struct call *call) {
    const bool waits = strchr("PGST", call->letter) != NULL;
    if (call->letter == 'x' || (waits && call->result == -ECANCELED)) return true;
    if (call->letter == 'c') return queue->closed = true;
    const bool puts = strchr("PpS", call->letter) != NULL;
    const size_t length = queue->tail - queue->head;
    if (queue->closed && (puts || length == 0)) return call->result == -EPIPE;
    if (length == (puts ? capacity : 0)) return !waits && call->result == -EAGAIN;
    if (puts) queue->items[queue->tail++] = (uint8_t)call->item;
    return call->result == 0 && (puts || queue->items[queue->head++] == call->item);
}

// `left` has a bit for each call that has yet to be placed.
static bool can_finish(const struct history *history, const struct plain_queue *queue,
                       uint64_t left) {
    unsigned first_end = UINT32_MAX;
    for (uint64_t rest = left; rest; rest &= rest - 1) {
        const unsigned ended = history->calls[__builtin_ctzll(rest)].ended;
        if (ended < first_end) first_end = ended;
    }
    for (uint64_t rest = left; rest; rest &= rest - 1) {
        const struct call *const call = &history->calls[__builtin_ctzll(rest)];
        struct plain_queue after = *queue;
        if (call->began < first_end && apply(&after, history->capacity, call) &&
            can_finish(history, &after, left & ~(rest & -rest))) {
            return true;
        }
    }
    return left == 0;
}

bool history_is_linearizable(const struct history *history) {
    return can_finish(history, &(struct plain_queue){0}, (UINT64_C(1) << history->count) - 1);
}

bool history_close(struct history *history) {
    while (record(history, 'g') == 0) {
    }
    brood_queue_destroy(history->queue);
    brood_queue_destroy(history->empty);
    brood_token_release(history->token);
    if (history_is_linearizable(history)) return true;
    for (unsigned i = 0; i < history->count; i++) {
        const struct call *const call = &history->calls[i];
        fprintf(stderr, "from %u to %u: %c of item %" PRIu64 " returned %d\n", call->began,
                call->ended, call->letter, call->item, call->result);
    }
    return false;
}

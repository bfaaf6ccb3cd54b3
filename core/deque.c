#include "core/deque.h"

#include "core/memory.h"

#define TOP_TAG_ONE (UINT64_C(1) << 44)

// The word that follows `top`, with a new tag, so that no earlier claim can commit.
static uint64_t next_top(uint64_t top, uint32_t index, uint32_t claim) {
    return ((top & ~(TOP_TAG_ONE - 1)) + TOP_TAG_ONE) | (uint64_t)claim << 32 | index;
}

static size_t array_size(uint32_t mask) {
    return sizeof(struct job_array) + ((size_t)mask + 1) * sizeof(struct job_slot);
}

static bool replace_array(struct deque *deque, uint32_t capacity) {
    struct job_array *const array = brood__allocate_zeroed(array_size(capacity - 1));
    if (!array) return false;
    array->outgrown = load_relaxed(&deque->array);
    array->mask = capacity - 1;
    const uint32_t bottom = load_relaxed(&deque->bottom);
    for (uint32_t index = top_index(load_relaxed(&deque->top)); index != bottom; index++) {
        slot_write(&array->slots[index & array->mask], slot_read(deque_slot(deque, index)));
    }
    deque->mask = array->mask;
    store_release(&deque->array, array); // publishes the copies
    return true;
}

bool brood__deque_init(struct deque *deque, uint32_t capacity) {
    *deque = (struct deque){0};
    return replace_array(deque, capacity);
}

bool brood__deque_grow(struct deque *deque) {
    const uint32_t capacity = deque->mask + 1;
    return capacity < UINT32_C(1) << 30 && replace_array(deque, capacity * 2);
}

void brood__deque_destroy(struct deque *deque) {
    for (struct job_array *array = load_relaxed(&deque->array), *next = NULL; array; array = next) {
        next = array->outgrown;
        brood_release(array, array_size(array->mask));
    }
}

// The end of a pop whose job at `index` is the last one, is claimed, or is gone.
bool brood__deque_contest(struct deque *deque, uint32_t index) {
    uint64_t top = load_relaxed(&deque->top);
    for (;;) {
        const int32_t older = (int32_t)(index - top_index(top));
        if (older < 0) {
            store_release(&deque->bottom, index + 1);
            return false;
        }
        if (older >= top_claim(top) ||
            compare_swap(&deque->top, &top, next_top(top, top_index(top), 0))) {
            if (older == 0) count_up(&deque->emptyings, 1);
            return true;
        }
    }
}

bool brood__deque_pop_oldest(struct deque *deque, struct job *job) {
    uint64_t top = load_relaxed(&deque->top);
    do {
        if (top_index(top) == load_relaxed(&deque->bottom)) return false;
    } while (!compare_swap(&deque->top, &top, next_top(top, top_index(top) + 1, 0)));
    *job = slot_read(deque_slot(deque, top_index(top)));
    return true;
}

// In a fork-join tree the oldest jobs are siblings and hold most of the work, so half of all jobs
// would be nearly everything. The fair share is half of those siblings; jobs of many groups go by
// eighths.
static uint32_t fair_share(const struct job_array *array, uint32_t first, uint32_t length) {
    const struct group *const group = load_relaxed(&array->slots[first & array->mask].group);
    uint32_t siblings = 1;
    while (siblings < length && siblings < 2 * DEQUE_STEAL_MAX &&
           load_relaxed(&array->slots[(first + siblings) & array->mask].group) == group) {
        siblings++;
    }
    return siblings > length / 4 ? (siblings + 1) / 2 : (length + 7) / 8;
}

static uint32_t at_most(uint32_t count, uint32_t limit) {
    return count < limit ? count : limit;
}

uint32_t brood__deque_steal(struct deque *own, struct deque *victim) {
    uint64_t top = load_ordered(&victim->top);
    const uint32_t first = top_index(top);
    int32_t length = (int32_t)(load_acquire(&victim->bottom) - first);
    if (length <= 0 || top_claim(top) != 0) return 0;

    uint32_t count = fair_share(load_acquire(&victim->array), first, (uint32_t)length);
    count = at_most(count, at_most(DEQUE_STEAL_MAX, own->mask + 1));
    uint64_t claimed = next_top(top, first, count);
    if (!compare_swap(&victim->top, &top, claimed)) return 0;
    fence_heavy();

    length = (int32_t)(load_acquire(&victim->bottom) - first);
    count = length > 0 ? at_most(count, (uint32_t)length) : 0;
    const struct job_array *const array = load_acquire(&victim->array); // after `bottom`
    const uint32_t bottom = load_relaxed(&own->bottom);
    (void)load_acquire(&own->top); // as in a push: our own thieves have finished with these slots
    for (uint32_t i = 0; i < count; i++) {
        slot_write(deque_slot(own, bottom + i),
                   slot_read(&array->slots[(first + i) & array->mask]));
    }
    if (!compare_swap(&victim->top, &claimed, next_top(claimed, first + count, 0))) return 0;
    store_release(&own->bottom, bottom + count);
    return count;
}

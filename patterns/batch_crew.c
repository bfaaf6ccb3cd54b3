// The tasks that run a batch's items, and how they share them between cores.
//
// Roles. Each runner of a crew is working on an item, waiting in reserve, or is the crew's one
// seeker, which looks for the next item. A runner that takes an item first appoints a new seeker,
// which gets the worker only if that item waits. So items that never wait are run by one task with
// no switch between them, and a crew has only as many stacks as its items have needed.
//
// Waking. A seeker with nothing to do sets `waiting`, looks at the ring again and waits on `bell`.
// The producer publishes, then wakes the waiting crew with the fewest items. Both sides are
// sequentially consistent, so one sees the other. A seeker never claims while `waiting` is set, so
// each wake-up is followed by a claim of its own.
//
// Sharing. An item stays where it starts, so a crew that holds its share leaves the next item to a
// lighter one, for at most PATIENCE.
//
// Resting. Fetching a tiny item from another core costs more than running it. A crew away from home
// that finds its items tiny stops claiming, and comes back when the home crew slows down.
#include "batch_state.h"

#include <brood/calls.h>

#include <errno.h>

enum { SAMPLE_ITEMS = 32, SUPPLY_PER_CREW = 256 };
static const brood_time TINY_ITEM = 750; // nanoseconds
static const brood_time TURN = BROOD_US(200);
static const brood_time PATIENCE = BROOD_MS(1);

// A runner in reserve. Each has an event of its own: a shared permit could be taken back by the
// runner that released it, which would then never let go of the worker.
struct batch_reserve {
    struct batch_reserve *next;
    brood_event appointed;
};

static int run_runner(void *arg);

void brood__batch_init_crews(brood_batch *batch) {
    const unsigned count = batch->crew_count;
    const unsigned concurrency = batch->options.concurrency;
    for (unsigned i = 0; i < count; i++) {
        batch->crews[i] = (struct batch_crew){
            .waiting = true,
            .batch = batch,
            .worker = (brood_worker_index() + i) % brood_worker_count(),
            .vacancies = concurrency / count + (i < concurrency % count) - 1, // less the founder
            .has_seeker = true,
            .sample_start = brood_now(),
        };
    }
    atomic_init(&batch->waiting_crews, (int)count);
    atomic_init(&batch->active_crews, count);
}

static bool is_home(const struct batch_crew *crew) {
    return crew == crew->batch->crews;
}

static unsigned running(const struct batch_crew *crew) {
    return atomic_load_explicit(&crew->running, memory_order_relaxed);
}

static bool ring_is_empty(const brood_batch *batch) {
    return atomic_load(&batch->claimed) >= atomic_load(&batch->published);
}

static int spawn_runner(struct batch_crew *crew) {
    const brood_spawn_options options = {.name = "batch runner",
                                         .stack_size = crew->batch->options.stack_size,
                                         .worker = BROOD_ON_WORKER(crew->worker)};
    return brood_spawn_with(&crew->batch->group, run_runner, crew, &options);
}

// Returns whether it was the caller that cleared `waiting`.
static bool clear_waiting(struct batch_crew *crew) {
    if (!atomic_load(&crew->waiting) || !atomic_exchange(&crew->waiting, false)) return false;
    atomic_fetch_sub(&crew->batch->waiting_crews, 1);
    return true;
}

// Finds the waiting crew with the fewest items, if that is below `limit`. Home comes last among
// equals, since a long item there holds up the producer and the sink.
static struct batch_crew *lightest_waiting(const brood_batch *batch, unsigned limit) {
    struct batch_crew *lightest = NULL;
    for (unsigned i = 1; i <= batch->crew_count && limit > 0; i++) {
        struct batch_crew *crew = &batch->crews[i < batch->crew_count ? i : 0];
        if (atomic_load(&crew->waiting) && running(crew) < limit) {
            lightest = crew;
            limit = running(crew);
        }
    }
    return lightest;
}

static int wake_lightest(brood_batch *batch, unsigned limit) {
    while (atomic_load(&batch->waiting_crews) > 0) {
        struct batch_crew *crew = lightest_waiting(batch, limit);
        if (crew == NULL) break;
        if (!clear_waiting(crew)) continue;
        if (crew->founded) {
            brood_semaphore_release(&crew->bell);
            break;
        }
        crew->founded = true;
        return spawn_runner(crew);
    }
    return 0;
}

int brood__batch_publish(brood_batch *batch, struct batch_slot *slot) {
    const uint64_t position = atomic_load_explicit(&batch->published, memory_order_relaxed);
    atomic_store_explicit(&batch->ring[position & batch->ring_mask], slot, memory_order_relaxed);
    atomic_store(&batch->published, position + 1);
    return wake_lightest(batch, ~0U);
}

static struct batch_slot *claim(brood_batch *batch) {
    uint64_t position = atomic_load_explicit(&batch->claimed, memory_order_relaxed);
    // Acquire: the slot was filled before it was published.
    while (position < atomic_load_explicit(&batch->published, memory_order_acquire)) {
        // Read first: once the claim is made, the producer may come round to this entry again.
        struct batch_slot *slot =
            atomic_load_explicit(&batch->ring[position & batch->ring_mask], memory_order_relaxed);
        if (atomic_compare_exchange_weak(&batch->claimed, &position, position + 1)) return slot;
    }
    return NULL;
}

static bool holds_its_share(const struct batch_crew *crew) {
    if (running(crew) == 0) return false;
    const brood_batch *batch = crew->batch;
    const uint64_t unfinished = atomic_load_explicit(&batch->published, memory_order_relaxed) -
                                atomic_load_explicit(&batch->collected, memory_order_relaxed);
    const uint64_t crews = atomic_load_explicit(&batch->active_crews, memory_order_relaxed);
    return running(crew) * crews >= unfinished;
}

static struct batch_slot *claim_within_share(struct batch_crew *crew) {
    return crew->resting || holds_its_share(crew) ? NULL : claim(crew->batch);
}

static void finish(brood_batch *batch, struct batch_slot *slot) {
    struct batch_slot *top = atomic_load_explicit(&batch->finished, memory_order_relaxed);
    do {
        slot->next = top;
        // Release: the sink must see the outcome once it sees the slot.
    } while (!atomic_compare_exchange_weak_explicit(&batch->finished, &top, slot,
                                                    memory_order_release, memory_order_relaxed));
    if (top == NULL) brood_semaphore_release(&batch->news);
}

static void begin_sample(struct batch_crew *crew, brood_time now) {
    crew->sample_items = 0;
    crew->sample_start = now;
}

// Counts an item, and says whether the worker's other tasks are due a turn. While items are tiny
// it reads the clock once a sample.
static bool turn_is_over(struct batch_crew *crew) {
    const bool sample_is_full = ++crew->sample_items >= SAMPLE_ITEMS;
    if (crew->quick && !sample_is_full) return false;
    const brood_time now = brood_now();
    const brood_time elapsed = now - crew->sample_start;
    if (elapsed < TURN && !sample_is_full) return false;

    crew->quick = elapsed < crew->sample_items * TINY_ITEM;
    begin_sample(crew, now);
    if (crew->quick && !crew->resting && !is_home(crew)) {
        crew->resting = true;
        atomic_fetch_sub_explicit(&crew->batch->active_crews, 1, memory_order_relaxed);
    }
    return true;
}

// Sleeps for as long as the other crews get through items at the pace of tiny ones.
static int rest(struct batch_crew *crew) {
    brood_batch *batch = crew->batch;
    brood_time started;
    uint64_t done;
    do {
        started = brood_now();
        const uint64_t before = atomic_load_explicit(&batch->claimed, memory_order_relaxed);
        const int result = brood_sleep(PATIENCE);
        if (result < 0) return result;
        done = atomic_load_explicit(&batch->claimed, memory_order_relaxed) - before;
    } while ((brood_time)done * TINY_ITEM > brood_now() - started);

    crew->quick = crew->resting = false;
    begin_sample(crew, brood_now());
    atomic_fetch_add_explicit(&batch->active_crews, 1, memory_order_relaxed);
    return 0;
}

static int hear_bell(void *arg) {
    struct batch_crew *crew = arg;
    if (is_home(crew) || running(crew) > 0) return brood_semaphore_acquire(&crew->bell);

    // Time spent with no item says nothing about how long items take.
    const brood_time started = brood_now();
    const int result = brood_semaphore_acquire(&crew->bell);
    crew->sample_start += brood_now() - started;
    return result;
}

// Waits for a reason to look at the ring again. Returns -ETIMEDOUT if the crew has left an item to
// the others for long enough.
static int await_item(struct batch_crew *crew) {
    brood_batch *batch = crew->batch;
    atomic_fetch_add(&batch->waiting_crews, 1);
    atomic_store(&crew->waiting, true);
    int result = 0;
    if (ring_is_empty(batch)) {
        result = hear_bell(crew);
    } else if (holds_its_share(crew)) {
        result = wake_lightest(batch, running(crew));
        if (result == 0) result = brood_wait_for(PATIENCE, hear_bell, crew);
    }
    clear_waiting(crew); // if a waker got there first, its permit only costs one more look
    return result;
}

// The producer feeds every crew but competes only with this one, so while the ring is low it has
// the worker for as long as it keeps putting.
static int let_producer_catch_up(const brood_batch *batch) {
    const uint64_t crews = atomic_load_explicit(&batch->active_crews, memory_order_relaxed);
    const uint64_t enough = SUPPLY_PER_CREW * crews < batch->options.capacity / 2
                                ? SUPPLY_PER_CREW * crews
                                : batch->options.capacity / 2;
    uint64_t seen = 0;
    int result = 0;
    while (result == 0 && crews > 1 && !batch->input_ended && seen != batch->summary.produced) {
        seen = batch->summary.produced;
        if (seen - atomic_load_explicit(&batch->claimed, memory_order_relaxed) >= enough) break;
        result = brood_yield();
    }
    return result;
}

static int seek(struct batch_crew *crew, struct batch_slot **slot) {
    int result = crew->quick ? 0 : brood_check();
    if (result == 0 && is_home(crew)) result = let_producer_catch_up(crew->batch);
    while (result == 0 || result == -ETIMEDOUT) {
        *slot = result == 0 ? claim_within_share(crew) : claim(crew->batch);
        if (*slot != NULL) return 0;
        result = crew->resting ? rest(crew) : await_item(crew);
    }
    return result;
}

static int appoint_seeker(struct batch_crew *crew) {
    struct batch_reserve *reserve = crew->reserves;
    if (crew->has_seeker || (reserve == NULL && crew->vacancies == 0)) return 0;
    crew->has_seeker = true;
    if (reserve == NULL) {
        crew->vacancies--;
        return spawn_runner(crew);
    }
    crew->reserves = reserve->next;
    brood_event_set(&reserve->appointed);
    return 0;
}

// Runs `slot`, and further items until there is none to take or the turn is over.
static int take_turn(struct batch_crew *crew, struct batch_slot *slot) {
    while (slot != NULL) {
        int result = appoint_seeker(crew);
        if (result < 0) return result;
        atomic_store_explicit(&crew->running, running(crew) + 1, memory_order_relaxed);
        result = brood__batch_work(crew->batch, slot);
        atomic_store_explicit(&crew->running, running(crew) - 1, memory_order_relaxed);
        if (result < 0) return result;
        finish(crew->batch, slot);

        if (turn_is_over(crew)) break;
        if (!crew->quick && brood_check() < 0) return -ECANCELED; // it may read the clock
        slot = claim_within_share(crew);
    }
    return 0;
}

// Lets other tasks run, and returns when this runner is the seeker.
static int step_down(struct batch_crew *crew) {
    if (!crew->has_seeker) {
        crew->has_seeker = true;
        return brood_yield();
    }
    if (!ring_is_empty(crew->batch) && clear_waiting(crew)) brood_semaphore_release(&crew->bell);
    struct batch_reserve reserve = {.next = crew->reserves};
    crew->reserves = &reserve;
    const int result = brood_event_wait(&reserve.appointed);
    if (result < 0) crew->reserves = NULL; // the batch is stopping, and they all leave
    return result; // NOLINT(clang-analyzer-core.StackAddressEscape): the appointer unlinked it
}

// A runner starts as its crew's seeker, and ends only by a cancel or a failure.
static int run_runner(void *arg) {
    struct batch_crew *crew = arg;
    for (;;) {
        struct batch_slot *slot = NULL;
        int result = seek(crew, &slot);
        if (result < 0) return result;
        crew->has_seeker = false;
        result = take_turn(crew, slot);
        if (result == 0) result = step_down(crew);
        if (result < 0) return result;
    }
}

// The seeded scheduler.
//
// A step runs one task until it next switches, or lets one worker read its mail and fire its
// timers. Between steps the scheduler empties every worker's queues into its own lists and draws
// from those, so any order that the contract allows can come up, not just the usual one.
//
// Tasks normally switch straight to one another. Here each ready queue begins with a *stopper*,
// which looks unstarted and so sends next_task() to its slow path, and that returns to the
// scheduler.
#include "sim/state.h"

#include <brood/memory.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 64,
    STEPS_PER_POLL = 64,
    FEW_JOBS = 16, // beyond this, the newest job is favoured more and more
    SIXTEENTHS = 16,
};

// Returns whether there is room for one more. If not, the rest stay with their workers for now.
static bool make_room(struct candidates *list) {
    if (list->count < list->capacity) return true;
    const size_t capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
    struct candidate *const entries = brood_allocate(capacity * sizeof *entries);
    if (!entries) return false;
    if (list->entries) memcpy(entries, list->entries, list->count * sizeof *entries);
    brood_release(list->entries, list->capacity * sizeof *entries);
    list->entries = entries;
    list->capacity = capacity;
    return true;
}

bool brood__scheduler_init(struct simulation *simulation) {
    simulation->stoppers = brood_allocate(worker_count(simulation) * sizeof(struct runnable));
    if (!simulation->stoppers) return false;
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        simulation->stoppers[i].started = false;
        ready_push(worker_at(simulation, i), &simulation->stoppers[i]);
    }
    return make_room(&simulation->ready) && make_room(&simulation->unstarted);
}

void brood__scheduler_destroy(struct simulation *simulation) {
    const size_t each = sizeof(struct candidate);
    brood_release(simulation->ready.entries, simulation->ready.capacity * each);
    brood_release(simulation->unstarted.entries, simulation->unstarted.capacity * each);
    brood_release(simulation->stoppers, worker_count(simulation) * sizeof(struct runnable));
}

void brood__simulation_rewind(struct simulation *simulation) {
    static const unsigned preempts[] = {1, 4, 8, 16};
    static const unsigned hurries[] = {0, 0, 8, 14};
    static const unsigned steals[] = {2, 8, 16, 16};
    struct random *const random = &simulation->random;
    random->state = simulation->runtime->config.seed;
    simulation->temper.preempt = preempts[random_below(random, 4)];
    simulation->temper.hurry = hurries[random_below(random, 4)];
    simulation->temper.steal = steals[random_below(random, 4)];
    simulation->steps_unpolled = 0;
    simulation->did_io = false;
    simulation->faults = simulation->first_faults;
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        struct worker *const worker = worker_at(simulation, i);
        worker->cursor = (unsigned)random_below(random, worker_count(simulation));
        worker->select_turns = (uint32_t)random_bits(random);
        worker->counters = (struct counters){0};
    }
    brood__clock_rewind(simulation);
}

static bool leans(struct simulation *simulation, unsigned sixteenths) {
    return random_chance(&simulation->random, sixteenths, SIXTEENTHS);
}

static void collect(struct simulation *simulation, struct worker *worker) {
    if (inbox_has_mail(&worker->offers)) brood__adopt_offers(worker, worker);
    struct candidates *const unstarted = &simulation->unstarted;
    struct job job;
    while (deque_length(&worker->deque) > 0 && make_room(unstarted) &&
           brood__deque_pop_oldest(&worker->deque, &job)) {
        unstarted->entries[unstarted->count++] = (struct candidate){worker, .job = job};
    }

    struct candidates *const ready = &simulation->ready;
    struct message *const stopper = worker->ready;
    while (stopper->next && make_room(ready)) {
        struct runnable *const runnable = container_of(stopper->next, struct runnable, message);
        stopper->next = runnable->message.next;
        if (!stopper->next) worker->ready_end = &stopper->next;
        ready->entries[ready->count++] = (struct candidate){worker, .runnable = runnable};
    }
}

static bool has_chores(const struct simulation *simulation, const struct worker *worker) {
    return inbox_has_mail(&worker->inbox) || worker->timers.earliest <= simulation->now;
}

// `which` counts among the workers that have any.
static void do_chores(struct simulation *simulation, size_t which) {
    struct worker *worker = worker_at(simulation, 0);
    while (!has_chores(simulation, worker) || which-- > 0) worker++;
    brood__worker_enter(worker);
    if (inbox_has_mail(&worker->inbox)) brood__read_mail(worker);
    brood__fire_timers(worker);
}

static void run_task(struct simulation *simulation, struct worker *worker, struct task *task) {
    brood__worker_enter(worker);
    worker->now = simulation->now;
    simulation->ended_before = load_relaxed(&worker->counters.tasks_ended);
    brood__worker_switch(worker, task);
    requeue_interrupted(worker);
    if (simulation->sweep) brood__sweep_strike_if_due(simulation->sweep);
}

static void run_ready(struct simulation *simulation, size_t index) {
    struct candidates *const list = &simulation->ready;
    if (leans(simulation, simulation->temper.hurry)) index = list->count - 1;
    const struct candidate chosen = list->entries[index];
    list->entries[index] = list->entries[--list->count];
    run_task(simulation, chosen.worker, task_of_runnable(chosen.worker, chosen.runnable));
}

// Always drawing evenly would unfold a fork-join tree breadth first, with a stack for every node.
static void start_job(struct simulation *simulation) {
    struct candidates *const list = &simulation->unstarted;
    struct random *const random = &simulation->random;
    const bool any = random_chance(random, FEW_JOBS, list->count);
    const size_t index = any ? random_below(random, list->count) : list->count - 1;
    struct candidate *const entry = &list->entries[index];
    const struct candidate chosen = *entry;
    memmove(entry, entry + 1, (--list->count - index) * sizeof *entry);

    struct worker *worker = chosen.worker;
    if (leans(simulation, simulation->temper.steal))
        worker = worker_at(simulation, random_below(random, worker_count(simulation)));
    count_up(&worker->counters.steals, worker != chosen.worker);
    run_task(simulation, worker, brood__task_for(worker, chosen.job));
}

// Returns false if there is nothing to do.
static bool step(struct simulation *simulation) {
    size_t chores = 0;
    for (unsigned i = 0; i < worker_count(simulation); i++) {
        collect(simulation, worker_at(simulation, i));
        chores += has_chores(simulation, worker_at(simulation, i));
    }
    const size_t ready = simulation->ready.count;
    size_t jobs = simulation->unstarted.count;
    if (jobs > ready + chores + 2)
        jobs = ready + chores + 2; // so that a crowd of them starves nobody
    if (ready + chores + jobs == 0) return false;

    const size_t drawn = random_below(&simulation->random, ready + chores + jobs);
    if (drawn < ready) {
        run_ready(simulation, drawn);
    } else if (drawn < ready + chores) {
        do_chores(simulation, drawn - ready);
    } else {
        start_job(simulation);
    }
    return true;
}

static void poll_descriptors(struct simulation *simulation) {
    struct driver *const driver = worker_at(simulation, 0)->driver;
    simulation->did_io = false;
    simulation->steps_unpolled = 0;
    while (driver->methods->poll(driver)) {
    }
}

void brood__simulation_settle(struct simulation *simulation) {
    for (unsigned i = worker_count(simulation); i-- > 0;) {
        struct worker *const worker = worker_at(simulation, i);
        brood__worker_enter(worker);
        for (unsigned spins = 0; load_acquire(&worker->visitors) > 0;) await_other_thread(&spins);
        brood__read_mail(worker);
    }
}

void brood__simulation_run(struct simulation *simulation) {
    while (!load_acquire(&worker_at(simulation, 0)->stopping)) {
        if (step(simulation)) {
            if (++simulation->steps_unpolled == STEPS_PER_POLL || simulation->did_io)
                poll_descriptors(simulation);
        } else if (simulation->steps_unpolled > 0) {
            poll_descriptors(simulation);
        } else {
            brood__simulation_idle(simulation);
        }
    }
    brood__simulation_settle(simulation);
    if (simulation->deadlocks) simulation->runtime->shutdown_result = -EDEADLK;
}

bool brood__simulation_tick(struct worker *worker) {
    struct simulation *const simulation = worker->simulation;
    worker->budget = 0;
    const bool task_ended = load_relaxed(&worker->counters.tasks_ended) != simulation->ended_before;
    if (task_ended) return true;
    brood__fire_timers(worker);
    if (simulation->sweep && brood__sweep_count_call(simulation->sweep, worker->current))
        return false;
    return leans(simulation, simulation->temper.preempt);
}

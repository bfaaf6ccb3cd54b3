// Spreading long-lived tasks over the workers.
//
// A started task stays on its worker, and a task that starts by waiting is gone from the deque
// before a thief would take it. So a worker counts its *residents*, the tasks that have waited, and
// leaves new tasks to a worker with fewer. Crossing costs more than a brief task does, so it goes
// by what it has seen of the task's function:
//
//   another task of it lives here, and none ended quickly of late: a pool; even the counts out
//   never seen:                                  move it only if the counts differ by two, which
//                                                keeps a pair that talks together on one worker
//   otherwise:                                   keep it
#include "core/runtime.h"
#include "core/scheduler.h"

#define BRIEF_LIFE BROOD_US(200)
#define BRIEF_MEMORY BROOD_MS(10)
enum { WORKERS_COMPARED = 4, LONG_BACKLOG = 64 };

static struct habit *habit_slot(struct worker *worker, brood_fn fn) {
    return &worker->habits[hash_pointer((const void *)fn, HABIT_BITS)];
}

// Returns the function's habit, or NULL if its slot is in use for another's residents.
static struct habit *habit_of(struct worker *worker, brood_fn fn) {
    struct habit *const habit = habit_slot(worker, fn);
    if (habit->fn == fn) return habit;
    if (habit->residents > 0) return NULL;
    *habit = (struct habit){.fn = fn};
    return habit;
}

static bool alone(const struct worker *worker) {
    return worker->runtime->config.workers == 1;
}

void brood__become_resident(struct task *task) {
    struct worker *const worker = task->worker;
    task->resident = task->untidy = true;
    if (alone(worker)) return;
    task->resident_since = worker->now;
    count_up(&worker->residents, 1);
    worker->crowded = true;
    struct habit *const habit = habit_of(worker, brood__task_function(task));
    if (habit) habit->residents++;
}

void brood__end_residence(struct task *task) {
    struct worker *const worker = task->worker;
    task->resident = false;
    if (alone(worker)) return;
    count_up(&worker->residents, UINT32_MAX);
    worker->crowded = load_relaxed(&worker->residents) > 0;
    struct habit *const habit = habit_of(worker, brood__task_function(task));
    if (!habit) return;
    if (habit->residents > 0) habit->residents--;
    habit->brief_until =
        worker->now - task->resident_since < BRIEF_LIFE ? worker->now + BRIEF_MEMORY : 0;
}

static uint32_t load_of(const struct worker *worker) {
    return load_relaxed(&worker->residents) + load_relaxed(&worker->incoming);
}

// Compares `near` with the next few workers in a rotation, so the cost does not grow with their
// number.
struct worker *brood__lightest_worker(struct brood_runtime *runtime, struct worker *near) {
    static _Atomic unsigned foreign_cursor;
    const unsigned count = runtime->config.workers;
    const unsigned first = near ? near->cursor + 1 : fetch_add(&foreign_cursor, 1);
    struct worker *lightest = near ? near : &runtime->workers[first % count];
    uint32_t least = load_of(lightest);
    unsigned index = first;
    for (unsigned i = 0; i < WORKERS_COMPARED && i < count; i++) {
        index = (first + i) % count;
        const uint32_t load = load_of(&runtime->workers[index]);
        if (load < least) {
            lightest = &runtime->workers[index];
            least = load;
        }
    }
    if (near) near->cursor = lightest == near ? index : lightest->index;
    return lightest;
}

// By how many tasks another worker must be lighter to get one of this function; 0 for never.
static uint32_t margin_for(struct worker *worker, brood_fn fn) {
    const bool unseen = habit_slot(worker, fn)->fn == NULL;
    const struct habit *const habit = habit_of(worker, fn);
    if (unseen || !habit) return unseen ? 2 : 0;
    return habit->residents > 0 && worker->now >= habit->brief_until ? 1 : 0;
}

// A thief may have taken an order only because the worker chosen for it was busy for a moment. If
// the choice still holds, that worker gets one more chance.
static bool send_back(const struct worker *thief, struct order *order) {
    if (order->placed_on == thief || order->sent_back || load_of(thief) < load_of(order->placed_on))
        return false;
    order->sent_back = true;
    brood__offer(order->placed_on, order);
    return true;
}

bool brood__place(struct worker *worker, struct job job) {
    struct order *order = job.fn ? NULL : job.arg;
    if (order && order->placed_on) return send_back(worker, order);
    uint32_t margin = margin_for(worker, order ? order->job.fn : job.fn);
    if (margin == 0) return false;
    // Thieves move a long backlog more cheaply, in batches. What they leave uneven is made up at
    // its end.
    const int32_t backlog = deque_length(&worker->deque);
    if (backlog > LONG_BACKLOG) margin += (uint32_t)backlog / worker->runtime->config.workers;
    struct worker *const lightest = brood__lightest_worker(worker->runtime, worker);
    const uint32_t theirs = load_of(lightest);
    if (lightest == worker || load_of(worker) < theirs + theirs / 8 + margin) return false;
    if (!order && !(order = brood__order_wrap(job))) return false;

    count_up(&worker->counters.placements, 1);
    order_place_on(order, lightest);
    brood__offer(lightest, order);
    return true;
}

void brood__offer(struct worker *worker, struct order *order) {
    // The runtime outlives this call: the caller is one of its workers, or counted in `submitters`.
    inbox_push(&worker->offers, &order->runnable.message);
    worker_rouse(worker);
    if (!load_ordered(&worker->advertised)) brood__advertise(worker);
}

void brood__order_keep(struct worker *worker, struct order *order) {
    const bool settled = order->sent_back && order->placed_on == worker;
    if (!settled && deque_push(&worker->deque, order_job(order))) {
        advertise_jobs(worker);
    } else {
        ready_push(worker, &order->runnable);
    }
}

size_t brood__adopt_offers(struct worker *worker, struct worker *from) {
    size_t count = 0;
    fetch_add(&from->adoptions, 1);
    // Newest first, so that the oldest is popped first.
    for (struct message *offer = inbox_take(&from->offers), *next = NULL; offer;
         offer = next, count++) {
        next = offer->next;
        brood__order_keep(worker, order_of(offer));
    }
    worker->contacted = true;
    return count;
}

// A worker's own loop, which runs between the tasks' turns.
#include "core/runtime.h"
#include "core/scheduler.h"

#include <dlfcn.h>

#define TURN_LENGTH BROOD_US(50)
#define BURIED_FOR BROOD_MS(1)
enum { ALLOWANCE_MAX = 64, DEQUE_CAPACITY = 256, RESCUE_BACKOFF_MAX = 10 };

__attribute__((used)) __thread struct worker *brood__this_worker;

// A forked child has none of the workers, and must not touch their rings.
__attribute__((constructor)) static void leave_worker_on_fork(void) {
    pthread_atfork(NULL, NULL, brood__worker_leave);
}

// The C++ runtime, if the process has one. The weak reference finds one that is linked statically.
extern struct exception_state *__cxa_get_globals(void) __attribute__((weak));

// Not for a worker's own thread: its creator may be a constructor, which holds the loader's lock.
static exception_state_fn find_exception_state(void) {
    if (__cxa_get_globals) return __cxa_get_globals;
    void *const library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD);
    return library ? (exception_state_fn)dlsym(library, "__cxa_get_globals") : NULL;
}

int brood__worker_init(struct worker *worker, struct brood_runtime *runtime, unsigned index) {
    worker->runtime = runtime;
    worker->index = worker->cursor = index;
    worker->ready_end = &worker->ready;
    worker->allowance = 1;
    if (index == 0) runtime->exception_state = find_exception_state();
    atomic_init(&worker->advertised, runtime->config.workers == 1);
    scope_init_top(&worker->orphanage, SCOPE_PLAIN, worker);
    brood__timers_init(&worker->timers, worker_clock(worker));
    brood__stack_pool_init(&worker->stacks, worker, runtime->config.stack_size);
    if (!brood__deque_init(&worker->deque, DEQUE_CAPACITY)) {
        return brood_fail(-ENOMEM, "out of memory for a worker");
    }
    worker->reserve = stack_take(&worker->stacks);
    if (!worker->reserve) {
        return brood_fail(-ENOMEM,
                          "cannot map a worker's first stack (see RLIMIT_AS and vm.max_map_count)");
    }
    return 0;
}

void brood__worker_destroy(struct worker *worker) {
    if (worker->reserve) stack_give(&worker->stacks, worker->reserve);
    brood__stack_pool_destroy(&worker->stacks);
    brood__deque_destroy(&worker->deque);
    brood__shadow_table_destroy(&worker->shadows);
}

void brood__worker_enter(struct worker *worker) {
    static const struct exception_state never_clear = {.uncaught = 1};
    brood__this_worker = worker;
    if (!worker->errno_slot) {
        worker->errno_slot = &errno;
        const exception_state_fn get = worker->runtime->exception_state;
        worker->exceptions = get ? get() : &worker->no_exceptions;
        float_modes_save(&worker->default_modes);
    }
    worker->switch_check = worker->recorder ? &never_clear : worker->exceptions;
}

void brood__worker_leave(void) {
    brood__this_worker = NULL;
}

void brood__post(struct worker *worker, struct message *message) {
    // The message may let the runtime end. Its own workers hold that up anyway; others say so.
    const struct worker *const sender = this_worker();
    const bool foreign = !sender || sender->runtime != worker->runtime;
    if (foreign) fetch_add(&worker->visitors, 1);
    inbox_push(&worker->inbox, message);
    worker_rouse(worker);
    if (foreign) fetch_sub(&worker->visitors, 1);
}

void brood__read_mail(struct worker *worker) {
    worker->contacted = true;
    for (struct message *message = messages_reversed(inbox_take(&worker->inbox)), *next = NULL;
         message; message = next) {
        next = message->next;
        message->handle(message);
    }
}

void brood__fire_timers(struct worker *worker) {
    if (worker_clock(worker) >= worker->timers.earliest)
        brood__timers_advance(&worker->timers, worker->now);
}

// Calls that are far apart get a smaller budget, so that the clock is still read about once a turn.
bool brood__worker_tick(struct worker *worker) {
    if (unlikely(worker->simulation)) return brood__simulation_tick(worker);
    brood__fire_timers(worker);
    const brood_time elapsed = worker->now - worker->ticked_at;
    if (elapsed > 2 * TURN_LENGTH) {
        worker->allowance = (worker->allowance + 3) / 4;
    } else if (elapsed < TURN_LENGTH / 2 && worker->allowance < ALLOWANCE_MAX) {
        worker->allowance *= 2;
    }
    worker->ticked_at = worker->now;
    worker->budget = worker->allowance;
    return worker->now >= worker->turn_ends;
}

// The newest job runs first, so a task that keeps spawning could bury the oldest for ever. Starts
// that job if it has been the oldest for long.
static struct task *rescue_buried_job(struct worker *worker) {
    const uint64_t state = deque_state(&worker->deque);
    if (!(state & 1)) {
        worker->rescued_trees = 0;
        worker->rescue_at = 0;
    }
    if (!(state & 1) || state != worker->buried_state) {
        worker->buried_state = state;
        worker->rescue_at = time_max(worker->rescue_at, worker->now + BURIED_FOR);
        return NULL;
    }
    struct job job;
    if (worker->now < worker->rescue_at || !brood__deque_pop_oldest(&worker->deque, &job))
        return NULL;
    worker->buried_state = deque_state(&worker->deque);
    if (worker->crowded && brood__place(worker, job)) return NULL;
    struct task *const task = brood__task_for(worker, job);
    task->rescued = task->untidy = true;
    return task;
}

// In a fork-join tree the oldest job is always buried, and each rescue opens another branch and
// holds its stacks. So those rescues become rarer and rarer.
void brood__note_rescued_tree(struct task *task) {
    struct worker *const worker = task->worker;
    task->rescued = false;
    if (worker->rescued_trees < RESCUE_BACKOFF_MAX) worker->rescued_trees++;
    worker->rescue_at = worker->now + (BURIED_FOR << worker->rescued_trees);
}

static void send_departing_task(struct worker *worker) {
    struct task *const task = worker->departing;
    worker->departing = NULL;
    task->worker = task->root.worker = worker->destination;
    brood__post(worker->destination, &task->runnable.message);
}

void brood__worker_switch(struct worker *worker, struct task *task) {
    switch_keeping_state(worker, &worker->context, task);
    if (worker->departing) send_departing_task(worker);
}

bool brood__worker_turn(struct worker *worker) {
    if (inbox_has_mail(&worker->inbox)) brood__read_mail(worker);
    if (inbox_has_mail(&worker->offers)) brood__adopt_offers(worker, worker);
    const bool unfinished = worker->driver->methods->poll(worker->driver);
    brood__fire_timers(worker);
    stack_pools_review(&worker->stacks);
    if (unlikely(worker->now >= worker->patrol_at)) brood__patrol(worker);

    worker->ticked_at = worker->now;
    worker->turn_ends = worker->now + TURN_LENGTH;
    if (worker->ready && !worker->owed)
        worker->owed = container_of(worker->ready_end, struct message, next);
    requeue_interrupted(worker); // not owed, so that its yield lets a new job run first too
    struct task *next = rescue_buried_job(worker);
    if (!next) next = brood__next_task(worker);
    if (!next) return unfinished;

    brood__worker_switch(worker, next);
    return true;
}

void brood__worker_run(struct worker *worker) {
    if (worker->simulation) brood__simulation_run(worker->simulation);
    while (!load_acquire(&worker->stopping)) {
        if (!brood__worker_turn(worker)) brood__worker_idle(worker);
    }
}

// What a worker does with nothing to run.
//
// If other threads have been sending it work, it spins for a moment, since a wake-up costs far more
// than a message. Then it sleeps in its driver, in one of two roles:
//
//   a searcher  naps, and looks at the advertisers (core/steal.c) between naps
//   a sleeper   waits for its own I/O, timers and messages, or to be summoned
//
// While anyone advertises and anyone is idle, there is a searcher or a summons on its way. An
// advertiser joins its set and then counts the searchers; a worker that stops searching lowers that
// count and then reads the set. All of it is sequentially consistent, so one of the two notices.
#include "core/runtime.h"
#include "core/scheduler.h"

#define SPIN_MIN BROOD_US(2)
#define SPIN_MAX BROOD_US(64)
#define NAP_MIN BROOD_US(60)
#define NAP_MAX BROOD_US(250)
#define LOOK_INTERVAL BROOD_US(2) // each look takes a cache line from the victim
#define PATIENCE_MIN BROOD_US(4)
#define PATIENCE_MAX BROOD_US(256)
#define WORTH_A_STEAL BROOD_US(25)

struct idler {
    struct worker *worker;
    struct brood_runtime *runtime;
    bool searching, summoned;
    brood_time nap;
    brood_time spin_until;  // for a message
    brood_time watch_until; // for a job to ripen; 0 until one is seen after a nap
};

static bool any_advertiser(const struct brood_runtime *runtime) {
    return worker_set_next(&runtime->advertisers, runtime->config.workers, 0) >= 0;
}

void brood__summon(struct brood_runtime *runtime) {
    int sleeper = 0;
    while ((sleeper = worker_set_next(&runtime->sleepers, runtime->config.workers, 0)) >= 0) {
        if (worker_set_remove(&runtime->sleepers, (unsigned)sleeper)) {
            worker_rouse(&runtime->workers[sleeper]);
            return;
        }
    }
}

// Starts searching if anyone advertises and fewer than `most` search already.
static void consider_searching(struct idler *idler, uint32_t most) {
    struct brood_runtime *const runtime = idler->runtime;
    if (idler->searching || !any_advertiser(runtime)) return;
    uint32_t searchers = load_ordered(&runtime->searchers);
    while (searchers < most && !idler->searching) {
        idler->searching = compare_swap(&runtime->searchers, &searchers, searchers + 1);
    }
}

static void stop_searching(struct idler *idler) {
    if (idler->searching) fetch_sub(&idler->runtime->searchers, 1);
    idler->searching = false;
}

static void sleep_once(struct idler *idler) {
    struct worker *const worker = idler->worker;
    struct brood_runtime *const runtime = idler->runtime;
    if (load_relaxed(&runtime->searchers) > 1 || !any_advertiser(runtime)) stop_searching(idler);

    store_ordered(&worker->asleep, true); // before anyone can pick it to summon
    bool listed = !idler->searching && runtime->config.workers > 1;
    if (listed) {
        worker_set_add(&runtime->sleepers, worker->index);
        consider_searching(idler, 1);
    }
    brood_time until = brood__timers_next(&worker->timers);
    if (idler->searching) {
        if (listed) worker_set_remove(&runtime->sleepers, worker->index);
        listed = false;
        until = time_min(until, worker->now + idler->nap);
        idler->nap = time_min(idler->nap * 2, NAP_MAX);
    }
    if (!worker_has_work(worker)) {
        count_up(&worker->counters.sleeps, 1);
        worker->driver->methods->wait(worker->driver, until);
    }
    store_relaxed(&worker->asleep, false);
    idler->summoned = listed && !worker_set_remove(&runtime->sleepers, worker->index);
    idler->watch_until = 0;
}

static void spin_once(struct worker *worker) {
    const brood_time until = time_min(worker->now + LOOK_INTERVAL, worker->timers.earliest);
    do {
        for (unsigned i = 0; i < 8; i++) {
            if (inbox_has_mail(&worker->inbox) || inbox_has_mail(&worker->offers)) return;
            cpu_relax();
        }
    } while (worker_clock(worker) < until);
    worker->driver->methods->poll(worker->driver);
}

// Spins for one job to ripen, not for a stream of jobs that their owner keeps getting to first.
static bool worth_spinning(struct idler *idler, brood_time ripe_at) {
    const brood_time now = idler->worker->now;
    if (!idler->watch_until && ripe_at < now + SPIN_MAX)
        idler->watch_until = ripe_at + LOOK_INTERVAL;
    return now < idler->spin_until || now < idler->watch_until;
}

static void learn_from_last_steal(struct worker *worker) {
    const bool trivial = worker->stole_at && worker->now - worker->stole_at < WORTH_A_STEAL;
    if (trivial) {
        worker->patience = time_min(worker->patience * 2, PATIENCE_MAX);
    } else if (worker->stole_at || !worker->patience) {
        worker->patience = PATIENCE_MIN;
    }
    worker->stole_at = 0;
}

static void learn_from_wait(struct worker *worker, brood_time waited, bool contacted) {
    if (contacted && waited < 2 * SPIN_MAX) {
        worker->spin_limit = SPIN_MAX;
    } else if (!contacted || waited >= worker->spin_limit) {
        worker->spin_limit = time_max(worker->spin_limit / 2, SPIN_MIN);
    }
}

void brood__worker_idle(struct worker *worker) {
    struct brood_runtime *const runtime = worker->runtime;
    const brood_time began = worker->now;
    struct idler idler = {.worker = worker, .runtime = runtime, .nap = NAP_MIN};
    if (worker->contacted && !runtime->oversubscribed)
        idler.spin_until = began + worker->spin_limit;
    worker->contacted = false;
    learn_from_last_steal(worker);

    bool stole = false;
    while (!worker_has_work(worker) && worker->now < worker->timers.earliest) {
        brood_time ripe_at = BROOD_FOREVER;
        consider_searching(&idler, (runtime->config.workers + 3) / 4);
        if (idler.searching && (stole = brood__steal(worker, &ripe_at))) break;
        if (worth_spinning(&idler, ripe_at)) {
            spin_once(worker);
        } else {
            sleep_once(&idler);
            worker_clock(worker);
        }
    }

    // Even a single job: the next turn may put a woken task first, and that may hold the worker.
    if (stole) advertise_jobs(worker);
    learn_from_wait(worker, worker->now - began,
                    stole || inbox_has_mail(&worker->inbox) || inbox_has_mail(&worker->offers));
    if (idler.searching || idler.summoned) { // someone else must take over the watch
        stop_searching(&idler);
        if ((stole || load_ordered(&runtime->searchers) == 0) && any_advertiser(runtime)) {
            brood__summon(runtime);
        }
    }
}

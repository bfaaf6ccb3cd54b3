// Choosing what to steal.
//
// A steal interrupts the victim and drags the task's data to another core, so it pays only for work
// that its owner is not about to do anyway. A thief therefore takes only jobs that it has seen sit
// for a while, and grows more patient each time its loot turns out to be trivial.
//
// Thieves look only at *advertisers*: workers that have had jobs or offers lately. A worker
// advertises on its first push after a quiet spell, and a thief retracts that once the worker is
// quiet again, so a stream of spawns writes nothing that workers share.
#include "core/runtime.h"
#include "core/scheduler.h"

#define OFFER_PATIENCE BROOD_US(500) // longer than it takes the chosen worker to wake
#define PATROL_INTERVAL BROOD_MS(1)
#define QUIET_SPELL BROOD_US(700)
enum { VICTIMS_PER_LOOK = 8 };

void brood__advertise(struct worker *worker) {
    struct brood_runtime *const runtime = worker->runtime;
    store_ordered(&worker->advertised, true);
    worker_set_add(&runtime->advertisers, worker->index);
    if (load_ordered(&runtime->searchers) == 0) brood__summon(runtime);
}

static void retract(const struct worker *thief, struct worker *victim) {
    // In this order: whoever sees the flag clear sets the bit after we have cleared it.
    worker_set_remove(&victim->runtime->advertisers, victim->index);
    store_ordered(&victim->advertised, false);
    if (victim != thief) fence_heavy();
    if (deque_length(&victim->deque) > 0 || load_ordered(&victim->offers.newest))
        brood__advertise(victim);
}

// Returns how long thieves have seen this state. They race here, which at worst makes a steal
// early.
static brood_time age_of(struct sighting *sighting, uint64_t state, brood_time now) {
    if (load_relaxed(&sighting->state) == state) return now - load_relaxed(&sighting->since);
    store_relaxed(&sighting->since, now);
    store_relaxed(&sighting->state, state);
    return 0;
}

static size_t take_over_offers(struct worker *thief, struct worker *victim) {
    unsigned door = victim->index;
    compare_swap(&thief->runtime->door, &door, thief->index);
    return brood__adopt_offers(thief, victim);
}

// Takes jobs only once they have sat for `patience`. Returns how many tasks it took.
static size_t look_at(struct worker *thief, struct worker *victim, brood_time patience,
                      brood_time *ripe_at) {
    const uint64_t jobs = deque_state(&victim->deque);
    const uint64_t offers =
        (uint64_t)load_relaxed(&victim->adoptions) << 1 | inbox_has_mail(&victim->offers);
    const brood_time jobs_age = age_of(&victim->deque_sighting, jobs, thief->now);
    const brood_time offers_age = age_of(&victim->offers_sighting, offers, thief->now);

    if (offers & 1 && offers_age >= OFFER_PATIENCE) return take_over_offers(thief, victim);
    if (jobs & 1) {
        if (jobs_age >= patience) return brood__deque_steal(&thief->deque, &victim->deque);
        *ripe_at = time_min(*ripe_at, time_add(thief->now - jobs_age, patience));
    } else if (!(offers & 1) && time_min(jobs_age, offers_age) >= QUIET_SPELL) {
        retract(thief, victim);
    }
    return 0;
}

static void count_steal(struct worker *thief, int victim, size_t taken) {
    count_up(&thief->counters.steals, taken);
    if (thief->recorder) brood__record_steal(thief, &thief->runtime->workers[victim], taken);
}

bool brood__steal(struct worker *worker, brood_time *ripe_at) {
    struct brood_runtime *const runtime = worker->runtime;
    const unsigned count = runtime->config.workers;
    *ripe_at = BROOD_FOREVER;
    int first = -1;
    for (unsigned looks = 0; looks < VICTIMS_PER_LOOK; looks++) {
        const int victim =
            worker_set_next(&runtime->advertisers, count, (worker->cursor + 1) % count);
        if (victim < 0 || victim == first) break;
        if (first < 0) first = victim;
        worker->cursor = (unsigned)victim;
        const size_t taken = look_at(worker, &runtime->workers[victim], worker->patience, ripe_at);
        if (taken > 0) {
            count_steal(worker, victim, taken);
            worker->stole_at = worker->now;
            worker->contacted = true;
            return true;
        }
    }
    return false;
}

void brood__patrol(struct worker *worker) {
    struct brood_runtime *const runtime = worker->runtime;
    const unsigned count = runtime->config.workers;
    worker->patrol_at = count > 1 ? worker->now + PATROL_INTERVAL : BROOD_FOREVER;
    const int victim =
        worker_set_next(&runtime->advertisers, count, (worker->patrolled + 1) % count);
    if (victim < 0) return;
    worker->patrolled = (unsigned)victim;
    if (worker->patrolled == worker->index) return;

    brood_time ripe_at = BROOD_FOREVER;
    const brood_time patience = deque_length(&worker->deque) > 0 ? BROOD_FOREVER : PATROL_INTERVAL;
    const size_t taken = look_at(worker, &runtime->workers[victim], patience, &ripe_at);
    if (taken == 0) return;
    count_steal(worker, victim, taken);
    advertise_jobs(worker);
}

// A worker's timers: a hierarchical wheel with O(1) start and stop. Only the owner touches it.
//
// A timer sits at the level of the highest digit (base 64, in ticks) in which its deadline differs
// from the wheel's time, and drops to a lower level when that time reaches its slot. Ticks only
// sort timers: each fires at its exact deadline, and never before.
#pragma once
#include "core/compiler.h"
#include "core/list.h"

#include <brood/clock.h>

enum { TIMER_TICK_BITS = 15, TIMER_DIGIT_BITS = 6, TIMER_SLOTS = 64, TIMER_LEVELS = 8 };

struct timer {
    struct link link; // `referrer` is NULL while the timer is stopped
    brood_time deadline;
    void (*fire)(struct timer *timer); // must not wait or switch; may start and stop timers
};

struct timer_slot {
    struct link *timers;
    brood_time earliest; // no timer here is due before this
};

struct timer_wheel {
    brood_time time;     // never ahead of the clock
    brood_time earliest; // no timer is due before this
    // A set bit may belong to a slot whose timers were all stopped since.
    uint64_t occupied[TIMER_LEVELS];
    struct timer_slot slots[TIMER_LEVELS][TIMER_SLOTS];
};

// The wheel must be zeroed.
void brood__timers_init(struct timer_wheel *wheel, brood_time now);

// Fires the timers due at `now`, in order to within a tick.
void brood__timers_advance(struct timer_wheel *wheel, brood_time now);

// Returns when to advance next, or BROOD_FOREVER if there is no timer.
brood_time brood__timers_next(struct timer_wheel *wheel);

static inline bool timer_running(const struct timer *timer) {
    return timer->link.referrer != NULL;
}

// The timer must be stopped, and have its `fire` set.
ALWAYS_INLINE void timer_start(struct timer_wheel *wheel, struct timer *timer,
                               brood_time deadline) {
    const uint64_t tick =
        (uint64_t)(deadline > wheel->time ? deadline : wheel->time) >> TIMER_TICK_BITS;
    const uint64_t differs = (tick ^ ((uint64_t)wheel->time >> TIMER_TICK_BITS)) | 1;
    const unsigned level = (63U - (unsigned)__builtin_clzll(differs)) / TIMER_DIGIT_BITS;
    const unsigned digit = (tick >> (level * TIMER_DIGIT_BITS)) % TIMER_SLOTS;
    struct timer_slot *const slot = &wheel->slots[level][digit];

    if (!slot->timers || deadline < slot->earliest) slot->earliest = deadline;
    if (deadline < wheel->earliest) wheel->earliest = deadline;
    wheel->occupied[level] |= UINT64_C(1) << digit;
    timer->deadline = deadline;
    list_add(&slot->timers, &timer->link);
}

// Does nothing to a stopped timer.
ALWAYS_INLINE void timer_stop(struct timer *timer) {
    if (!timer_running(timer)) return;
    list_remove(&timer->link);
    timer->link.referrer = NULL;
}

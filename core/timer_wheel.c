#include "core/timer_wheel.h"

void brood__timers_init(struct timer_wheel *wheel, brood_time now) {
    wheel->time = now;
    wheel->earliest = BROOD_FOREVER;
}

// Returns the slot that holds the next timer due, and when that slot starts; or NULL.
static struct timer_slot *first_slot(struct timer_wheel *wheel, brood_time *start) {
    for (unsigned level = 0; level < TIMER_LEVELS; level++) {
        while (wheel->occupied[level]) {
            const unsigned digit = (unsigned)__builtin_ctzll(wheel->occupied[level]);
            struct timer_slot *const slot = &wheel->slots[level][digit];
            if (slot->timers) {
                const unsigned shift = TIMER_TICK_BITS + level * TIMER_DIGIT_BITS;
                const uint64_t digits = (uint64_t)wheel->time >> shift;
                *start = (brood_time)((digits - digits % TIMER_SLOTS + digit) << shift);
                return slot;
            }
            wheel->occupied[level] &= ~(UINT64_C(1) << digit);
        }
    }
    return NULL;
}

brood_time brood__timers_next(struct timer_wheel *wheel) {
    brood_time start = 0;
    const struct timer_slot *const slot = first_slot(wheel, &start);
    wheel->earliest = slot ? slot->earliest : BROOD_FOREVER;
    return wheel->earliest;
}

// Fires the slot's timers that are due by `due`, and files the others again.
static void empty_slot(struct timer_wheel *wheel, struct timer_slot *slot, brood_time due) {
    // They stay on a list, because firing one may stop another.
    struct link *pending = slot->timers;
    pending->referrer = &pending;
    slot->timers = NULL;
    while (pending) {
        struct timer *const timer = container_of(pending, struct timer, link);
        timer_stop(timer);
        if (timer->deadline <= due) {
            timer->fire(timer);
        } else {
            timer_start(wheel, timer, timer->deadline);
        }
    }
}

void brood__timers_advance(struct timer_wheel *wheel, brood_time now) {
    brood_time start = 0;
    struct timer_slot *slot = NULL;
    while ((slot = first_slot(wheel, &start)) && start <= now) {
        const bool lowest = slot < wheel->slots[1];
        if (start > wheel->time) wheel->time = start;
        if (lowest && slot->earliest > now) break;
        empty_slot(wheel, slot, lowest ? now : wheel->time);
    }
    if (now > wheel->time) wheel->time = now;
    wheel->earliest = slot ? slot->earliest : BROOD_FOREVER;
}

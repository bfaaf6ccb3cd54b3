#include "core/bias.h"

static bool enter_on_probation(struct bias *bias, uintptr_t owner) {
    store_ordered(&bias->busy, true);
    if (load_ordered(&bias->owner) != owner) {
        bias_leave(bias);
        return false;
    }
    if (++bias->uses == BIAS_PROBATION_USES)
        compare_swap(&bias->owner, &owner, owner & ~(uintptr_t)BIAS_PROBATION);
    return true;
}

enum bias_entry brood__bias_enter(struct bias *bias, const struct worker *worker) {
    const uintptr_t on_probation = (uintptr_t)worker | BIAS_PROBATION;
    for (unsigned spins = 0;;) {
        if (worker && bias_try_enter(bias, worker)) return BIAS_OWNED;
        uintptr_t owner = load_acquire(&bias->owner);
        if (owner == BIAS_SHARED) return BIAS_IS_SHARED;
        if (owner == BIAS_REVOKING) {
            await_other_thread(&spins);
        } else if (worker && owner == BIAS_UNUSED) {
            compare_swap(&bias->owner, &owner, on_probation);
        } else if (owner == on_probation) {
            if (enter_on_probation(bias, owner)) return BIAS_OWNED;
        } else if (compare_swap(&bias->owner, &owner, BIAS_REVOKING)) {
            if (owner != BIAS_UNUSED && !(owner & BIAS_PROBATION)) fence_heavy();
            while (load_ordered(&bias->busy)) await_other_thread(&spins);
            return BIAS_REVOKED;
        }
    }
}

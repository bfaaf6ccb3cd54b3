// What stands behind a brood_mutex. The calls are in core/sync.c.
#pragma once
#include "core/gate.h"

struct MAY_ALIAS mutex {
    struct gate gate;
    _Atomic uint64_t holder; // a task's identity
    _Atomic(const struct worker *) holder_worker;
};

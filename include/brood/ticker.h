/// @file
/// Tickers: a steady beat that does not drift.
#pragma once
#include <brood/clock.h>

BROOD_BEGIN_DECLS

/// A schedule of ticks, for one task at a time. It needs no freeing.
typedef struct {
    brood_time period; ///< The time between ticks.
    brood_time next;   ///< When the next tick is due.
    uint64_t reserved[2];
} brood_ticker;

/// Sets a ticker to tick at every multiple of `period` from now. Any thread.
BROOD_API void brood_ticker_start(brood_ticker *ticker, brood_time period);

/// Waits for the next tick. Returns how many ticks have come since the last wait, which is more
/// than 1 if the caller fell behind: missed ticks are counted, not replayed. Returns -ECANCELED
/// without using up a tick, or -EINVAL if the period is not positive. Tasks only.
BROOD_API BROOD_MUST_USE int brood_ticker_wait(brood_ticker *ticker);

BROOD_END_DECLS

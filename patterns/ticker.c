// Each tick is due a whole number of periods after the start, so lateness never adds up.
#include <brood/errors.h>
#include <brood/ticker.h>

#include <errno.h>
#include <limits.h>

void brood_ticker_start(brood_ticker *ticker, brood_time period) {
    *ticker = (brood_ticker){.period = period, .next = brood_after(period)};
}

int brood_ticker_wait(brood_ticker *ticker) {
    if (ticker->period <= 0) return brood_fail(-EINVAL, "a ticker's period must be positive");
    const int result = brood_sleep_until(ticker->next);
    if (result < 0) return result;

    const int64_t missed = (brood_now() - ticker->next) / ticker->period;
    const brood_time latest = ticker->next + missed * ticker->period;
    if (__builtin_add_overflow(latest, ticker->period, &ticker->next)) ticker->next = BROOD_FOREVER;
    return missed < INT_MAX ? (int)missed + 1 : INT_MAX;
}

// Tickers.
#include "tasks.h"

TASK_TEST(ticks_keep_to_the_schedule_whatever_the_work_between) {
    const brood_time period = BROOD_MS(1);
    brood_ticker ticker;
    brood_ticker_start(&ticker, period);
    const brood_time origin = ticker.next - period;
    for (int ticks = 0; ticks < 10;) {
        const int passed = brood_ticker_wait(&ticker);
        REQUIRE(passed >= 1);
        ticks += passed;
        CHECK_GE(brood_now(), origin + ticks * period);
        CHECK_EQ(ticker.next, origin + (ticks + 1) * period);
        hog_for(period / 3);
    }
}

TASK_TEST(missed_ticks_are_counted_once, .workers = 1) {
    brood_ticker ticker;
    brood_ticker_start(&ticker, BROOD_MS(1));
    hog_for(BROOD_MS(5));
    const brood_time before = brood_now();
    CHECK_GE(brood_ticker_wait(&ticker), 5);
    CHECK(ticker.next > before);
}

TASK_TEST(cancelled_wait_uses_no_tick, .workers = 1) {
    brood_ticker ticker;
    brood_ticker_start(&ticker, 1);
    const brood_time due = ticker.next;
    BROOD_AUTO_SCOPE(scope, 0);
    CHECK_EQ(brood_ticker_wait(&ticker), -ECANCELED);
    CHECK_EQ(ticker.next, due);
}

TASK_TEST(extreme_periods_are_safe, .workers = 1) {
    brood_ticker ticker;
    brood_ticker_start(&ticker, 0);
    CHECK_EQ(brood_ticker_wait(&ticker), -EINVAL);
    brood_ticker_start(&ticker, BROOD_FOREVER);
    BROOD_AUTO_SCOPE(scope, BROOD_MS(1));
    CHECK_EQ(brood_ticker_wait(&ticker), -ECANCELED);
}

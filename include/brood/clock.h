/// @file
/// Time, in nanoseconds on CLOCK_MONOTONIC.
#pragma once
#include <brood/base.h>

BROOD_BEGIN_DECLS

/// An instant or a duration. Sums saturate, so a huge timeout means "never".
typedef int64_t brood_time;

/// A timeout or deadline that never comes.
#define BROOD_FOREVER INT64_MAX
/// A duration of `n` microseconds.
#define BROOD_US(n) ((brood_time)((n) * (brood_time)1000))
/// A duration of `n` milliseconds.
#define BROOD_MS(n) ((brood_time)((n) * (brood_time)1000000))
/// A duration of `n` seconds, which may be a fraction.
#define BROOD_SEC(n) ((brood_time)((n) * (brood_time)1000000000))

/// Returns the current time. Any thread. In a simulation this is the virtual clock.
BROOD_API brood_time brood_now(void);

/// Returns the instant `duration` from now, saturating at BROOD_FOREVER. Any thread.
BROOD_API brood_time brood_after(brood_time duration);

/// Waits for at least `duration`. Returns 0 or -ECANCELED. Zero or less only yields. Tasks only.
BROOD_API int brood_sleep(brood_time duration);

/// Waits until the clock reaches `deadline`. Returns 0 or -ECANCELED. Tasks only.
BROOD_API int brood_sleep_until(brood_time deadline);

BROOD_END_DECLS

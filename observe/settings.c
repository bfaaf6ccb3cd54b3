// The config's means of observing, from the environment, so that no program has to be changed.
#include "core/observer.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define TRACE_LIMIT_DEFAULT (UINT64_C(1) << 30)

// An empty variable counts as unset. So do all in a set-user-ID program.
static const char *variable(const char *name) {
    const char *const text = secure_getenv(name);
    return text && *text ? text : NULL;
}

// Reads digits, and stores where they end. Returns -1 if there are none, or too many.
static int64_t read_number(const char *text, const char **rest) {
    char *end = NULL;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    *rest = end;
    return isdigit((unsigned char)*text) && errno == 0 ? number : -1;
}

static int read_stall_limit(brood_time *limit) {
    const char *const text = variable("BROOD_STALL_LIMIT");
    if (!text) return 0;
    const char *suffix = NULL;
    const int64_t count = read_number(text, &suffix);
    const brood_time unit = strcmp(suffix, "ms") == 0  ? BROOD_MS(1)
                            : strcmp(suffix, "s") == 0 ? BROOD_SEC(1)
                                                       : 0;
    if (count == 0 && !*suffix) return 0;
    if (count >= 0 && unit && !__builtin_mul_overflow(count, unit, limit)) return 0;
    return brood_fail(-EINVAL, "BROOD_STALL_LIMIT is \"%s\", but must be like 100ms or 2s", text);
}

static int read_dump_signal(int *signal) {
    const char *const text = variable("BROOD_DUMP_SIGNAL");
    if (!text) return 0;
    const char *rest = NULL;
    const int64_t given = read_number(text, &rest);
    const char *const wanted = strncmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int number = 0; number < NSIG; number++) {
        const char *const name = sigabbrev_np(number);
        if ((given == number && !*rest) || (name && strcmp(name, wanted) == 0)) {
            *signal = number;
            return 0;
        }
    }
    return brood_fail(-EINVAL,
                      "BROOD_DUMP_SIGNAL is \"%s\", but must be a signal, like USR1 or its number",
                      text);
}

static int read_measure_delays(bool *measure) {
    const char *const text = variable("BROOD_MEASURE_DELAYS");
    if (!text) return 0;
    *measure = strcmp(text, "1") == 0;
    if (*measure || strcmp(text, "0") == 0) return 0;
    return brood_fail(-EINVAL, "BROOD_MEASURE_DELAYS is \"%s\", but must be 0 or 1", text);
}

int brood__observer_configure(brood_config *config) {
    if ((!config->stall_limit && read_stall_limit(&config->stall_limit) < 0) ||
        (!config->dump_signal && read_dump_signal(&config->dump_signal) < 0) ||
        (!config->measure_delays && read_measure_delays(&config->measure_delays) < 0)) {
        return -EINVAL;
    }
    if (!config->trace_file) config->trace_file = variable("BROOD_TRACE");
    if (!config->trace_limit) config->trace_limit = TRACE_LIMIT_DEFAULT;

    if (config->stall_limit && config->stall_limit < BROOD_MS(1))
        return brood_fail(-EINVAL, "the stall limit must be at least 1 ms");
    if (config->dump_signal == SIGURG)
        return brood_fail(-EINVAL, "the dump signal cannot be SIGURG, which a dump itself sends");
    // A simulation's turns take no time on its clock, and the real one says nothing about them.
    if (config->seed || config->stall_limit == BROOD_FOREVER) config->stall_limit = 0;
    return 0;
}

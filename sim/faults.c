// Which faults a simulation has, and drawing them for each call.
#include "sim/channel.h"

#include <brood/errors.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_MAX_DELAY BROOD_MS(10)

static int check(const brood_faults *faults) {
    const double chances[] = {faults->short_transfer, faults->delay, faults->reset, faults->error};
    for (size_t i = 0; i < sizeof chances / sizeof *chances; i++) {
        if (!(chances[i] >= 0 && chances[i] <= 1))
            return brood_fail(-EINVAL, "a fault's chance must be from 0 to 1, not %g", chances[i]);
    }
    return faults->max_delay < 0 ? brood_fail(-EINVAL, "max_delay is negative") : 0;
}

int brood_simulation_set_faults(const brood_faults *faults) {
    const int result = faults ? check(faults) : 0;
    struct simulation *const simulation = this_simulation();
    if (result == 0 && simulation) simulation->faults = faults ? *faults : (brood_faults){0};
    return result;
}

// Reads "name=chance". Returns where that ends, or NULL.
static const char *parse_one(brood_faults *faults, const char *text, locale_t plain) {
    const struct {
        const char *name;
        double *chance;
    } fields[] = {{"short=", &faults->short_transfer},
                  {"delay=", &faults->delay},
                  {"reset=", &faults->reset},
                  {"error=", &faults->error}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const size_t length = strlen(fields[i].name);
        if (strncasecmp(text, fields[i].name, length) != 0) continue;
        char *end = NULL;
        *fields[i].chance = strtod_l(text + length, &end, plain);
        return end > text + length ? end : NULL;
    }
    return NULL;
}

int brood__faults_from_environment(brood_faults *faults) {
    const char *const text = secure_getenv("BROOD_FAULTS");
    if (!text) return 0;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); // allocates nothing
    const char *rest = text;
    while (rest && *(rest += strspn(rest, ", "))) rest = parse_one(faults, rest, plain);
    freelocale(plain);
    const int result = rest ? check(faults)
                            : brood_fail(-EINVAL, "expected a list like "
                                                  "short=0.5,delay=0.1,reset=0.01,error=0.01");
    return brood_errors_wrap(result, "BROOD_FAULTS is \"%s\"", text);
}

// Draws nothing for a fault that is off.
static bool strikes(struct simulation *simulation, double chance) {
    return chance > 0 && (double)(random_bits(&simulation->random) >> 11) * 0x1p-53 < chance;
}

static int delay(struct simulation *simulation, const struct operation *operation) {
    const brood_time given = simulation->faults.max_delay;
    const uint64_t most = (uint64_t)(given ? given : DEFAULT_MAX_DELAY);
    const int result = brood_sleep(1 + (brood_time)random_below(&simulation->random, most));
    return result == 0 && operation->closed ? -EBADF : result;
}

static int draw_error(struct simulation *simulation, enum operation_code code) {
    enum { EACH = 3 };
    static const int connecting[EACH] = {ECONNREFUSED, EHOSTUNREACH, ETIMEDOUT};
    static const int accepting[EACH] = {ECONNABORTED, ENFILE, ENOBUFS};
    static const int moving[EACH] = {EIO, ENOBUFS, ENOMEM};
    const uint64_t which = random_below(&simulation->random, EACH);
    if (code == OPERATION_CONNECT) return -connecting[which];
    return code == OPERATION_ACCEPT ? -accepting[which] : -moving[which];
}

// A reset shows once the bytes that came before it have been read, and only once.
static int report_reset(struct simulation *simulation, const struct operation *operation,
                        int result) {
    if (result != 0 && result != -EPIPE && result != -ECONNRESET) return result;
    struct channel *const channel = brood__channel_find(simulation, operation->fd);
    if (!channel || !channel->reset) return result;
    channel->reset = false;
    return -ECONNRESET;
}

int brood__perform_with_faults(struct operation *operation, enum channel_role role,
                               int (*perform)(struct operation *operation)) {
    struct simulation *const simulation = operation->worker->simulation;
    const brood_faults *const faults = &simulation->faults;
    if (!(operation->flags & MSG_DONTWAIT) && strikes(simulation, faults->delay)) {
        const int result = delay(simulation, operation);
        if (result < 0) return result;
        simulation->did_io = true;
    }
    if (strikes(simulation, faults->error)) return draw_error(simulation, operation->code);
    if (role == CHANNEL_CONNECTED && strikes(simulation, faults->reset)) {
        struct channel *const channel = brood__channel_find(simulation, operation->fd);
        if (channel) brood__channel_reset(channel);
    }
    const bool carries_bytes = role == CHANNEL_CONNECTED || role == CHANNEL_PIPE;
    const int result = carries_bytes && strikes(simulation, faults->short_transfer)
                           ? brood__perform_short(operation, role)
                           : perform(operation);
    return role == CHANNEL_CONNECTED ? report_reset(simulation, operation, result) : result;
}

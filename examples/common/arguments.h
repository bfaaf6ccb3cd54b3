// Numbers on a command line. A bad one ends the program with a usage error.
#pragma once
#include <argp.h>
#include <brood/clock.h>
#include <stdlib.h>

static inline unsigned parse_count(const struct argp_state *state, const char *text, long least,
                                   long most) {
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (end == text || *end != '\0' || count < least || count > most)
        argp_error(state, "'%s' is not a whole number from %ld to %ld", text, least, most);
    return (unsigned)count;
}

static inline brood_time parse_seconds(const struct argp_state *state, const char *text) {
    char *end = NULL;
    const double seconds = strtod(text, &end);
    if (end == text || *end != '\0' || !(seconds >= 0.001 && seconds <= 1e9))
        argp_error(state, "'%s' is not a number of seconds from 0.001 to 1e9", text);
    return BROOD_SEC(seconds);
}

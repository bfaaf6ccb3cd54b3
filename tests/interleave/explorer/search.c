// The search. A schedule is its list of departures, and a run with it yields the decisions at which
// one more could be added.
//
// Preempting a thread matters only before an operation that another thread races with, so the
// search learns which sites those are: from every single departure at any site, and from the random
// schedules. It repeats a bound whenever it has learnt of more.
#include "internal.h"
#include "sim/random.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPARTURES_MAX = 16,
    DECISIONS_MAX = 2 * STEPS_MAX,
    RANDOM_SCHEDULES = 300,
    RANDOM_DEPARTURES = 6, // on average
    STEPS_SHOWN = 150,
};

struct decision {
    const struct site *site;
    unsigned options;
};

struct departure {
    unsigned decision, option;
};

struct step {
    const struct site *site;
    const void *at;
    uint64_t value;
    unsigned thread;
    bool stale;
};

static struct {
    void (*scenario)(void);
    unsigned number;
    bool learnt, at_any_site;
    uint64_t runs;
    struct departure schedule[DEPARTURES_MAX];
    unsigned length;
    struct random random;
    unsigned odds; // in a random schedule: one over the chance of a departure; otherwise 0
    char fault[512];
} search;

static struct {
    bool focused;
    unsigned departed, decided;
    struct decision decisions[DECISIONS_MAX];
    struct step steps[STEPS_MAX];
} run;

stamp next_stamp;

void explorer_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(search.fault, sizeof search.fault, format, arguments);
    va_end(arguments);
    threads_abandon();
}

void explorer_focus(bool on) {
    run.focused = on;
}

stamp step_take(const struct site *site, const void *at, uint64_t value, bool stale) {
    if (next_stamp == STEPS_MAX) explorer_fail("livelock: no end after %d steps", STEPS_MAX);
    run.steps[next_stamp] = (struct step){site, at, value, running, stale};
    views[running].ordered[running] = views[running].visible[running] = next_stamp;
    return next_stamp++;
}

void note_contended(struct site *site) {
    if (!run.focused || site->contended_in == search.number) return;
    site->contended_in = search.number;
    search.learnt = true;
}

static bool worth_trying(const struct site *site) {
    return !site || search.at_any_site || site->contended_in == search.number;
}

unsigned decide(unsigned options, struct site *site) {
    if (options < 2 || !run.focused) return 0;
    if (run.decided == DECISIONS_MAX) explorer_fail("livelock: too many decisions");
    const unsigned index = run.decided++;
    run.decisions[index] = (struct decision){site, options};
    if (run.departed < search.length && search.schedule[run.departed].decision == index) {
        const unsigned option = search.schedule[run.departed++].option;
        if (option >= options) explorer_fail("the scenario is not deterministic");
        return option;
    }
    if (search.odds && worth_trying(site) && random_below(&search.random, search.odds) == 0)
        return 1 + (unsigned)random_below(&search.random, options - 1);
    return 0;
}

// Returns whether the run passed.
static bool run_schedule(void) {
    search.runs++;
    run.focused = true;
    run.departed = run.decided = 0;
    next_stamp = 1;
    memory_reset();
    atomics_reset();
    threads_run(search.scenario);
    return !search.fault[0];
}

// Runs the schedule, and each that adds up to `more` departures after its last.
static bool run_and_extend(unsigned more) {
    if (!run_schedule()) return false;
    if (more == 0) return true;
    const unsigned count = run.decided;
    struct decision *const decisions = calloc(count + 1, sizeof *decisions);
    REQUIRE(decisions != NULL);
    memcpy(decisions, run.decisions, count * sizeof *decisions);

    bool passed = true;
    const unsigned first = search.length ? search.schedule[search.length - 1].decision + 1 : 0;
    struct departure *const added = &search.schedule[search.length++];
    for (unsigned index = first; passed && index < count; index++) {
        if (!worth_trying(decisions[index].site)) continue;
        for (unsigned option = 1; passed && option < decisions[index].options; option++) {
            *added = (struct departure){index, option};
            passed = run_and_extend(more - 1);
        }
    }
    search.length--;
    free(decisions);
    return passed;
}

static bool run_all(unsigned departures) {
    REQUIRE(departures <= DEPARTURES_MAX);
    do {
        search.learnt = false;
        if (!run_and_extend(departures)) return false;
    } while (search.learnt);
    return true;
}

static bool run_random(uint64_t schedules) {
    bool passed = run_schedule();
    unsigned chances = 0;
    for (unsigned i = 0; i < run.decided; i++) chances += worth_trying(run.decisions[i].site);
    search.odds = chances / RANDOM_DEPARTURES + 2;
    while (passed && schedules-- > 0) passed = run_schedule();
    search.odds = 0;
    return passed;
}

// Single departures come first, so that the schedule that fails is a simple one if it can be.
static void run_search(void (*scenario)(void), unsigned departures, uint64_t random_schedules) {
    search.scenario = scenario;
    search.number++;
    search.runs = 0;
    search.random.state = 1;
    search.fault[0] = '\0';
    search.at_any_site = true;
    const bool passed = run_and_extend(1);
    search.at_any_site = false;
    if (passed && run_random(random_schedules) && departures > 1) run_all(departures);
}

const char *explore(void (*scenario)(void), unsigned departures) {
    run_search(scenario, departures, 0);
    return search.fault;
}

static void print_steps(void) {
    for (int i = next_stamp > STEPS_SHOWN ? next_stamp - STEPS_SHOWN : 1; i < next_stamp; i++) {
        const struct step *const step = &run.steps[i];
        fprintf(stderr, "%5d  thread %u  %s:%d  %s", i, step->thread, basename(step->site->file),
                step->site->line, step->site->text);
        if (step->at) fprintf(stderr, "  [%p] %#" PRIx64, step->at, step->value);
        fputs(step->stale ? "  STALE\n" : "\n", stderr);
    }
}

void explore_and_check(void (*scenario)(void), unsigned departures) {
    const char *const setting = getenv("INTERLEAVE_DEEPER");
    uint64_t schedules = RANDOM_SCHEDULES;
    for (unsigned long deeper = setting ? strtoul(setting, NULL, 10) : 0; deeper > 0; deeper--) {
        departures++;
        schedules *= 10;
    }
    run_search(scenario, departures, schedules);
    if (search.fault[0]) print_steps();
    printf("%" PRIu64 " schedules\n", search.runs);
    CHECK_STR(search.fault, "");
}

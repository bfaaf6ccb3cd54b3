// Trying many seeds. They share one runtime, which is rewound between them: mapping its stacks
// would take far longer than a small run does.
#include "core/run.h"
#include "sim/channel.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

struct exploration {
    brood_log_fn log;
    void *log_context;
    bool speaking; // the present run's lines go straight to the log
    size_t held_size;
    char held[16 << 10]; // its lines so far, each with its terminator
};

static void speak(struct exploration *exploration) {
    exploration->speaking = true;
    for (size_t at = 0; at < exploration->held_size; at += strlen(exploration->held + at) + 1)
        exploration->log(exploration->log_context, exploration->held + at);
    exploration->held_size = 0;
}

static void hold_line(void *context, const char *line) {
    struct exploration *const exploration = context;
    const size_t size = strlen(line) + 1;
    if (size > sizeof exploration->held - exploration->held_size) speak(exploration);
    if (exploration->speaking) {
        exploration->log(exploration->log_context, line);
    } else {
        memcpy(exploration->held + exploration->held_size, line, size);
        exploration->held_size += size;
    }
}

static void name_seed(const struct brood_runtime *runtime, const char *why) {
    const uint64_t seed = runtime->config.seed;
    speak(runtime->config.log_context);
    brood__runtime_log(runtime, "seed %" PRIu64 " fails (replay with BROOD_SEED=%" PRIu64 "): %s",
                       seed, seed, why);
}

// A failed assert() is the most common way for a run to fail. One exploration at a time watches.
static const int crash_signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
enum { CRASH_SIGNALS = sizeof crash_signals / sizeof *crash_signals };
static struct sigaction earlier_actions[CRASH_SIGNALS];
static atomic_bool watching_crashes;

static void unwatch_crashes(void) {
    for (size_t i = 0; i < CRASH_SIGNALS; i++)
        sigaction(crash_signals[i], &earlier_actions[i], NULL);
    store_release(&watching_crashes, false);
}

static void on_crash(int signal, siginfo_t *info, void *context) {
    (void)context;
    unwatch_crashes();
    const struct simulation *const simulation = this_simulation();
    if (simulation && simulation->exploring) name_seed(simulation->runtime, sigdescr_np(signal));
    if (info->si_code <= 0 || signal == SIGTRAP) raise(signal); // any other fault comes again
}

static bool watch_crashes(void) {
    if (exchange(&watching_crashes, true)) return false;
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < CRASH_SIGNALS; i++)
        sigaction(crash_signals[i], &action, &earlier_actions[i]);
    return true;
}

// Undoes the shutdown that ended the last run.
static void reopen(struct brood_runtime *runtime) {
    brood__runtime_open_group(runtime);
    runtime->shutdown_result = 0;
    store_relaxed(&runtime->submitters, 0);
    for (unsigned i = 0; i < runtime->config.workers; i++)
        store_relaxed(&runtime->workers[i].stopping, false);
}

static int run_once(struct simulation *simulation, brood_fn main_task, void *arg) {
    struct exploration *const exploration = simulation->runtime->config.log_context;
    exploration->held_size = 0;
    exploration->speaking = false;
    reopen(simulation->runtime);
    brood__simulation_rewind(simulation);

    struct main_call call = {.fn = main_task, .arg = arg};
    brood__main_start(simulation->runtime, &call);
    brood__simulation_run(simulation);
    brood__worker_leave();
    const size_t left_open = brood__channels_clear(simulation);
    const int result = brood__main_result(&call, simulation->runtime->shutdown_result);
    if (result < 0 || left_open == 0) return result;
    return brood_fail(-EMFILE, "the run left %zu of its pipes and sockets open", left_open);
}

// On a failure, the runtime's seed is the one that failed.
static int run_seeds(struct simulation *simulation, brood_fn main_task, void *arg, uint64_t seeds) {
    brood_config *const config = &simulation->runtime->config;
    const bool watching = watch_crashes();
    simulation->exploring = true;
    int result = 0;
    while ((result = run_once(simulation, main_task, arg)) >= 0 && --seeds > 0)
        config->seed = config->seed == UINT64_MAX ? 1 : config->seed + 1;
    if (watching) unwatch_crashes();
    if (result >= 0) return 0;
    name_seed(simulation->runtime, brood_error_message(result));
    return result;
}

static int explore(const brood_config *config, brood_fn main_task, void *arg, uint64_t seeds,
                   uint64_t *failed_seed) {
    struct brood_runtime *runtime = NULL;
    int result = brood__runtime_start(&runtime, config, true);
    if (!runtime) return result;
    result = run_seeds(runtime->workers[0].simulation, main_task, arg, seeds);
    if (result < 0 && failed_seed) *failed_seed = runtime->config.seed;
    brood__runtime_work(&runtime->workers[0]); // it has stopped, so this only closes it
    brood_runtime_destroy(runtime);
    return result;
}

int brood_explore(const brood_config *config, brood_fn main_task, void *arg, uint64_t seeds,
                  uint64_t *failed_seed) {
    if (this_worker()) brood__panic("brood_explore() inside a task");
    if (failed_seed) *failed_seed = 0;
    if (seeds == 0) return brood_fail(-EINVAL, "brood_explore() needs at least one seed to try");
    uint64_t replayed = 0;
    if (brood__seed_from_environment(&replayed) < 0) return -EINVAL;
    struct exploration *const exploration = brood_allocate(sizeof *exploration);
    if (!exploration) return brood_fail(-ENOMEM, "out of memory for an exploration");

    brood_config own = config ? *config : (brood_config){0};
    exploration->log = own.log ? own.log : brood__log_to_stderr;
    exploration->log_context = own.log_context;
    exploration->held_size = 0;
    exploration->speaking = true;
    own.log = hold_line;
    own.log_context = exploration;
    own.driver = BROOD_DRIVER_SIMULATED;
    if (replayed) own.seed = replayed;
    const int result = explore(&own, main_task, arg, replayed ? 1 : seeds, failed_seed);
    brood_release(exploration, sizeof *exploration);
    return result;
}

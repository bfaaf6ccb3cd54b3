// What a runtime has only if its config asks to see inside: the workers' recorders, and one thread
// that answers the dump signal, looks for stalls and writes the trace. That thread needs nothing
// from the workers, so it goes on when they are stuck.
#include "core/memory.h"
#include "io/signal.h"
#include "observe/dump.h"
#include "observe/recorder.h"
#include "observe/runtimes.h"
#include "observe/stall.h"
#include "observe/trace.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#define TRACE_INTERVAL BROOD_MS(5)
#define BLIND_INTERVAL BROOD_MS(5)

struct observer {
    const struct brood_runtime *runtime;
    struct printer log;
    struct recorder *recorders; // one for each worker; NULL if not asked for, as are the next two
    struct trace *trace;
    brood_signals *signals;
    int stop;             // an eventfd that ends the thread's wait; negative if there is no thread
    atomic_bool stopping; // hands the thread what the workers last wrote
    pthread_t thread;
    struct vigil vigils[];
};

static size_t observer_size(const brood_config *config) {
    return sizeof(struct observer) + config->workers * sizeof(struct vigil);
}

static void answer_signal(struct observer *observer) {
    eventfd_t rings = 0;
    eventfd_read(brood__signals_bell(observer->signals), &rings);
    if (!brood__signals_take(observer->signals)) return;
    struct printer *const log = &observer->log;
    const int result = brood__dump(observer->runtime, BROOD_DUMP_TEXT, log->emit, log->context);
    if (result == 0) return;
    brood__print(log, "no task dump: %s", brood_error_message(result));
    brood__print_end_line(log);
    brood_errors_clear();
}

// The host may have it blocked everywhere else.
static void accept_signal(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void await_news(const struct observer *observer, brood_time interval) {
    const struct timespec timeout = {interval / BROOD_SEC(1), interval % BROOD_SEC(1)};
    struct pollfd stop_and_bell[] = {
        {.fd = observer->stop, .events = POLLIN},
        {.fd = observer->signals ? brood__signals_bell(observer->signals) : -1, .events = POLLIN},
    };
    // It fails for good in a process that has lowered RLIMIT_NOFILE to 0.
    if (ppoll(stop_and_bell, 2, interval == BROOD_FOREVER ? NULL : &timeout, NULL) < 0 &&
        errno != EINTR) {
        nanosleep(&(struct timespec){.tv_nsec = time_min(interval, BLIND_INTERVAL)}, NULL);
    }
}

static void *observe(void *arg) {
    struct observer *const observer = arg;
    const struct brood_runtime *const runtime = observer->runtime;
    brood_time interval = observer->trace ? TRACE_INTERVAL : BROOD_FOREVER;
    if (runtime->config.stall_limit) interval = time_min(interval, stall_interval(runtime));
    if (observer->signals) accept_signal(runtime->config.dump_signal);

    for (bool last = false; !last;) {
        await_news(observer, interval);
        last = load_acquire(&observer->stopping);
        if (observer->signals) answer_signal(observer);
        if (runtime->config.stall_limit)
            brood__stalls_check(runtime, observer->vigils, &observer->log);
        if (observer->trace) brood__trace_drain(observer->trace);
    }
    // On this thread, where a pipe with no reader or a file over its limit raises no signal.
    brood__trace_close(observer->trace);
    observer->trace = NULL;
    return NULL;
}

static int start_thread(struct observer *observer) {
    observer->stop = eventfd(0, EFD_CLOEXEC);
    if (observer->stop < 0) {
        return brood_fail(-errno, "no descriptor to observe the runtime: %s (see RLIMIT_NOFILE)",
                          strerrordesc_np(errno));
    }
    const int result = brood__thread_start(&observer->thread, "brood-observer", observe, observer);
    if (result < 0) {
        close(observer->stop);
        observer->stop = -1;
    }
    return result;
}

static int give_recorders(struct observer *observer, struct brood_runtime *runtime) {
    const brood_config *const config = &runtime->config;
    observer->recorders = brood__allocate_zeroed(config->workers * sizeof(struct recorder));
    if (!observer->recorders) return brood_fail(-ENOMEM, "out of memory to time the tasks");
    runtime->recorded = true;
    for (unsigned i = 0; i < config->workers; i++) {
        observer->recorders[i].measuring = config->measure_delays;
        runtime->workers[i].recorder = &observer->recorders[i];
    }
    return 0;
}

int brood__observer_start(struct brood_runtime *runtime) {
    brood__runtimes_add(runtime);
    const brood_config *const config = &runtime->config;
    const bool needs_thread = config->stall_limit || config->dump_signal || config->trace_file;
    if (!needs_thread && !config->measure_delays) return 0;
    struct observer *const observer = brood__allocate_zeroed(observer_size(config));
    if (!observer) return brood_fail(-ENOMEM, "out of memory to observe the runtime");
    runtime->observer = observer;
    observer->runtime = runtime;
    observer->stop = -1;
    // Whoever asked for reports wants them, even from a runtime that otherwise logs nothing.
    observer->log.emit = config->log ? config->log : brood__log_to_stderr;
    observer->log.context = config->log_context;

    int result = 0;
    if (config->dump_signal)
        result = brood_signals_open(&observer->signals, &config->dump_signal, 1);
    if (result == 0 && (config->measure_delays || config->trace_file))
        result = give_recorders(observer, runtime);
    if (result == 0 && config->trace_file)
        result =
            brood__trace_open(&observer->trace, runtime, observer->log.emit, config->log_context);
    return result == 0 && needs_thread ? start_thread(observer) : result;
}

void brood__observer_stop(struct brood_runtime *runtime) {
    brood__runtimes_remove(runtime);
    struct observer *const observer = runtime->observer;
    if (!observer) return;
    if (observer->stop >= 0) {
        store_release(&observer->stopping, true);
        eventfd_write(observer->stop, 1);
        pthread_join(observer->thread, NULL);
        close(observer->stop);
    }
    brood__trace_close(observer->trace); // if the thread could not start
    brood_signals_close(observer->signals);
    brood_release(observer->recorders, runtime->config.workers * sizeof(struct recorder));
    brood_release(observer, observer_size(&runtime->config));
}

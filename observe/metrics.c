// brood_stats in Prometheus's text format, version 0.0.4.
#include "core/runtime.h"
#include "observe/printer.h"

#include <inttypes.h>

struct metric {
    const char *name;
    size_t offset; // in brood_stats
    const char *help;
};

#define COUNTER(field, help)                                                                       \
    { "brood_" #field "_total", offsetof(brood_stats, field), help }

static const struct metric counters[] = {
    COUNTER(tasks_started, "Tasks that began to run."),
    COUNTER(tasks_ended, "Tasks that returned."),
    COUNTER(steals, "Unstarted tasks taken from another worker."),
    COUNTER(placements, "Unstarted tasks left to a lighter worker."),
    COUNTER(sleeps, "Times the worker ran out of work and slept."),
    COUNTER(submissions, "I/O operations given to the driver."),
    COUNTER(linked_timeouts, "Submissions that carried a linked timeout."),
    COUNTER(cancel_requests, "Requests to stop a submission."),
};

static const struct metric histograms[] = {
    {"brood_scheduling_delay_seconds", offsetof(brood_stats, delays),
     "Time from a task's spawn, wake or yield until it ran."},
    {"brood_turn_seconds", offsetof(brood_stats, turns),
     "Time for which tasks kept the worker from collecting I/O."},
};

static void print_counter(struct printer *printer, const char *name, unsigned worker,
                          const void *value) {
    brood__print(printer, "%s{worker=\"%u\"} %" PRIu64, name, worker, *(const uint64_t *)value);
    brood__print_end_line(printer);
}

static void print_histogram(struct printer *printer, const char *name, unsigned worker,
                            const void *value) {
    const brood_histogram *const histogram = value;
    uint64_t count = 0;
    for (unsigned i = 0; i < BROOD_HISTOGRAM_BUCKETS; i++) {
        count += histogram->buckets[i];
        brood__print(printer, "%s_bucket{worker=\"%u\",le=\"", name, worker);
        if (i + 1 < BROOD_HISTOGRAM_BUCKETS) {
            brood__print_seconds(printer, BROOD_US(1) << i);
        } else {
            brood__print(printer, "+Inf");
        }
        brood__print(printer, "\"} %" PRIu64, count);
        brood__print_end_line(printer);
    }
    brood__print(printer, "%s_sum{worker=\"%u\"} ", name, worker);
    brood__print_seconds(printer, histogram->total);
    brood__print_end_line(printer);
    brood__print(printer, "%s_count{worker=\"%u\"} %" PRIu64, name, worker, count);
    brood__print_end_line(printer);
}

static void print_metric(struct printer *printer, const brood_runtime *runtime,
                         const struct metric *metric, bool histogram) {
    brood__print(printer, "# HELP %s %s", metric->name, metric->help);
    brood__print_end_line(printer);
    brood__print(printer, "# TYPE %s %s", metric->name, histogram ? "histogram" : "counter");
    brood__print_end_line(printer);
    for (unsigned i = 0; i < runtime->config.workers; i++) {
        brood_stats stats;
        brood_runtime_stats(runtime, i, &stats);
        (histogram ? print_histogram : print_counter)(printer, metric->name, i,
                                                      (const char *)&stats + metric->offset);
    }
}

int brood_runtime_metrics(const brood_runtime *runtime, FILE *stream) {
    struct stream_sink sink = {.stream = stream};
    struct printer printer = {.emit = brood__print_to_stream, .context = &sink};
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        print_metric(&printer, runtime, &counters[i], false);
    if (runtime->config.measure_delays) {
        for (size_t i = 0; i < sizeof histograms / sizeof *histograms; i++)
            print_metric(&printer, runtime, &histograms[i], true);
    }
    return brood__stream_sink_finish(&sink, "the metrics");
}

#include "report.h"

#include "hasher.h"

#include <brood/stats.h>

#include <inttypes.h>
#include <string.h>

void report_init(struct report *report, const struct options *options) {
    *report = (struct report){.options = options, .started = brood_now()};
    console_init(&report->console, options->zero && !options->check ? '\0' : '\n');
}

// The three escapes of sha256sum. In a message every other control character is spelled out too,
// so that a name cannot steer the terminal.
static void add_escaped(struct text *text, const char *name, bool all_controls) {
    for (; *name != '\0'; name++) {
        const unsigned char byte = (unsigned char)*name;
        if (byte == '\\' || byte == '\n' || byte == '\r') {
            text_add_string(text, byte == '\\' ? "\\\\" : byte == '\n' ? "\\n" : "\\r");
        } else if (all_controls && (byte < ' ' || byte == 0x7f)) {
            text_format(text, "\\x%02x", byte);
        } else {
            text_add(text, name, 1);
        }
    }
}

static void add_name(struct text *text, const char *name, bool escaped) {
    if (escaped) {
        add_escaped(text, name, false);
    } else {
        text_add_string(text, name);
    }
}

static void add_sum_line(struct report *report, const struct job *job, const struct sum *sum) {
    static const char digits[] = "0123456789abcdef";
    struct channel *results = &report->console.results;
    const bool escaped = !report->options->zero && strpbrk(job->name, "\\\n\r") != NULL;
    char start[1 + 2 * SUM_SIZE_MAX + 2];
    char *end = start;
    if (escaped) *end++ = '\\';
    for (size_t i = 0; i < algorithm_sum_size(job->algorithm); i++) {
        *end++ = digits[sum->bytes[i] >> 4];
        *end++ = digits[sum->bytes[i] & 15];
    }
    *end++ = ' ';
    *end++ = ' ';
    text_add(&results->pending, start, (size_t)(end - start));
    add_name(&results->pending, job->name, escaped);
    text_add(&results->pending, &results->terminator, 1);
}

// Here sha256sum escapes only a name that would break the line.
static void add_verdict(struct report *report, const char *name, const char *verdict) {
    struct text *text = &report->console.results.pending;
    const bool escaped = strchr(name, '\n') != NULL;
    if (escaped) text_add_string(text, "\\");
    add_name(text, name, escaped);
    text_add_string(text, verdict);
}

static bool hides_its_edges(const char *name) {
    return *name == '\0' || *name == ' ' || name[strlen(name) - 1] == ' ';
}

void report_problem(struct report *report, const char *subject, const char *problem) {
    struct text *text = &report->console.messages.pending;
    text_add_string(text, "brood-sum: ");
    if (subject != NULL) {
        const char *quote = hides_its_edges(subject) ? "'" : "";
        text_add_string(text, quote);
        add_escaped(text, subject, true);
        text_format(text, "%s: ", quote);
    }
    text_format(text, "%s\n", problem);
    report->failures++;
}

static void report_success(struct report *report, const struct job *job,
                           const struct file_sum *result) {
    report->files++;
    report->bytes += result->size;
    if (!job->verify) {
        add_sum_line(report, job, &result->sum);
    } else if (job_contradicts(job, &result->sum)) {
        add_verdict(report, job->name, ": FAILED\n");
        report->mismatches++;
        report->failures++;
    } else if (!report->options->quiet) {
        add_verdict(report, job->name, ": OK\n");
    }
}

void report_outcome(struct report *report, const brood_outcome *outcome) {
    const struct job *job = outcome->item;
    if (outcome->status == BROOD_ITEM_SUCCEEDED) {
        report_success(report, job, outcome->result);
        return;
    }
    const char *cause =
        outcome->status == BROOD_ITEM_FAILED ? strerror(-outcome->code) : "timed out";
    report_problem(report, job->name, job->problem != NULL ? job->problem : cause);
    if (job->verify) {
        add_verdict(report, job->name, ": FAILED open or read\n");
        report->unread++;
    }
}

static void add_throughput(struct text *text, const struct report *report, uint64_t bytes) {
    const double seconds = (double)(brood_now() - report->started + 1) / 1e9;
    const double mebibytes = (double)bytes / (1 << 20);
    text_format(text, "%" PRIu64 " files, %.1f MiB in %.3f s (%.0f MiB/s), %" PRIu64 " failed",
                report->files, mebibytes, seconds, mebibytes / seconds, report->failures);
}

int report_progress(struct report *report, uint64_t bytes_in_progress) {
    // Wrapping is off meanwhile, so that on a narrow terminal one line is all there is to erase.
    struct text status = {0};
    text_add_string(&status, "\033[?7l");
    add_throughput(&status, report, report->bytes + bytes_in_progress);
    text_add_string(&status, "\033[?7h");
    const int result = console_flush(&report->console, status.bytes);
    text_free(&status);
    return result;
}

static void add_warning(struct report *report, uint64_t count, const char *noun, const char *what) {
    if (count == 0) return;
    text_format(&report->console.messages.pending, "brood-sum: WARNING: %" PRIu64 " %s%s %s\n",
                count, noun, count == 1 ? "" : "s", what);
}

static void add_statistics(struct report *report) {
    static const char *const drivers[] = {[BROOD_DRIVER_AUTO] = "",
                                          [BROOD_DRIVER_IO_URING] = "io_uring",
                                          [BROOD_DRIVER_EPOLL] = "epoll",
                                          [BROOD_DRIVER_SIMULATED] = "simulated"};
    const brood_runtime *runtime = brood_runtime_current();
    brood_stats stats;
    brood_runtime_stats(runtime, BROOD_ALL_WORKERS, &stats);
    struct text *text = &report->console.messages.pending;
    text_add_string(text, "brood-sum: ");
    add_throughput(text, report, report->bytes);
    text_format(text,
                "\nbrood-sum: %s, %u workers, %" PRIu64 " tasks, %" PRIu64 " steals, %" PRIu64
                " submissions, %" PRIu64 " linked timeouts, %" PRIu64 " cancel requests\n",
                drivers[brood_runtime_driver(runtime)], brood_runtime_workers(runtime),
                stats.tasks_started, stats.steals, stats.submissions, stats.linked_timeouts,
                stats.cancel_requests);
}

void report_totals(struct report *report) {
    if (report->has_totals) return;
    report->has_totals = true;
    add_warning(report, report->unread, "listed file", "could not be read");
    add_warning(report, report->mismatches, "computed checksum", "did NOT match");
    if (report->options->stats) add_statistics(report);
}

#include "run.h"

#include "hasher.h"
#include "report.h"
#include "source.h"

#include <brood/brood.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Sums come out in order, so this is how far the run can get past one slow file.
enum { QUEUE_CAPACITY = 4096 };

static const brood_time REFRESH = BROOD_MS(100);
static const brood_time QUIET_START = BROOD_MS(300);     // a short run shows no progress
static const brood_time FAIL_FAST_GRACE = BROOD_MS(250); // for the files before the one that failed
static const brood_time LAST_WORDS = BROOD_SEC(1);       // for the output of a run that was stopped

struct run {
    const struct options *options;
    const struct budget *budget;
    struct source source;
    struct report report;
    struct hasher hasher;
    brood_group group; // around the batch
    brood_time deadline;
    atomic_bool failing; // --fail-fast has been triggered
};

static int produce(void *context, brood_batch *batch) {
    struct run *run = context;
    return source_produce(&run->source, batch);
}

static int process(void *context, void *item, void *result) {
    struct run *run = context;
    struct file_sum *sum = result;
    const int status = hasher_run(&run->hasher, item, sum);
    if (run->options->fail_fast && (status < 0 || job_contradicts(item, &sum->sum)) &&
        brood_now() < run->deadline && !atomic_exchange(&run->failing, true)) {
        brood_group_set_deadline(&run->group, brood_after(FAIL_FAST_GRACE));
    }
    return status;
}

static bool has_failed_fast(const struct run *run) {
    return run->options->fail_fast && run->report.failures > 0;
}

static int sink(void *context, const brood_outcome *outcome) {
    struct run *run = context;
    report_outcome(&run->report, outcome);
    source_retire(&run->source, outcome->item);
    if (has_failed_fast(run)) return -ECANCELED;
    return console_is_due(&run->report.console) ? console_flush(&run->report.console, NULL) : 0;
}

// A run that stops early still reports what had ended, and names what --timeout cut short.
static void discard(void *context, const brood_outcome *outcome) {
    struct run *run = context;
    const bool has_ended = outcome->status != BROOD_ITEM_CANCELLED;
    const bool was_cut_short = outcome->attempts > 0 && brood_now() >= run->deadline;
    if ((has_ended || was_cut_short) && !has_failed_fast(run))
        report_outcome(&run->report, outcome);
    source_retire(&run->source, outcome->item);
}

static bool wants_progress(const struct options *options) {
    const char *terminal = getenv("TERM");
    const bool is_typing = options->operand_count == 1 && strcmp(options->operands[0], "-") == 0 &&
                           isatty(STDIN_FILENO);
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !is_typing &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

// Keeps finished lines from sitting in the buffer behind a slow file.
static int refresh(void *arg) {
    struct run *run = arg;
    brood_ticker ticker;
    brood_ticker_start(&ticker, REFRESH);
    int result = 0;
    while (result >= 0 && (result = brood_ticker_wait(&ticker)) > 0) {
        if (brood_now() - run->report.started >= QUIET_START && wants_progress(run->options)) {
            result = report_progress(&run->report, atomic_load(&run->hasher.bytes_in_progress));
        } else {
            result = console_flush(&run->report.console, NULL);
        }
    }
    return result;
}

static int sum_all(struct run *run) {
    const brood_batch_options batch = {
        .produce = produce,
        .process = process,
        .sink = sink,
        .discard = discard,
        .context = run,
        .item_size = sizeof(struct job),
        .result_size = sizeof(struct file_sum),
        .concurrency = run->budget->files,
        .capacity = QUEUE_CAPACITY,
        .ordered = true,
        .on_failure = BROOD_BATCH_REPORT,
        .item_timeout = run->options->item_timeout,
    };
    brood_group_open(&run->group, &(brood_group_options){.same_worker = true});
    int result = brood_spawn(&run->group, refresh, run);
    if (result == 0) result = brood_batch_run(&batch, NULL);
    if (result == 0) brood_group_cancel(&run->group);
    result = brood_group_join(&run->group, result);
    return has_failed_fast(run) ? 0 : result;
}

// The deadline covers the writing too, since a reader may stall.
static int sum_and_write(void *arg) {
    struct run *run = arg;
    brood_scope scope;
    brood_scope_enter_until(&scope, run->deadline);
    int result = sum_all(run);
    if (result == 0) {
        report_totals(&run->report);
        result = console_flush(&run->report.console, "");
    }
    return brood_scope_exit(&scope, result);
}

static void flush_briefly(struct console *console) {
    if (BROOD_SHIELDED(LAST_WORDS, console_flush(console, "")) == -ETIMEDOUT) {
        console->results.error = -ETIMEDOUT; // so that the next flush gets to the messages
    }
}

static bool dies_of_broken_pipe(int write_error) {
    struct sigaction action;
    return write_error == -EPIPE && sigaction(SIGPIPE, NULL, &action) == 0 &&
           action.sa_handler == SIG_DFL;
}

static struct verdict conclude(struct run *run, int result, int caught) {
    struct report *report = &run->report;
    const int write_error = report->console.results.error;
    if (caught == 0 && dies_of_broken_pipe(write_error)) {
        caught = SIGPIPE;
    } else if (write_error < 0) {
        report_problem(report, "write error", strerror(-write_error));
    } else if (result == -ETIMEDOUT) {
        report_problem(report, NULL, "timed out: --timeout passed before the work was done");
    } else if (result < 0) {
        report_problem(report, NULL, brood_error_message(result));
    }
    flush_briefly(&report->console);
    report_totals(report);
    flush_briefly(&report->console);
    return (struct verdict){.failed = report->failures > 0, .signal = caught};
}

struct verdict run_sums(const struct options *options, const struct budget *budget) {
    struct run run = {
        .options = options,
        .budget = budget,
        .deadline = options->timeout > 0 ? brood_after(options->timeout) : BROOD_FOREVER,
    };
    source_init(&run.source, options, budget->directories);
    report_init(&run.report, options);
    int caught = 0;
    int result = hasher_init(&run.hasher);
    if (result == 0) result = brood_until_signal(sum_and_write, &run, &caught);
    const struct verdict verdict = conclude(&run, result, caught);
    hasher_free(&run.hasher);
    console_free(&run.report.console);
    return verdict;
}

// What the user reads: a line for each job, the progress line, and the closing totals.
#pragma once
#include "console.h"
#include "options.h"

#include <brood/batch.h>

struct report {
    const struct options *options;
    struct console console;
    brood_time started;
    uint64_t files, bytes;       // read to their end
    uint64_t failures;           // of every kind
    uint64_t mismatches, unread; // among the files of a list
    bool has_totals;
};

void report_init(struct report *report, const struct options *options);

// Adds the lines for one job. Never waits.
void report_outcome(struct report *report, const brood_outcome *outcome);

// Adds "brood-sum: SUBJECT: PROBLEM" to the messages, and counts a failure. `subject` may be NULL.
void report_problem(struct report *report, const char *subject, const char *problem);

// Flushes, and shows how far the run has come. Returns what console_flush() does.
int report_progress(struct report *report, uint64_t bytes_in_progress);

// Adds the closing warnings, and the statistics if they were asked for, unless that is done.
void report_totals(struct report *report);

// One item of the batch. A problem met while finding the files is a job too, so that it is reported
// in its place.
#pragma once
#include "algorithm.h"

#include <stdbool.h>
#include <string.h>

enum job_kind {
    JOB_FOUND,          // a regular file that the walk found
    JOB_NAMED,          // anything that the user named: a FIFO, a device or a link will do
    JOB_STANDARD_INPUT, // read from where it stands
    JOB_PROBLEM         // nothing to read; `error` or `problem` says why
};

struct job {
    char *name; // from malloc
    const char *problem;
    int error;
    enum job_kind kind;
    enum algorithm algorithm;
    bool verify; // the sum must be `expected`
    struct sum expected;
};

static inline bool job_contradicts(const struct job *job, const struct sum *sum) {
    return job->verify && memcmp(job->expected.bytes, sum->bytes, sizeof sum->bytes) != 0;
}

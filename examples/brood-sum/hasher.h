// Reads one file to its end and sums it.
#pragma once
#include "job.h"

#include <brood/queue.h>

#include <stdatomic.h>

struct hasher {
    brood_queue *free_workers;          // the indexes of the workers that have no large file
    _Atomic uint64_t bytes_in_progress; // read from large files that have not ended
};

struct file_sum {
    struct sum sum;
    uint64_t size;
};

// Returns 0 or -ENOMEM. For tasks.
int hasher_init(struct hasher *hasher);
void hasher_free(struct hasher *hasher);

// Returns 0, and fills in `result`, only if it read the file to its end. For a task on any worker.
int hasher_run(struct hasher *hasher, const struct job *job, struct file_sum *result);

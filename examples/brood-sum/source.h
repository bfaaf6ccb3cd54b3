// The batch's producer: turns the operands, trees and lists into jobs.
#pragma once
#include "job.h"
#include "options.h"
#include "walk.h"

#include <brood/batch.h>

struct source {
    const struct options *options;
    brood_batch *batch;
    struct walker walker;
    bool standard_input_taken;
    size_t name_bytes; // held by jobs that have not been retired
    brood_event name_freed;
};

// `readers` is how many directories may be open at once.
void source_init(struct source *source, const struct options *options, unsigned readers);

// Puts every job into the batch. Returns 0, or an error that must stop the run.
int source_produce(struct source *source, brood_batch *batch);

// Frees a job that has been reported. For the producer's worker.
void source_retire(struct source *source, const struct job *job);

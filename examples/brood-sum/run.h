// One run: the batch that joins the source, the hasher and the report.
#pragma once
#include "budget.h"
#include "options.h"

struct verdict {
    bool failed;
    int signal; // the one that should end the process, or 0
};

// Does all that the options ask, and writes all there is to say about it. For tasks.
struct verdict run_sums(const struct options *options, const struct budget *budget);

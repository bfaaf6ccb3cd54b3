// How much to do at once, within the process's limit on descriptors.
#pragma once
#include "options.h"

struct budget {
    unsigned workers; // 0 for the runtime's default
    unsigned files;
    unsigned directories;
};

// Call it before there are threads.
struct budget budget_plan(const struct options *options);

// The command line.
#pragma once
#include "algorithm.h"

#include <brood/clock.h>

struct options {
    const char *const *operands; // paths, or lists with `check`
    size_t operand_count;
    const char *files_from;
    enum algorithm algorithm;
    bool algorithm_given;
    unsigned jobs;           // 0 for the default
    brood_time item_timeout; // 0 for none
    brood_time timeout;      // 0 for none
    bool check, quiet, zero, fail_fast, stats;
};

// Exits after --help or --version, and with status 2 after a mistake.
struct options options_parse(int argc, char **argv);

// How much to do at once, within the process's limit on descriptors.
#pragma once

struct budget {
    unsigned workers; // 0 for the runtime's default
    unsigned files;
    unsigned directories;
};

// `jobs` is the -j option, or 0. Call it before there are threads.
struct budget budget_plan(unsigned jobs);

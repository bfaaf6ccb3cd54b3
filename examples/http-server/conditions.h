// Conditional and range requests: which part of a file a request wants, if any.
#pragma once
#include "request.h"

// What tells one version of a file from another.
struct version {
    const char *tag;      // the ETag, with its quotes
    const char *modified; // the Last-Modified date
    uint64_t size;
};

struct part {
    uint64_t offset;
    uint64_t size;
};

// Returns 200 or 206 and sets `part`, or returns 304 or 416.
enum http_status choose_part(const struct request *request, const struct version *version,
                             struct part *part);

// Conditional and range requests: which part of a file a request wants, if any.
#pragma once
#include "file_cache.h"

struct part {
    uint64_t offset;
    uint64_t size;
};

// Returns 200 or 206 and sets `part`, or returns 304 or 416.
enum http_status choose_part(const struct request *request, const struct file *file,
                             struct part *part);

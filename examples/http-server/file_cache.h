// Opening files, with each worker keeping its recent small ones in memory.
//
// A copy that was read after a request had arrived is as fresh as one read just for it. So under
// load, the requests that arrive together share one read, and still none sees a stale file. With
// --cache, older copies are used too.
#pragma once
#include "response.h"

// A regular file as it was at one moment. It belongs to one worker.
struct file {
    uint64_t size;
    int fd;            // of a large file, or -1
    const char *bytes; // of a small one, or NULL
    char tag[64];      // the ETag, with its quotes
    char modified[HTTP_DATE_SIZE];
    char fields[256]; // the header lines that describe it

    unsigned references;
    brood_time opened; // just before it was
    char path[];
};

// Returns a cache for this many workers, or NULL.
struct file_cache *file_cache_create(unsigned workers);
void file_cache_destroy(struct file_cache *cache);

// Gets the file at a decoded path, as it was at `since` or later. Returns 0, -EISDIR, -ENXIO for
// any other kind that is not regular, or an error of open_beneath().
int file_get(const struct server *server, const char *path, brood_time since, struct file **file);

void file_release(struct file *file);

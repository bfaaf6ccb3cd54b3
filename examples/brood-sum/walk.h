// A depth-first walk of a directory tree, in byte order, without following links.
#pragma once
#include <brood/sync.h>

struct walker {
    // Gets each regular file, with an `error` of 0, and each directory that cannot be read. An
    // error that it returns ends the walk.
    int (*visit)(void *context, const char *path, int error);
    void *context;
    brood_semaphore readers; // a permit for each directory that may be open at once
};

// Walks `root`, which may be a link. Returns 0, what `visit` returned, -ECANCELED or -ENOMEM; or,
// having done nothing, -ENOTDIR.
int walk(struct walker *walker, const char *root);

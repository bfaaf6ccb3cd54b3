// A directory's regular files and subdirectories in byte order, in bounded memory.
//
// A directory too large for its budget is read several times. Each pass keeps the lowest names that
// come after those of the pass before.
#pragma once
#include "text.h"

// A zeroed one is ready for its first pass.
struct listing {
    const char **names; // a subdirectory's ends in '/', so names sort as their whole paths do
    size_t count;
    bool partial;        // another pass will find more
    struct text storage; // the names, each followed by a NUL
};

// Replaces the listing with the next pass over `path`. `flags` is 0 or O_NOFOLLOW. Returns 0, or an
// error and an empty listing.
int listing_read(struct listing *listing, const char *path, int flags, size_t budget);

// How much of a budget the listing uses.
size_t listing_size(const struct listing *listing);

void listing_free(struct listing *listing);

// Output names: safe whatever the URL says, and different for each line of the list.
#pragma once

// The names given out so far. A zeroed one is empty.
struct names {
    void *tree;
};

// Returns a new name, from malloc, for the last segment of a URL's encoded path; or NULL.
char *claim_name(struct names *names, const char *path);

void free_names(struct names *names);

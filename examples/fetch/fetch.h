// What the parts of fetch share.
#pragma once
#include <brood/brood.h>

enum existing { EXISTING_FAIL, EXISTING_SKIP, EXISTING_OVERWRITE };

struct options {
    const char *list; // a path, or "-"
    const char *directory;
    const char *trust_file; // or NULL
    enum existing existing;
    bool dry_run;
    unsigned jobs;
    unsigned attempts;
    brood_time item_timeout;
    brood_time timeout;
    brood_time backoff;
};

struct fetch {
    struct options options;
    int directory;
    brood_queue *idle_clients; // of `struct client *`; each keeps its connections open
    uint64_t failures;
};

// One line of the list. Its strings are from malloc.
struct item {
    uint64_t line;
    char *url;
    char *shown_url;       // without its password
    char *name;            // of the file to write
    const char *problem;   // why the line cannot be fetched, or NULL
    brood_time not_before; // as the server asked with Retry-After
};

// How one attempt went.
struct attempt {
    bool transient; // it failed, and the same request may do better later
};

// Reads the command line, or exits.
void parse_options(struct options *options, int argc, char **argv);

// The batch's producer: puts an item for each URL in the list.
int read_list(void *context, brood_batch *batch);

void free_item(const struct item *item);

// The batch's `process`: one attempt at an item, which leaves a whole file or nothing.
int download(void *context, void *item, void *attempt);

// What every connection of the server shares. Each worker has its own part of `files`, and the
// rest does not change.
#pragma once
#include <brood/brood.h>
#include <brood/tls.h>

enum { IDENTITIES_MAX = 16 };

struct options {
    const char *root;
    const char *listen;       // an endpoint, or NULL for a socket from the service manager
    const char *metrics_path; // or NULL
    brood_tls_identity identities[IDENTITIES_MAX];
    size_t identity_count;
    unsigned workers;
    unsigned max_connections;
    unsigned send_buffer;
    brood_time header_timeout;
    brood_time idle_timeout;
    brood_time send_timeout;
    brood_time grace;
    brood_time cache_time;
};

struct server {
    struct options options;
    int root; // the directory that is served
    struct file_cache *files;
    brood_tls *tls; // or NULL
};

// Reads the command line, or exits.
void parse_options(struct options *options, int argc, char **argv);

// Answers one connection's requests. Its context is the server.
int serve_connection(brood_connection *connection);

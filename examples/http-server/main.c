// http-server: static files over HTTP/1.1, with keep-alive, pipelining and optional TLS.
#include "file_cache.h"
#include "path.h"
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

// Each connection may hold a file open too, and the runtime needs a few descriptors of its own.
static unsigned affordable_connections(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t reserved = 16 + 4 * (rlim_t)brood_worker_count();
    return limit.rlim_cur > reserved + 2 ? (unsigned)((limit.rlim_cur - reserved) / 2) : 1;
}

static int serve(void *arg) {
    struct server *server = arg;
    const struct options *options = &server->options;
    const brood_serve_options serving = {
        .context = server,
        .max_connections =
            options->max_connections != 0 ? options->max_connections : affordable_connections(),
        .grace = options->grace,
    };
    const char *endpoint = options->listen;
    if (endpoint == NULL && brood_listen_inherited(NULL) == -ENOENT) endpoint = "8080";
    server->files = file_cache_create(brood_worker_count());
    if (server->files == NULL) return -ENOMEM;
    const int result = brood_listen_and_serve(endpoint, serve_connection, &serving);
    file_cache_destroy(server->files);
    return result;
}

static int set_up_tls(struct server *server) {
    static const char *const protocols[] = {"http/1.1", "http/1.0", NULL};
    if (server->options.identity_count == 0) return 0;
    const brood_tls_options options = {
        .identities = server->options.identities,
        .identity_count = server->options.identity_count,
        .protocols = protocols,
    };
    return brood_tls_server_create(&server->tls, &options);
}

static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv) {
    struct server server = {0};
    parse_options(&server.options, argc, argv);
    allow_all_descriptors();

    const brood_config config = {.workers = server.options.workers,
                                 .measure_delays = server.options.metrics_path != NULL};
    server.root = open_root(server.options.root);
    int result = server.root < 0 ? server.root : set_up_tls(&server);
    if (result == 0) result = brood_run_until_signal(&config, serve, &server, NULL);
    if (result < 0) fprintf(stderr, "http-server: %s\n", brood_error_message(result));

    brood_errors_clear();
    brood_tls_destroy(server.tls);
    if (server.root >= 0) close(server.root);
    return result < 0;
}

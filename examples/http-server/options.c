// The command line.
#include "../common/arguments.h"
#include "server.h"

enum {
    PORT = 'p',
    ROOT = 'r',
    LISTEN = 'l',
    WORKERS = 'w',
    CERTIFICATE = 256,
    KEY,
    MAX_CONNECTIONS,
    HEADER_TIMEOUT,
    IDLE_TIMEOUT,
    SEND_TIMEOUT,
    GRACE,
    CACHE,
    SEND_BUFFER,
    METRICS,
};

static const struct argp_option known_options[] = {
    {"root", ROOT, "DIR", 0, "The directory to serve (required)", 1},
    {"port", PORT, "PORT", 0, "Listen on this loopback port; 0 picks one (default 8080)", 1},
    {"listen", LISTEN, "ENDPOINT", 0, "Listen elsewhere, such as 0.0.0.0:80 or unix:PATH", 1},
    {"cert", CERTIFICATE, "FILE", 0, "Serve TLS with this PEM chain; repeat for more names", 2},
    {"key", KEY, "FILE", 0, "The key of the --cert before it (default: in the same file)", 2},
    {"workers", WORKERS, "N", 0, "Threads (default: one for each CPU)", 3},
    {"max-connections", MAX_CONNECTIONS, "N", 0, "Default: half the limit on open files", 3},
    {"cache", CACHE, "SECONDS", 0, "Let small files be this stale (default: not at all)", 3},
    {"send-buffer", SEND_BUFFER, "BYTES", 0, "For each socket (default: the kernel adapts it)", 3},
    {"header-timeout", HEADER_TIMEOUT, "SECONDS", 0, "For a request's head (default 10)", 4},
    {"idle-timeout", IDLE_TIMEOUT, "SECONDS", 0, "Between requests (default 75)", 4},
    {"send-timeout", SEND_TIMEOUT, "SECONDS", 0, "For a client that takes nothing (default 30)", 4},
    {"grace", GRACE, "SECONDS", 0, "For responses in flight at SIGTERM (default 10)", 4},
    {"metrics", METRICS, "PATH", 0, "Serve Prometheus metrics here, such as /metrics", 5},
    {0},
};

static void add_certificate(const struct argp_state *state, const char *path) {
    struct options *options = state->input;
    if (options->identity_count == IDENTITIES_MAX)
        argp_error(state, "at most %d certificates are supported", IDENTITIES_MAX);
    else
        options->identities[options->identity_count++].certificate_file = path;
}

static void add_key(const struct argp_state *state, const char *path) {
    struct options *options = state->input;
    const size_t count = options->identity_count;
    if (count == 0 || options->identities[count - 1].key_file != NULL)
        argp_error(state, "each --key must follow its --cert");
    else
        options->identities[count - 1].key_file = path;
}

static error_t parse_option(int key, char *value, struct argp_state *state) {
    struct options *options = state->input;
    switch (key) {
    case ROOT:
        options->root = value;
        break;
    case PORT:
        parse_count(state, value, 0, UINT16_MAX);
        options->listen = value; // a port alone is an endpoint on loopback
        break;
    case LISTEN:
        options->listen = value;
        break;
    case CERTIFICATE:
        add_certificate(state, value);
        break;
    case KEY:
        add_key(state, value);
        break;
    case WORKERS:
        options->workers = parse_count(state, value, 1, BROOD_WORKERS_MAX);
        break;
    case MAX_CONNECTIONS:
        options->max_connections = parse_count(state, value, 1, INT32_MAX);
        break;
    case HEADER_TIMEOUT:
        options->header_timeout = parse_seconds(state, value);
        break;
    case IDLE_TIMEOUT:
        options->idle_timeout = parse_seconds(state, value);
        break;
    case SEND_TIMEOUT:
        options->send_timeout = parse_seconds(state, value);
        break;
    case GRACE:
        options->grace = parse_seconds(state, value);
        break;
    case CACHE:
        options->cache_time = parse_seconds(state, value);
        break;
    case SEND_BUFFER:
        options->send_buffer = parse_count(state, value, 1, INT32_MAX);
        break;
    case METRICS:
        if (value[0] != '/') argp_error(state, "--metrics takes a path that begins with /");
        options->metrics_path = value;
        break;
    case ARGP_KEY_END:
        if (options->root == NULL) argp_error(state, "--root must name the directory to serve");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void parse_options(struct options *options, int argc, char **argv) {
    static const struct argp parser = {
        .options = known_options,
        .parser = parse_option,
        .doc = "Serves the files in a directory over HTTP/1.1.\v"
               "With neither --port nor --listen, it uses a socket from the service manager if it "
               "was given one. SIGTERM and SIGINT stop it gracefully.",
    };
    *options = (struct options){
        .header_timeout = BROOD_SEC(10),
        .idle_timeout = BROOD_SEC(75), // longer than nginx keeps an upstream connection
        .send_timeout = BROOD_SEC(30),
        .grace = BROOD_SEC(10),
    };
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, options);
}

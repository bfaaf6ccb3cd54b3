// The command line.
#include "../common/arguments.h"
#include "fetch.h"

enum {
    DIRECTORY = 'o',
    JOBS = 'j',
    DRY_RUN = 'n',
    OVERWRITE = 256,
    SKIP_EXISTING,
    TRUST,
    ATTEMPTS,
    BACKOFF,
    ITEM_TIMEOUT,
    TIMEOUT,
};

static const struct argp_option known_options[] = {
    {"output", DIRECTORY, "DIR", 0, "Where to write, made if missing (default: here)", 1},
    {"overwrite", OVERWRITE, NULL, 0, "Replace files that exist", 1},
    {"skip-existing", SKIP_EXISTING, NULL, 0, "Count files that exist as done", 1},
    {"dry-run", DRY_RUN, NULL, 0, "Only show which name each URL would get", 1},
    {"jobs", JOBS, "N", 0, "Downloads at once (default 8)", 2},
    {"cacert", TRUST, "FILE", 0, "Trust these authorities for https, not the system's", 2},
    {"attempts", ATTEMPTS, "N", 0, "The most tries for one URL (default 3)", 3},
    {"backoff", BACKOFF, "SECONDS", 0, "The first wait between tries; it doubles (default 1)", 3},
    {"item-timeout", ITEM_TIMEOUT, "SECONDS", 0, "For each try (default 300)", 3},
    {"timeout", TIMEOUT, "SECONDS", 0, "For the whole list (default: none)", 3},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state) {
    struct options *options = state->input;
    switch (key) {
    case DIRECTORY:
        options->directory = value;
        break;
    case OVERWRITE:
    case SKIP_EXISTING:
        if (options->existing != EXISTING_FAIL)
            argp_error(state, "give only one of --overwrite and --skip-existing");
        options->existing = key == OVERWRITE ? EXISTING_OVERWRITE : EXISTING_SKIP;
        break;
    case DRY_RUN:
        options->dry_run = true;
        break;
    case JOBS:
        options->jobs = parse_count(state, value, 1, 10000);
        break;
    case TRUST:
        options->trust_file = value;
        break;
    case ATTEMPTS:
        options->attempts = parse_count(state, value, 1, 1000);
        break;
    case BACKOFF:
        options->backoff = parse_seconds(state, value);
        break;
    case ITEM_TIMEOUT:
        options->item_timeout = parse_seconds(state, value);
        break;
    case TIMEOUT:
        options->timeout = parse_seconds(state, value);
        break;
    case ARGP_KEY_ARG:
        if (options->list != NULL) argp_error(state, "give one list of URLs");
        options->list = value;
        break;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "give a file that lists the URLs, or - for standard input");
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
        .args_doc = "LIST",
        .doc = "Downloads the http and https URLs in LIST, one on each line.\v"
               "Each file appears whole or not at all. Prints the name and URL of each success, "
               "and exits with 1 if there was any failure.",
    };
    *options = (struct options){
        .directory = ".",
        .jobs = 8,
        .attempts = 3,
        .backoff = BROOD_SEC(1),
        .item_timeout = BROOD_SEC(300),
    };
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, options);
}

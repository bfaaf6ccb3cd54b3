#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { JOBS_MAX = 256, EXIT_USAGE = 2 };
enum { FILES_FROM = 256, ITEM_TIMEOUT, TIMEOUT, FAIL_FAST, QUIET, STATS, VERSION };

static const char HELP[] =
    "Usage: brood-sum [OPTION]... [PATH]...\n"
    "  or:  brood-sum [OPTION]... -c [LIST]...\n"
    "Print or check the checksums of files and directory trees, on every core.\n"
    "With no PATH or LIST, or when it is -, read standard input.\n"
    "\n"
    "  -a, --algorithm NAME        sha256 (the default) or xxh128\n"
    "  -c, --check                 verify the checksums in each LIST\n"
    "      --quiet                 with -c, print nothing for files that match\n"
    "      --files-from FILE       read more paths from FILE, one on each line\n"
    "  -z, --zero                  lines, written and read, end in NUL and have no escapes\n"
    "  -j, --jobs N                read at most N files at once (1 to 256)\n"
    "      --item-timeout SECONDS  give up on a file after this long\n"
    "      --timeout SECONDS       give up on the whole run after this long\n"
    "      --fail-fast             stop at the first file that fails\n"
    "      --stats                 print totals on standard error at the end\n"
    "  -h, --help                  print this help\n"
    "      --version               print the version\n"
    "\n"
    "Directories are walked in byte order, without following links.\n"
    "The exit status is 0 if all went well, 1 if anything failed, and 2 for a wrong option.\n";

static const struct option LONG_OPTIONS[] = {
    {"algorithm", required_argument, NULL, 'a'},
    {"check", no_argument, NULL, 'c'},
    {"quiet", no_argument, NULL, QUIET},
    {"files-from", required_argument, NULL, FILES_FROM},
    {"zero", no_argument, NULL, 'z'},
    {"jobs", required_argument, NULL, 'j'},
    {"item-timeout", required_argument, NULL, ITEM_TIMEOUT},
    {"timeout", required_argument, NULL, TIMEOUT},
    {"fail-fast", no_argument, NULL, FAIL_FAST},
    {"stats", no_argument, NULL, STATS},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION},
    {0},
};

static _Noreturn void point_to_help(void) {
    fputs("Try 'brood-sum --help' for more information.\n", stderr);
    exit(EXIT_USAGE);
}

static _Noreturn BROOD_PRINTF(1, 2) void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("brood-sum: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    point_to_help();
}

static _Noreturn void exit_after_printing(int printed) {
    if (printed >= 0 && fflush(stdout) == 0) exit(EXIT_SUCCESS);
    perror("brood-sum: write error");
    exit(EXIT_FAILURE);
}

static enum algorithm parse_algorithm(const char *name) {
    if (strcasecmp(name, "sha256") == 0) return ALGORITHM_SHA256;
    if (strcasecmp(name, "xxh128") == 0) return ALGORITHM_XXH128;
    refuse("the algorithm must be sha256 or xxh128, not '%s'", name);
}

static unsigned parse_jobs(const char *text) {
    char *end;
    const long jobs = strtol(text, &end, 10);
    if (*end == '\0' && jobs >= 1 && jobs <= JOBS_MAX) return (unsigned)jobs;
    refuse("--jobs needs a whole number from 1 to %d, not '%s'", JOBS_MAX, text);
}

static brood_time parse_seconds(const char *option, const char *text) {
    char *end;
    const double nanoseconds = strtod(text, &end) * 1e9;
    if (*end == '\0' && nanoseconds >= 1) {
        return nanoseconds < (double)BROOD_FOREVER ? (brood_time)nanoseconds : BROOD_FOREVER;
    }
    refuse("%s needs a positive number of seconds, such as 2.5, not '%s'", option, text);
}

static void apply(struct options *options, int option) {
    switch (option) {
    case 'a':
        options->algorithm = parse_algorithm(optarg);
        options->algorithm_given = true;
        break;
    case 'c':
        options->check = true;
        break;
    case QUIET:
        options->quiet = true;
        break;
    case FILES_FROM:
        if (options->files_from != NULL) refuse("--files-from can be given only once");
        options->files_from = optarg;
        break;
    case 'z':
        options->zero = true;
        break;
    case 'j':
        options->jobs = parse_jobs(optarg);
        break;
    case ITEM_TIMEOUT:
        options->item_timeout = parse_seconds("--item-timeout", optarg);
        break;
    case TIMEOUT:
        options->timeout = parse_seconds("--timeout", optarg);
        break;
    case FAIL_FAST:
        options->fail_fast = true;
        break;
    case STATS:
        options->stats = true;
        break;
    case 'h':
        exit_after_printing(fputs(HELP, stdout));
    case VERSION:
        exit_after_printing(printf("brood-sum %s\n", brood_version()));
    default:
        point_to_help();
    }
}

struct options options_parse(int argc, char **argv) {
    struct options options = {0};
    int option;
    while ((option = getopt_long(argc, argv, "a:czj:h", LONG_OPTIONS, NULL)) != -1) {
        apply(&options, option);
    }
    if (options.check && options.files_from != NULL) {
        refuse("--files-from cannot be used with --check, whose lists name the files");
    }
    if (options.quiet && !options.check) refuse("--quiet has a meaning only with --check");

    options.operands = (const char *const *)argv + optind;
    options.operand_count = (size_t)(argc - optind);
    if (options.operand_count == 0 && options.files_from == NULL) {
        static const char *const standard_input[] = {"-"};
        options.operands = standard_input;
        options.operand_count = 1;
    }
    return options;
}

// fetch: downloads a list of URLs, a bounded number at a time, with the batch helper and libcurl.
#include "fetch.h"
#include "transfer.h"
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

static bool is_worth_retrying(void *context, const brood_outcome *outcome) {
    (void)context;
    const struct attempt *attempt = outcome->result;
    return outcome->status == BROOD_ITEM_TIMED_OUT || attempt->transient;
}

// A server chooses part of what libcurl's messages say.
static void print_as_text(const char *message) {
    for (; *message != '\0'; message++)
        fputc((unsigned char)*message < ' ' || *message == 0x7f ? '?' : *message, stderr);
}

static void print_failure(const brood_outcome *outcome) {
    const struct item *item = outcome->item;
    fprintf(stderr, "fetch: line %" PRIu64 ": ", item->line);
    if (item->shown_url != NULL) fprintf(stderr, "%s: ", item->shown_url);
    print_as_text(outcome->status == BROOD_ITEM_TIMED_OUT   ? "timed out (--item-timeout)"
                  : outcome->status == BROOD_ITEM_CANCELLED ? "stopped before it finished"
                                                            : outcome->message);
    if (outcome->attempts > 1) fprintf(stderr, " (%u attempts)", outcome->attempts);
    fputc('\n', stderr);
}

static void report(void *context, const brood_outcome *outcome) {
    struct fetch *fetch = context;
    const struct item *item = outcome->item;
    if (outcome->status == BROOD_ITEM_SUCCEEDED) {
        printf("%s\t%s\n", item->name, item->shown_url);
    } else {
        print_failure(outcome);
        fetch->failures++;
    }
    free_item(item);
}

static int sink(void *context, const brood_outcome *outcome) {
    report(context, outcome);
    return fflush(stdout) == 0 ? 0 : brood_errors_wrap(-errno, "standard output");
}

static int run_batch(struct fetch *fetch) {
    const struct options *options = &fetch->options;
    const brood_batch_options batch = {
        .produce = read_list,
        .process = download,
        .sink = sink,
        .discard = report,
        .context = fetch,
        .item_size = sizeof(struct item),
        .result_size = sizeof(struct attempt),
        .concurrency = options->jobs,
        .ordered = options->dry_run, // otherwise one slow download would hold up the rest
        .on_failure = BROOD_BATCH_REPORT,
        .item_timeout = options->item_timeout,
        .timeout = options->timeout,
        .retry = {.max_attempts = options->attempts,
                  .backoff = options->backoff,
                  .retryable = is_worth_retrying},
        .stack_size = 1024 * 1024, // libcurl is written for a thread's stack
    };
    brood_batch_summary summary = {0};
    const int result = brood_batch_run(&batch, &summary);
    return summary.expired ? brood_fail(result, "timed out (--timeout)") : result;
}

static int open_directory(const char *path) {
    int result = brood_mkdir(path, 0777);
    if (result == 0 || result == -EEXIST) result = brood_open(path, O_PATH | O_DIRECTORY, 0);
    return brood_errors_wrap(result, "%s", path);
}

static int fetch_all(void *arg) {
    struct fetch *fetch = arg;
    if (fetch->options.dry_run) return run_batch(fetch);
    fetch->directory = open_directory(fetch->options.directory);
    if (fetch->directory < 0) return fetch->directory;
    struct client *client = NULL;
    int result = brood_queue_create(&fetch->idle_clients, fetch->options.jobs, sizeof client);
    if (result == 0) {
        result = run_batch(fetch);
        while (brood_queue_try_get(fetch->idle_clients, &client) == 0) client_destroy(client);
        brood_queue_destroy(fetch->idle_clients);
    }
    brood_close(fetch->directory);
    return result;
}

int main(int argc, char **argv) {
    struct fetch fetch = {0};
    parse_options(&fetch.options, argc, argv);
    signal(SIGPIPE, SIG_IGN); // libcurl's own writes could raise it
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        fputs("fetch: libcurl cannot start\n", stderr);
        return 1;
    }
    int caught = 0;
    const int result = brood_run_until_signal(NULL, fetch_all, &fetch, &caught);
    if (result < 0) fprintf(stderr, "fetch: %s\n", brood_error_message(result));
    brood_errors_clear();
    if (caught != 0) {
        fflush(stdout);
        raise(caught); // its default action is back, and tells a shell to stop too
    }
    return result < 0 || fetch.failures > 0;
}

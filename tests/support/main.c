// Turns the registered cases into cmocka tests, one for each worker count, and runs them.
#include "internal.h"
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MOST_RUNS = 1024 };

struct run {
    const struct test_case *entry;
    unsigned workers;
    char name[128];
};

static struct run runs[MOST_RUNS];
static size_t run_count;
static brood_config config;

// cmocka catches these and leaves by longjmp. A case gets back the handlers the program began with.
static const int crash_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction crash_actions[TEST_LENGTH(crash_signals)];

static void add_run(const struct test_case *entry, unsigned workers) {
    REQUIRE(run_count < MOST_RUNS);
    struct run *run = &runs[run_count++];
    *run = (struct run){.entry = entry, .workers = workers};
    if (entry->kind == TEST_ONCE)
        (void)snprintf(run->name, sizeof run->name, "%s", entry->name);
    else
        (void)snprintf(run->name, sizeof run->name, "%s/%u", entry->name, workers);
}

void test_register(const struct test_case *entry) {
    static const unsigned worker_counts[] = {1, 2, 8};
    if (entry->options.workers > 0 || entry->kind == TEST_ONCE) {
        add_run(entry, entry->options.workers > 0 ? entry->options.workers : 2);
        return;
    }
    for (size_t i = 0; i < TEST_LENGTH(worker_counts); i++)
        if (worker_counts[i] >= entry->options.min_workers) add_run(entry, worker_counts[i]);
}

const brood_config *test_config(void) {
    return &config;
}

static int main_task(void *arg) {
    const struct run *run = arg;
    run->entry->body();
    return 0;
}

static enum outcome run_here(const void *arg) {
    struct run run = *(const struct run *)arg;
    const struct test_options *options = &run.entry->options;
    config = options->config;
    config.workers = run.workers;
    if (!config.log) config.log = keep_log_line;

    watchdog_start(run.name);
    const unsigned descriptors_before = test_count_descriptors();
    if (options->prepare) options->prepare();
    if (run.entry->kind != TEST_IN_TASK)
        run.entry->body();
    else if (!CHECK_OK(brood_run(&config, main_task, &run)) && brood_errors())
        (void)fprintf(stderr, "%s\n", brood_errors()->message);
    brood_errors_clear();
    remove_test_files();
    forget_log();
    CHECK_EQ(test_count_descriptors(), descriptors_before);
    watchdog_stop();
    return take_outcome();
}

static void run_under_cmocka(void **state) {
    const struct run *run = *state;
    const struct test_options *options = &run->entry->options;
    for (size_t i = 0; i < TEST_LENGTH(crash_signals); i++)
        sigaction(crash_signals[i], &crash_actions[i], NULL);
    const enum outcome outcome = options->isolated || options->aborts_with
                                     ? run_in_child(run_here, run, options->aborts_with)
                                     : run_here(run);
    if (outcome == SKIPPED) skip();
    if (outcome == FAILED) fail();
}

static int in_source_order(const void *left, const void *right) {
    const struct run *first = left;
    const struct run *second = right;
    const int lines = first->entry->line - second->entry->line;
    return lines != 0 ? lines : (int)first->workers - (int)second->workers;
}

int main(int argc, char **argv) {
    static struct CMUnitTest tests[MOST_RUNS];
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < TEST_LENGTH(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &crash_actions[i]);
    qsort(runs, run_count, sizeof runs[0], in_source_order);
    for (size_t i = 0; i < run_count; i++)
        tests[i] = (struct CMUnitTest){
            .name = runs[i].name, .test_func = run_under_cmocka, .initial_state = &runs[i]};
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, run_count, NULL, NULL) != 0;
}

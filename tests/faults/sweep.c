#include "sweep.h"

#include <sys/wait.h>
#include <unistd.h>

static const char *const resource_names[RESOURCES] = {
    [ALLOCATION] = "allocation", [MAPPING] = "mapping",       [THREAD] = "thread",
    [RING] = "ring call",        [DESCRIPTOR] = "descriptor",
};

static bool is_shortage(int code) {
    return code == -ENOMEM || code == -EAGAIN || code == -EMFILE;
}

// A pool thread whose call was abandoned frees it after the runtime has gone.
static struct holdings settled_holdings(long expected_blocks) {
    for (int waits = 0; holdings().blocks != expected_blocks && waits < 5000; waits++) usleep(1000);
    return holdings();
}

// Returns whether a request failed.
static bool run_with_fault(int (*scenario)(void), struct fault fault) {
    const struct holdings before = holdings();
    const unsigned descriptors = test_count_descriptors();
    test_note("with %s %u failing%s", resource_names[fault.resource], fault.nth,
              fault.lasting ? ", and all later ones" : "");
    inject(fault);
    const int result = scenario();
    const bool failed = injected();
    inject((struct fault){0});

    if (!failed || !is_shortage(result)) CHECK_OK(result);
    brood_errors_clear();
    const struct holdings after = settled_holdings(before.blocks);
    CHECK_EQ(after.blocks, before.blocks);
    CHECK_EQ(after.bytes, before.bytes);
    CHECK_EQ(after.threads, before.threads);
    CHECK_EQ(test_count_descriptors(), descriptors);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    // The first run maps the descriptor table, which lasts as long as the process.
    if (fault.nth > 0) CHECK_EQ(after.mapped_bytes, before.mapped_bytes);
    return failed;
}

// How many requests a run makes depends on its schedule, so one short run does not end the sweep.
// Returns the highest request that failed.
static unsigned sweep(int (*scenario)(void), struct fault fault) {
    enum { MOST_SHORT_RUNS = 3 };
    fault.nth = 1;
    for (int short_runs = 0; short_runs < MOST_SHORT_RUNS && !test_has_failed();) {
        if (run_with_fault(scenario, fault)) {
            fault.nth++;
        } else {
            short_runs++;
        }
    }
    return fault.nth - 1;
}

void sweep_function(int (*scenario)(void)) {
    inject_install();
    run_with_fault(scenario, (struct fault){0});
    for (enum resource resource = 0; resource < RESOURCES && !test_has_failed(); resource++) {
        // Even an empty runtime asks for each, so none means that the wrapping has no effect.
        CHECK_GE(sweep(scenario, (struct fault){.resource = resource}), 1);
        sweep(scenario, (struct fault){.resource = resource, .lasting = true});
    }
    brood_set_allocator(NULL);
}

static brood_fn main_task;

static int run_main_task(void) {
    return brood_run(test_config(), main_task, NULL);
}

void sweep_task(brood_fn scenario) {
    main_task = scenario;
    sweep_function(run_main_task);
}

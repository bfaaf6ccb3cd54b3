// The default worker count follows affinity and the cgroup quota, and pinning stays inside both.
#include "runtimes.h"
#include <sched.h>
#include <stdio.h>
#include <string.h>

static cpu_set_t allowed_cpus(void) {
    cpu_set_t cpus;
    REQUIRE_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    return cpus;
}

static cpu_set_t allow_only_the_last_cpu(void) {
    cpu_set_t cpus = allowed_cpus();
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++) CPU_CLR(cpu, &cpus);
    REQUIRE_OK(sched_setaffinity(0, sizeof cpus, &cpus));
    return cpus;
}

static unsigned default_workers(void) {
    brood_runtime *runtime = start_runtime(NULL);
    const unsigned workers = brood_runtime_workers(runtime);
    brood_runtime_destroy(runtime);
    return workers;
}

PLAIN_TEST(default_worker_count_follows_affinity, .isolated = true) {
    allow_only_the_last_cpu();
    CHECK_EQ(default_workers(), 1);
}

static int note_cpus(void *cpus) {
    *(cpu_set_t *)cpus = allowed_cpus();
    return 0;
}

static int expect_pinning_within(void *arg) {
    const cpu_set_t *allowed = arg;
    const int workers = (int)brood_worker_count();
    cpu_set_t used = {0};
    for (int worker = 0; worker < workers; worker++) {
        cpu_set_t own;
        brood_group group;
        brood_group_open(&group, NULL);
        SPAWN_ON(worker, &group, note_cpus, &own);
        CHECK_OK(brood_group_join(&group, 0));
        CHECK_EQ(CPU_COUNT(&own), 1);
        CPU_OR(&used, &used, &own);
    }
    CPU_AND(&used, &used, allowed);
    CHECK_EQ(CPU_COUNT(&used), workers < CPU_COUNT(allowed) ? workers : CPU_COUNT(allowed));
    return 0;
}

THREAD_TEST(pinned_workers_spread_out_and_the_caller_is_unpinned_after,
            .config.pin_workers = true) {
    cpu_set_t before = allowed_cpus();
    CHECK_OK(brood_run(test_config(), expect_pinning_within, &before));
    const cpu_set_t after = allowed_cpus();
    CHECK(CPU_EQUAL(&before, &after));
}

static int expect_only(void *allowed) {
    const cpu_set_t own = allowed_cpus();
    CHECK(CPU_EQUAL(&own, (const cpu_set_t *)allowed));
    return 0;
}

THREAD_TEST(pinned_workers_stay_inside_the_allowed_set, .config.pin_workers = true,
            .isolated = true) {
    cpu_set_t allowed = allow_only_the_last_cpu();
    brood_runtime *runtime = start_runtime(test_config());
    for (unsigned i = 0; i < test_config()->workers; i++) {
        const brood_spawn_options options = {.worker = BROOD_ON_WORKER(i)};
        CHECK_OK(brood_runtime_submit(runtime, expect_only, &allowed, &options));
    }
    brood_runtime_destroy(runtime);
}

// A made-up cgroup hierarchy: pairs of path and text, up to a NULL.
static const char *const *cgroup_files;

// The linker puts this in the place of fopen(), to serve those files instead of the real ones.
FILE *__real_fopen64(const char *path, const char *mode);
FILE *__wrap_fopen64(const char *path, const char *mode);
FILE *__wrap_fopen64(const char *path, const char *mode) {
    const bool about_cgroups = cgroup_files && strstr(path, "cgroup");
    for (const char *const *file = cgroup_files; about_cgroups && *file; file += 2)
        if (strcmp(path, file[0]) == 0)
            return fmemopen((void *)(uintptr_t)file[1], strlen(file[1]), "r");
    return about_cgroups ? NULL : __real_fopen64(path, mode);
}

#define WORKERS_GIVEN(...)                                                                         \
    (cgroup_files = (const char *const[]){__VA_ARGS__, NULL}, default_workers())

PLAIN_TEST(default_worker_count_follows_the_cgroup_quota, .isolated = true) {
    const cpu_set_t cpus = allowed_cpus();
    if (CPU_COUNT(&cpus) < 2) SKIP("a quota cannot lower one CPU");
    const char *self = "/proc/self/cgroup";
    const char *own = "/sys/fs/cgroup/pod/app/cpu.max";
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", own, "max 100000\n"), CPU_COUNT(&cpus));
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", own, "900000000 1000\n"), CPU_COUNT(&cpus));
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", own, "150000 100000\n"), 2);
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", own, "5000 100000\n"), 1);
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", own, "max 100000\n", "/sys/fs/cgroup/pod/cpu.max",
                           "100000 100000\n"),
             1);
    // A container may see only its own part of the hierarchy, whatever its path says.
    CHECK_EQ(WORKERS_GIVEN(self, "0::/pod/app\n", "/sys/fs/cgroup/cpu.max", "100000 100000\n"), 1);
    CHECK_EQ(WORKERS_GIVEN(self, "5:cpuset:/\n4:cpu,cpuacct:/app\n",
                           "/sys/fs/cgroup/cpu/app/cpu.cfs_quota_us", "50000\n",
                           "/sys/fs/cgroup/cpu/app/cpu.cfs_period_us", "100000\n"),
             1);
    CHECK_EQ(WORKERS_GIVEN(self, "nonsense"), CPU_COUNT(&cpus));
    cgroup_files = NULL;
}

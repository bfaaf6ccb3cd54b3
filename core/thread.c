#include "core/thread.h"

#include "core/runtime.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int brood__thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *arg) {
    // These concern the thread that causes them, or a profiler or task dump that samples it.
    static const int unblocked[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL, SIGTRAP,
                                    SIGSYS,  SIGABRT, SIGPROF, SIGURG};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof unblocked / sizeof *unblocked; i++)
        sigdelset(&blocked, unblocked[i]);

    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int error = pthread_create(thread, NULL, main, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        return brood_fail(-error,
                          "cannot start thread %s: %s (see RLIMIT_NPROC, RLIMIT_AS and pids.max)",
                          name, strerrordesc_np(error));
    }
    pthread_setname_np(*thread, name);
    const struct worker *const worker = this_worker();
    if (worker && worker->runtime->config.pin_workers) {
        pthread_setaffinity_np(*thread, sizeof(cpu_set_t), &worker->runtime->cpus);
    }
    return 0;
}

void brood__thread_pin(const cpu_set_t *allowed, unsigned index) {
    if (CPU_COUNT(allowed) == 0) return;
    unsigned skip = index % (unsigned)CPU_COUNT(allowed);
    unsigned cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || skip-- > 0) cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

// Reads up to two numbers from a file. Whatever is missing, or is "max", becomes 0.
static void read_numbers(const char *mount, const char *group, const char *name, long numbers[2]) {
    char text[PATH_MAX + 64];
    numbers[0] = numbers[1] = 0;
    snprintf(text, sizeof text, "%s%s/%s", mount, group, name);
    FILE *const file = fopen(text, "re");
    if (!file) return;
    if (fgets(text, sizeof text, file)) {
        char *rest = NULL;
        numbers[0] = strtol(text, &rest, 10);
        numbers[1] = strtol(rest, NULL, 10);
    }
    fclose(file);
}

// Lowers `cpus` to the tightest quota from `group`, which it overwrites, up to the root.
static unsigned apply_quotas(unsigned cpus, char *group, bool unified) {
    for (;;) {
        long limit[2]; // quota and period
        if (unified) {
            read_numbers("/sys/fs/cgroup", group, "cpu.max", limit);
        } else {
            long period[2];
            read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", limit);
            read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", period);
            limit[1] = period[0];
        }
        if (limit[0] > 0 && limit[1] > 0) {
            const long whole = (limit[0] + limit[1] - 1) / limit[1];
            if (whole < (long)cpus) cpus = (unsigned)whole;
        }
        char *const slash = strrchr(group, '/');
        if (!slash) return cpus;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name = NULL; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0) return true;
    }
    return false;
}

unsigned brood__cpus_available(cpu_set_t *allowed) {
    if (sched_getaffinity(0, sizeof *allowed, allowed) != 0) CPU_ZERO(allowed);
    unsigned cpus = (unsigned)CPU_COUNT(allowed);
    if (cpus == 0) cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);

    FILE *const file = fopen("/proc/self/cgroup", "re");
    if (!file) return cpus;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { // "id:controllers:path"
        char *group = line;
        strsep(&group, ":");
        char *const controllers = strsep(&group, ":");
        if (!group) continue;
        group[strcspn(group, "\n")] = '\0';
        if (strcmp(group, "/") == 0) *group = '\0';
        const bool unified = *controllers == '\0';
        if (unified || lists_cpu(controllers)) cpus = apply_quotas(cpus, group, unified);
    }
    fclose(file);
    return cpus;
}

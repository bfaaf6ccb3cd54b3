#include "budget.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILES = 192, // enough reads in flight for a fast disk
    DIRECTORIES = 16,
    PER_OPEN = 2,   // a path past PATH_MAX is opened from a directory on the way
    PER_WORKER = 3, // a ring or an epoll instance, and what wakes it
    FIXED = 6,      // a list, and the watch on signals
    PLENTY = 1024,
    INHERITED = 64, // assumed open already, where there are plenty
};

static unsigned clamp(unsigned value, unsigned most) {
    if (value > most) value = most;
    return value > 0 ? value : 1;
}

static unsigned count_free_descriptors(unsigned limit) {
    unsigned count = 0;
    for (int fd = 0; fd < (int)limit; fd++) count += fcntl(fd, F_GETFD) < 0;
    return count;
}

static unsigned count_cpus(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                               : PLENTY;
}

// Once a process has threads, the kernel pauses for milliseconds each time its table grows.
static void grow_descriptor_table(unsigned size) {
    const int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)size - 1);
    if (fd >= 0) close(fd);
}

// A few named files cannot keep more workers than that busy, and each worker takes time to start.
static unsigned count_useful_workers(const struct options *options, unsigned cpus) {
    if (options->check || options->files_from != NULL || options->operand_count >= cpus)
        return cpus;
    for (size_t i = 0; i < options->operand_count; i++) {
        struct stat status;
        if (stat(options->operands[i], &status) == 0 && S_ISDIR(status.st_mode)) return cpus;
    }
    return (unsigned)options->operand_count;
}

struct budget budget_plan(const struct options *options) {
    struct rlimit limit = {.rlim_cur = PLENTY};
    getrlimit(RLIMIT_NOFILE, &limit);
    const unsigned most = limit.rlim_cur < 16 * PLENTY ? (unsigned)limit.rlim_cur : 16 * PLENTY;
    const unsigned available = most < PLENTY ? count_free_descriptors(most) : most - INHERITED;
    grow_descriptor_table(clamp(PLENTY, most));

    const unsigned cpus = count_cpus();
    const unsigned wanted = options->jobs > 0 ? options->jobs : cpus > FILES ? cpus : FILES;
    const unsigned useful = count_useful_workers(options, cpus);
    const unsigned workers = clamp(clamp(wanted, useful), available / 3 / PER_WORKER);
    const unsigned overhead = FIXED + workers * PER_WORKER;
    const unsigned opens = available > overhead ? (available - overhead) / PER_OPEN : 0;
    const unsigned directories = clamp(clamp(wanted, DIRECTORIES), opens / 4);
    return (struct budget){
        .workers = workers < cpus ? workers : 0,
        .files = clamp(wanted, opens > directories ? opens - directories : 0),
        .directories = directories,
    };
}

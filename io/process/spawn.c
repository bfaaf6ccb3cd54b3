// Starts a child. posix_spawn holds its thread until the program is loaded, perhaps from a slow
// disk, so all of this runs on the blocking pool.
#include "io/operation.h"
#include "io/process/process.h"
#include <brood/blocking.h>
#include <brood/errors.h>
#include <brood/memory.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_GRACE BROOD_SEC(5)

struct launch {
    brood_process *process;
    const char *const *arguments;
    const brood_process_options *options;
    int sources[STANDARD_DESCRIPTORS]; // our copies of what the child gets, or -1 to inherit
    int directory;                     // or -1
};

// Returns the descriptor that a system call gave, or its error, which names the limit if it met
// one.
static int new_descriptor(long returned) {
    return brood__descriptor_created(result_of(returned), KIND_UNKNOWN);
}

// The child sets 0, 1 and 2 in turn, so no source may be one of them.
static int copy_above_standard(int fd) {
    return new_descriptor(fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_DESCRIPTORS));
}

static int move_above_standard(int fd) {
    if (fd < 0 || fd >= STANDARD_DESCRIPTORS) return fd;
    const int moved = copy_above_standard(fd);
    close(fd);
    return moved;
}

static int open_pipe(brood_process *process, int which) {
    int ends[2];
    const int result = brood_pipe(ends);
    if (result < 0) return result;
    const int childs = which == STDIN_FILENO ? 0 : 1;
    const int ours = move_above_standard(ends[1 - childs]);
    if (ours < 0) {
        close(ends[childs]);
        return ours;
    }
    atomic_store(&process->pipes[which], ours);
    return move_above_standard(ends[childs]);
}

static int open_source(struct launch *launch, int which, brood_stdio stdio) {
    static const char *const names[] = {"input", "output", "error"};
    int fd = -EINVAL;
    if (stdio == BROOD_STDIO_DEFAULT || stdio == BROOD_STDIO_INHERIT) return 0;
    if (stdio == BROOD_STDIO_MERGE && which == STDERR_FILENO) return 0;
    if (stdio == BROOD_STDIO_NULL)
        fd = move_above_standard(new_descriptor(open("/dev/null", O_RDWR | O_CLOEXEC)));
    else if (stdio == BROOD_STDIO_PIPE)
        fd = open_pipe(launch->process, which);
    else if (stdio >= BROOD_STDIO_DESCRIPTOR(0))
        fd = copy_above_standard(stdio - BROOD_STDIO_DESCRIPTOR(0));
    if (fd < 0) return brood_errors_wrap(fd, "its standard %s", names[which]);
    launch->sources[which] = fd;
    return 0;
}

// Opening the directory here tells a missing one from a missing program.
static int open_descriptors(struct launch *launch) {
    const brood_process_options *options = launch->options;
    int result = open_source(launch, STDIN_FILENO, options->input);
    if (result == 0) result = open_source(launch, STDOUT_FILENO, options->output);
    if (result == 0) result = open_source(launch, STDERR_FILENO, options->errors);
    if (result < 0 || options->directory == NULL) return result;
    const int fd = new_descriptor(open(options->directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0) return brood_errors_wrap(fd, "its directory %s", options->directory);
    launch->directory = fd;
    return 0;
}

// Returns 0 or a positive errno, as the posix_spawn calls do.
static int plan_descriptors(const struct launch *launch, posix_spawn_file_actions_t *actions) {
    int error = 0;
    if (launch->directory >= 0)
        error = posix_spawn_file_actions_addfchdir_np(actions, launch->directory);
    for (int which = 0; error == 0 && which < STANDARD_DESCRIPTORS; which++)
        if (launch->sources[which] >= 0)
            error = posix_spawn_file_actions_adddup2(actions, launch->sources[which], which);
    if (error == 0 && launch->options->errors == BROOD_STDIO_MERGE)
        error = posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
    if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(actions, STANDARD_DESCRIPTORS);
    return error;
}

static void plan_signals(const struct launch *launch, posix_spawnattr_t *attributes) {
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    const short group = launch->options->own_group ? POSIX_SPAWN_SETPGROUP : 0;
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group);
}

static int execute(const struct launch *launch) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    plan_signals(launch, &attributes);
    char *const *environment = (char *const *)launch->options->environment;
    int error = plan_descriptors(launch, &actions);
    if (error == 0)
        error = posix_spawnp(&launch->process->id, launch->arguments[0], &actions, &attributes,
                             (char *const *)launch->arguments,
                             environment != NULL ? environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != EAGAIN) return -error;
    return brood_fail(-EAGAIN, "too many processes (see RLIMIT_NPROC and pids.max)");
}

static int open_pidfd(brood_process *process) {
    process->pidfd = new_descriptor(syscall(SYS_pidfd_open, process->id, 0));
    if (process->pidfd >= 0) return 0;
    if (process->pidfd == -ESRCH) return brood__process_lost(process->id);
    kill(process->own_group ? -process->id : process->id, SIGKILL); // nobody could wait for it
    waitpid(process->id, NULL, 0);
    return brood_errors_wrap(process->pidfd, "its pidfd");
}

static int launch_child(void *arg) {
    struct launch *launch = arg;
    brood_errors_clear();
    int result = open_descriptors(launch);
    if (result == 0) result = execute(launch);
    for (int which = 0; which < STANDARD_DESCRIPTORS; which++)
        if (launch->sources[which] >= 0) close(launch->sources[which]);
    if (launch->directory >= 0) close(launch->directory);
    if (result == 0) result = open_pidfd(launch->process);
    return brood_errors_wrap(result, "cannot start %s", launch->arguments[0]);
}

int brood_process_spawn(brood_process **process, const char *const *arguments,
                        const brood_process_options *options) {
    static const brood_process_options defaults;
    *process = NULL;
    if (options == NULL) options = &defaults;
    if (arguments == NULL || arguments[0] == NULL)
        return brood_fail(-EINVAL, "cannot start a process: no program is named");
    brood_process *child = brood_allocate(sizeof *child);
    if (child == NULL) return brood_fail(-ENOMEM, "cannot start %s: out of memory", arguments[0]);
    *child = (brood_process){
        .own_group = options->own_group,
        .grace = options->grace != 0 ? options->grace : DEFAULT_GRACE,
        .pipes = {-1, -1, -1},
    };

    struct launch launch = {child, arguments, options, {-1, -1, -1}, -1};
    const int result = brood_to_thread(launch_child, &launch);
    if (result == 0) {
        *process = child;
        return 0;
    }
    brood__process_close_pipes(child);
    brood_release(child, sizeof *child);
    return result;
}

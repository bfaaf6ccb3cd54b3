// A child's life after its start. Waiting never reaps: only the join does, so until then the
// process id, and its group's, cannot come to mean someone else.
#include "io/process/process.h"
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/memory.h>
#include <brood/poll.h>
#include <brood/scope.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int brood_process_take_pipe(brood_process *process, int which) {
    if (which < 0 || which >= STANDARD_DESCRIPTORS) return -EBADF;
    const int fd = atomic_exchange(&process->pipes[which], -1);
    return fd >= 0 ? fd : -EBADF;
}

pid_t brood_process_id(const brood_process *process) {
    return process->id;
}

int brood_process_signal(const brood_process *process, int signal) {
    const long result = process->own_group
                            ? kill(-process->id, signal)
                            : syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0);
    return result == 0 || errno == ESRCH ? 0 : -errno;
}

int brood__process_lost(pid_t id) {
    return brood_fail(-ECHILD,
                      "the status of process %d is lost: SIGCHLD is ignored, or other "
                      "code reaps every child",
                      id);
}

// Returns the child's status, -EAGAIN while it runs, or -ECHILD.
static int read_status(const brood_process *process, int flags) {
    siginfo_t ending = {0};
    if (waitid(P_PIDFD, (id_t)process->pidfd, &ending, WEXITED | flags) < 0)
        return errno == EINTR ? -EAGAIN : -ECHILD;
    if (ending.si_pid == 0) return -EAGAIN;
    return ending.si_code == CLD_EXITED ? ending.si_status : BROOD_KILLED_BY(ending.si_status);
}

int brood_process_wait(const brood_process *process) {
    int result = 0;
    while ((result = brood_poll(process->pidfd, POLLIN)) >= 0) {
        result = read_status(process, WNOHANG | WNOWAIT);
        if (result != -EAGAIN) return result == -ECHILD ? brood__process_lost(process->id) : result;
        // It has ended, but a debugger has yet to let go of it.
        if ((result = brood_sleep(BROOD_MS(1))) < 0) break;
    }
    return result;
}

static void await_end(const brood_process *process, brood_time timeout) {
    brood_scope shield;
    brood_scope_enter_shielded(&shield, timeout);
    const int result = brood_scope_exit(&shield, brood_poll(process->pidfd, POLLIN));
    (void)result; // SIGKILL and the reaping follow either way
}

static void stop(const brood_process *process) {
    brood_process_signal(process, SIGTERM);
    brood_process_signal(process, SIGCONT); // a stopped child could not act on it
    await_end(process, process->grace);
    brood_process_signal(process, SIGKILL); // also for what a leader has left of its group
    await_end(process, BROOD_FOREVER);
}

void brood__process_close_pipes(brood_process *process) {
    for (int which = 0; which < STANDARD_DESCRIPTORS; which++) {
        const int fd = brood_process_take_pipe(process, which);
        if (fd >= 0) brood_close(fd);
    }
}

int brood_process_join(brood_process *process, int result) {
    if (process == NULL) return result;
    brood__process_close_pipes(process);
    if (result >= 0) result = brood_process_wait(process);
    if (result < 0 && read_status(process, WNOHANG | WNOWAIT) != -ECHILD) stop(process);
    while (read_status(process, 0) == -EAGAIN) continue;
    brood_close(process->pidfd);
    brood_release(process, sizeof *process);
    return result;
}

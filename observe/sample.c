// A thread that is blocked in the kernel is left alone: /proc has its registers, and a signal would
// cut its sleep short. A running one gets SIGURG, whose handler unwinds it. The handler is in place
// only meanwhile, and since SIGURG is ignored by default, one that comes late does no harm.
//
// There is one request at a time. Its state goes from OPEN to TAKEN to DONE in the handler, or back
// from OPEN to DONE if the requester gives up first.
#include "observe/sample.h"

#include "core/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_INTERVAL BROOD_US(100)
enum { POLLS_MAX = 5000 };
enum { REQUEST_DONE, REQUEST_OPEN, REQUEST_TAKEN };

static struct {
    pthread_mutex_t lock;
    struct sigaction host_action;
    _Atomic int state;
    _Atomic pid_t thread;
    const struct peeker *peeker;
    const struct task *task;
    struct backtrace *backtrace;
    bool moved_on;
} request = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A forked child has no requester, whatever its parent was doing.
static void forget_request(void) {
    request.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void register_fork_handler(void) {
    pthread_atfork(NULL, NULL, forget_request);
}

ALWAYS_INLINE struct registers interrupted_registers(const ucontext_t *context) {
    // ThreadSanitizer holds a signal back, and then calls the handler with a context that is stale.
    if (BROOD_TSAN) return registers_here();
    const mcontext_t *const saved = &context->uc_mcontext;
#if defined(__x86_64__)
    return (struct registers){.instruction = saved->gregs[REG_RIP],
                              .stack = saved->gregs[REG_RSP],
                              .frame = saved->gregs[REG_RBP]};
#else
    return (struct registers){.instruction = saved->pc,
                              .stack = saved->sp,
                              .frame = saved->regs[29],
                              .link = saved->regs[30]};
#endif
}

static void pass_to_host(int signal, siginfo_t *info, void *context) {
    const struct sigaction *const action = &request.host_action;
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) return;
    if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(signal, info, context);
    } else {
        action->sa_handler(signal);
    }
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    const int interrupted_errno = errno;
    int open = REQUEST_OPEN;
    if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != &request) {
        pass_to_host(signal, info, context);
    } else if (load_ordered(&request.thread) == gettid() &&
               compare_swap(&request.state, &open, REQUEST_TAKEN)) {
        request.moved_on = this_task() != request.task;
        if (!request.moved_on)
            brood__unwind(request.peeker, interrupted_registers(context), request.backtrace);
        store_ordered(&request.state, REQUEST_DONE);
    }
    errno = interrupted_errno;
}

static bool is_current(const struct peeker *peeker, const struct worker *worker,
                       const struct task *task) {
    const struct task *current = NULL;
    return PEEK(peeker, &current, &worker->current) && current == task;
}

static void await_answer(void) {
    for (unsigned polls = 0; load_ordered(&request.state) != REQUEST_DONE; polls++) {
        int open = REQUEST_OPEN;
        if (polls >= POLLS_MAX && compare_swap(&request.state, &open, REQUEST_DONE)) return;
        nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL}, NULL);
    }
}

// Ours is already there if the process forked during a request, or the host saved and restored it.
static void take_signal(void) {
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    if (action.sa_sigaction != on_signal) request.host_action = action;
    action = (struct sigaction){.sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGURG, &action, NULL);
}

// An action that the host has set meanwhile stays.
static void give_signal_back(void) {
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    if (action.sa_sigaction == on_signal) sigaction(SIGURG, &request.host_action, NULL);
}

// Returns false if the thread was running some other task.
static bool sample_by_signal(const struct peeker *peeker, const struct worker *worker,
                             const struct task *task, struct backtrace *backtrace) {
    pthread_mutex_lock(&request.lock);
    request.peeker = peeker;
    request.task = task;
    request.backtrace = backtrace;
    request.moved_on = false;
    take_signal();
    store_ordered(&request.thread, worker->thread_id);
    store_ordered(&request.state, REQUEST_OPEN);

    // By id, because a pthread_t must not be used once its thread may have been joined.
    siginfo_t info = {.si_signo = SIGURG, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = &request;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), worker->thread_id, SIGURG, &info);
    await_answer();
    give_signal_back();

    const bool found = !request.moved_on;
    pthread_mutex_unlock(&request.lock);
    return found;
}

enum { STATUS_SIZE = 256 };

// Reads "NUMBER ARGUMENT... STACK INSTRUCTION". Returns false if the thread is not blocked.
static bool read_status(pid_t thread, char status[STATUS_SIZE]) {
    snprintf(status, STATUS_SIZE, "/proc/self/task/%d/syscall", thread);
    const int file = open(status, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const ssize_t size = read(file, status, STATUS_SIZE - 1);
    close(file);
    status[size > 0 ? size : 0] = '\0';
    return strchr(status, ' ') != NULL;
}

static void sample_blocked(const struct peeker *peeker, const char *status, struct sample *sample) {
    struct registers registers = {.frame_unknown = true};
    char *rest = NULL;
    sample->system_call = strtol(status, &rest, 10);
    while (*rest == ' ') {
        registers.stack = registers.instruction;
        registers.instruction = strtoull(rest + 1, &rest, 16);
    }
    if (sample->system_call != NO_SYSTEM_CALL) registers.instruction--;
    brood__unwind(peeker, registers, &sample->backtrace);
}

bool brood__sample(const struct peeker *peeker, const struct worker *worker,
                   const struct task *task, struct sample *sample) {
    *sample = (struct sample){.system_call = NO_SYSTEM_CALL};
    char status[STATUS_SIZE];
    if (task == this_task()) {
        brood__unwind(peeker, registers_here(), &sample->backtrace);
    } else if (read_status(worker->thread_id, status)) {
        if (!is_current(peeker, worker, task)) return false;
        sample_blocked(peeker, status, sample);
    } else if (worker->thread_id) {
        return sample_by_signal(peeker, worker, task, &sample->backtrace);
    }
    return true;
}

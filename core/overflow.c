#include "core/overflow.h"

#include "core/wait.h"

#include <signal.h>
#include <sys/mman.h>

// Room for the largest register state, and for a host's handler that expects an ordinary stack.
#define SIGNAL_STACK_SIZE ((size_t)256 << 10)

static pthread_mutex_t installing = PTHREAD_MUTEX_INITIALIZER;
static unsigned watchers;
static bool installed;
static struct sigaction host_action;

static void pass_to_host(int signal, siginfo_t *info, void *context) {
    const struct sigaction action = host_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        const bool sent = info->si_code <= 0; // a real fault comes again by itself, and is fatal
        if (sent && action.sa_handler == SIG_IGN) return;
        sigaction(signal, &action, NULL);
        if (sent) raise(signal);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) host_action.sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(signal, info, context);
    } else {
        action.sa_handler(signal);
    }
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    const struct task *const task = this_task();
    // When the kernel cannot push another signal's frame, it names no address: so look at both.
    const mcontext_t *const registers = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    const uintptr_t stack_pointer = (uintptr_t)registers->gregs[REG_RSP];
#else
    const uintptr_t stack_pointer = registers->sp;
#endif
    if (task && info->si_code > 0) {
        const uintptr_t guard = (uintptr_t)task->stack_bottom - STACK_GUARD_SIZE;
        if ((uintptr_t)info->si_addr - guard < STACK_GUARD_SIZE ||
            stack_pointer - guard < STACK_GUARD_SIZE) {
            brood__panic(
                "stack overflow: it has %zu KiB; raise stack_size in its options or the config",
                task->slab->pool->stack_size >> 10);
        }
    }
    pass_to_host(signal, info, context);
}

static void lock(void) {
    pthread_mutex_lock(&installing);
}

static void unlock(void) {
    pthread_mutex_unlock(&installing);
}

__attribute__((constructor)) static void keep_lock_across_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

void brood__overflow_watch(void) {
    lock();
    watchers++;
    if (!installed) {
        sigaction(SIGSEGV, NULL, &host_action);
        const struct sigaction action = {
            .sa_sigaction = on_fault,
            .sa_mask = host_action.sa_mask,
            .sa_flags =
                SA_SIGINFO | SA_ONSTACK | (host_action.sa_flags & (SA_NODEFER | SA_RESTART)),
        };
        installed = sigaction(SIGSEGV, &action, NULL) == 0;
    }
    unlock();
}

void brood__overflow_unwatch(void) {
    lock();
    if (--watchers == 0) {
        struct sigaction current;
        sigaction(SIGSEGV, NULL, &current);
        // A handler that the host installed since stays. It may chain to ours, so ours must never
        // be put in front of it.
        if (current.sa_sigaction == on_fault) sigaction(SIGSEGV, &host_action, NULL);
        installed = current.sa_sigaction != on_fault && current.sa_handler != SIG_DFL;
    }
    unlock();
}

bool brood__signal_stack_open(void **stack) {
    stack_t current;
    if (sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE)) return true;
    void *const memory = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return false;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    *stack = memory;
    return true;
}

void brood__signal_stack_close(void *stack) {
    if (!stack) return;
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == stack) {
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    }
    munmap(stack, SIGNAL_STACK_SIZE);
}

// The modelled threads, and their clock. It jumps to a sleeper's time when that sleeper is chosen,
// which by default is only when no other thread can run.
#include "core/worker.h"
#include "internal.h"

#include <stdio.h>
#include <ucontext.h>

enum { THREAD_STACK_SIZE = 128 << 10 };

struct thread {
    ucontext_t context;
    void *(*body)(void *);
    void *arg;
    struct worker *worker; // its brood__this_worker
    bool ended;
    const void *blocked_on; // or NULL
    brood_time until;
    const char *what;
};

static struct thread threads[THREADS_MAX];
static unsigned thread_count;
static ucontext_t outside;
static struct site starting = {__FILE__, __LINE__, "starts a thread", 0};
static struct site ending = {__FILE__, __LINE__, "ends", 0};
static struct site blocking = {__FILE__, __LINE__, "blocks", 0};
static struct site spinning = {__FILE__, __LINE__, "waits for another thread", 0};

unsigned running;
brood_time virtual_now;

static void switch_to(unsigned index) {
    struct thread *const from = &threads[running];
    struct thread *const to = &threads[index];
    if (to->blocked_on) virtual_now = time_max(virtual_now, to->until);
    to->blocked_on = NULL;
    if (to == from) return;
    from->worker = brood__this_worker;
    brood__this_worker = to->worker;
    running = index;
    swapcontext(&from->context, &to->context);
}

// Lists who else could run: those that are ready, in turn, and then sleepers, the earliest first.
// The caller counts as a sleeper if it has blocked.
static unsigned list_others(unsigned list[THREADS_MAX]) {
    unsigned count = 0;
    brood_time times[THREADS_MAX];
    for (unsigned turn = 1; turn <= thread_count; turn++) {
        const unsigned index = (running + turn) % thread_count;
        const struct thread *const thread = &threads[index];
        if (thread->ended || (index == running && !thread->blocked_on)) continue;
        const brood_time time = thread->blocked_on ? time_max(thread->until, virtual_now) : 0;
        if (time == BROOD_FOREVER) continue;
        unsigned place = count++;
        for (; place > 0 && times[place - 1] > time; place--) {
            times[place] = times[place - 1];
            list[place] = list[place - 1];
        }
        times[place] = time;
        list[place] = index;
    }
    return count;
}

// Returns false if no other thread can run.
static bool give_way(void) {
    unsigned others[THREADS_MAX];
    const unsigned count = list_others(others);
    if (count > 0) switch_to(others[decide(count, NULL)]);
    return count > 0;
}

void thread_may_be_preempted(struct site *site) {
    unsigned others[THREADS_MAX];
    const unsigned option = decide(1 + list_others(others), site);
    if (option > 0) switch_to(others[option - 1]);
}

void threads_abandon(void) {
    brood__this_worker = NULL;
    setcontext(&outside);
    __builtin_unreachable();
}

// No thread can run.
__attribute__((noreturn)) static void finish(void) {
    char waits[256] = "";
    int length = 0;
    for (unsigned i = 0; i < thread_count; i++) {
        if (threads[i].ended) continue;
        length += snprintf(waits + length, sizeof waits - length, "; thread %u waits for %s", i,
                           threads[i].what);
    }
    if (length > 0) explorer_fail("deadlock%s", waits);
    memory_check_leaks();
    threads_abandon();
}

void thread_block(const void *key, brood_time until, const char *what) {
    step_take(&blocking, NULL, 0, false);
    struct thread *const thread = &threads[running];
    thread->blocked_on = key;
    thread->until = until;
    thread->what = what;
    if (!give_way()) finish();
}

void threads_unblock(const void *key) {
    for (unsigned i = 0; i < thread_count; i++) {
        if (threads[i].blocked_on == key) threads[i].blocked_on = NULL;
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): it has core/atomic.h's signature
void await_other_thread(unsigned *spins) {
    (void)spins;
    step_take(&spinning, NULL, 0, false);
    give_way();
}

void cpu_relax(void) {
    virtual_now += BROOD_US(1);
}

static void thread_main(void) {
    struct thread *const thread = &threads[running];
    thread->body(thread->arg);
    step_take(&ending, NULL, 0, false);
    thread->ended = true;
    threads_unblock(thread);
    give_way();
    finish();
}

static void thread_add(void *(*body)(void *), void *arg) {
    REQUIRE(thread_count < THREADS_MAX);
    struct thread *const thread = &threads[thread_count++];
    *thread = (struct thread){.body = body, .arg = arg};
    void *const stack = memory_map(THREAD_STACK_SIZE);
    memory_unmap(THREAD_STACK_SIZE); // it is no leak
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = THREAD_STACK_SIZE};
    makecontext(&thread->context, thread_main, 0);
}

unsigned explorer_start(void *(*body)(void *), void *arg) {
    thread_add(body, arg);
    view_release(&views[thread_count - 1], &starting);
    return thread_count - 1;
}

void explorer_join(unsigned thread) {
    if (!threads[thread].ended) thread_block(&threads[thread], BROOD_FOREVER, "a thread to end");
    view_acquire(&views[thread]);
}

void explorer_await(const bool *flag) {
    if (!*flag) thread_block(flag, BROOD_FOREVER, "a flag");
}

void explorer_raise(bool *flag) {
    *flag = true;
    threads_unblock(flag);
}

static void *call_scenario(void *scenario) {
    ((void (*)(void))scenario)();
    return NULL;
}

void threads_run(void (*first)(void)) {
    running = thread_count = 0;
    virtual_now = BROOD_SEC(1);
    thread_add(call_scenario, (void *)first);
    swapcontext(&outside, &threads[0].context);
}

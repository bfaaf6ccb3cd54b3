// Task dumps of runtimes that are in no state to help, and what they must not disturb.
#include "text.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int released;

static brood_runtime *start_with(brood_fn fn, void *arg) {
    brood_runtime *runtime = NULL;
    released = 0;
    REQUIRE_OK(brood_runtime_create(&runtime, test_config()));
    REQUIRE_OK(brood_runtime_submit(runtime, fn, arg, &(brood_spawn_options){.name = "stuck"}));
    return runtime;
}

static void stop(brood_runtime *runtime) {
    released = 1;
    brood_runtime_destroy(runtime);
    CHECK_EQ(test_logged("failed"), 0);
}

static FRAME int spin(void) {
    while (!released) {
    }
    return 0;
}

static int spin_beside_a_waiter(void *unused) {
    (void)unused;
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN_WITH(&group, task_wait_forever, NULL, .name = "neighbour");
    settle();
    const int result = spin();
    brood_group_cancel(&group);
    return brood_group_join(&group, result);
}

static void check_dump_of_a_loop(void) {
    brood_runtime *const runtime = start_with(spin_beside_a_waiter, NULL);
    dump_when(runtime, "stuck", "at spin (");
    // That dump may have listed the stacks before the neighbour had one, and sampled the loop
    // later.
    const char *const dump = dump_of(runtime);
    CHECK_CONTAINS(entry_of(dump, "stuck"), "at spin (");
    CHECK_CONTAINS(entry_of(dump, "stuck"), ": running for ");
    CHECK_CONTAINS(entry_of(dump, "stuck"), "at spin_beside_a_waiter");
    CHECK_CONTAINS(entry_of(dump, "neighbour"), "at brood__task_entry");
    stop(runtime);
}

THREAD_TEST(shows_a_worker_stuck_in_a_loop) {
    check_dump_of_a_loop();
}

// alloca() makes its frame depend on the frame pointer, which the kernel does not tell.
static FRAME int poll_bluntly(int descriptor) {
    struct pollfd *const wanted = __builtin_alloca(sizeof *wanted * (size_t)descriptor);
    *wanted = (struct pollfd){.fd = descriptor, .events = POLLIN};
    return poll(wanted, 1, -1) == 1 ? 0 : -errno;
}

static atomic_int blocker;

static int block_in_the_kernel(void *descriptor) {
    blocker = gettid();
    return NO_TAIL_CALL(poll_bluntly(AS_INT(descriptor)));
}

// Returns false if the kernel does not tell what a thread is blocked in.
static bool await_blocker(void) {
    while (!blocker) usleep(100);
    for (;; usleep(100)) {
        FILE *const file = fopen(text_of("/proc/self/task/%d/syscall", blocker), "re");
        if (!file) return false;
        char line[256] = "";
        const bool blocked = fgets(line, sizeof line, file) && strchr(line, ' ') && *line != '-';
        fclose(file);
        if (blocked) return true;
    }
}

// No signal lets poll(2) restart, so the task would fail if it got one.
THREAD_TEST(shows_a_worker_stuck_in_a_system_call_without_interrupting_it, .workers = 2) {
    if (test_under_qemu_user()) SKIP("the kernel knows only qemu's registers");
    int ends[2];
    REQUIRE_OK(pipe(ends));
    brood_runtime *const runtime = start_with(block_in_the_kernel, AS_ARG(ends[0]));
    REQUIRE(await_blocker());
    const char *const entry = entry_of(dump_of(runtime), "stuck");
    CHECK_CONTAINS(entry, "blocked in system call");
    CHECK_CONTAINS(entry, "at poll_bluntly");
    CHECK_CONTAINS(entry, "at block_in_the_kernel");
    CHECK_EQ(write(ends[1], "", 1), 1);
    stop(runtime);
    close(ends[0]);
    close(ends[1]);
}

static int spin_deafly(void *unused) {
    (void)unused;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    released = -1;
    hog_until(&released, 1);
    return -pthread_sigmask(SIG_SETMASK, &before, NULL);
}

THREAD_TEST(lists_a_task_that_blocks_every_signal, .workers = 1) {
    brood_runtime *const runtime = start_with(spin_deafly, NULL);
    while (released == 0) usleep(100);
    CHECK_CONTAINS(entry_of(dump_of(runtime), "stuck"), ": running for ");
    stop(runtime);
}

static atomic_int urgent_signals;

static void count_signal(int signal) {
    (void)signal;
    urgent_signals++;
}

THREAD_TEST(leaves_the_hosts_handler_in_place, .workers = 1, .isolated = true) {
    signal(SIGURG, count_signal);
    check_dump_of_a_loop();
    const int before = urgent_signals;
    raise(SIGURG);
    CHECK_EQ(urgent_signals, before + 1);
}

THREAD_TEST(works_where_process_vm_readv_is_refused, .workers = 1, .isolated = true) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {TEST_LENGTH(filter), filter};
    REQUIRE_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) SKIP("no seccomp");
    check_dump_of_a_loop();
}

// Overwrites its return address and what lies around it, waits, and puts them back.
static FRAME __attribute__((no_sanitize("address"))) int wait_on_a_smashed_stack(void *junk) {
    uintptr_t *volatile const frame = __builtin_frame_address(0);
    const uintptr_t saved[] = {frame[0], frame[1]};
    frame[0] = frame[1] = (uintptr_t)junk;
    const int result = brood_sleep(BROOD_FOREVER);
    ((volatile uintptr_t *)frame)[0] = saved[0];
    ((volatile uintptr_t *)frame)[1] = saved[1];
    return result;
}

THREAD_TEST(survives_a_damaged_stack, .workers = 1) {
    void *const junk[] = {NULL, AS_ARG(8), AS_ARG(-8), &released, (char *)poll_bluntly + 24};
    for (size_t i = 0; i < TEST_LENGTH(junk); i++) {
        brood_runtime *const runtime = start_with(wait_on_a_smashed_stack, junk[i]);
        const char *const dump = dump_when(runtime, "stuck", "waiting on sleep");
        CHECK_CONTAINS(entry_of(dump, "stuck"), "at wait_on_a_smashed_stack");
        stop(runtime);
    }
}

static int churn(void *depth) {
    if (!depth) return brood_move(0) < 0 ? 0 : brood_sleep(BROOD_US(10));
    brood_group group;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_SEC(100));
    brood_group_open(&group, NULL);
    for (int i = 0; i < 3; i++) {
        SPAWN_WITH(&group, churn, AS_ARG(AS_INT(depth) - 1), .name = "churn",
                   .stack_size = (size_t)65536 << i);
    }
    return brood_scope_exit(&scope, brood_group_join(&group, 0));
}

static int churn_beside_a_waiter(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_WITH(&group, task_wait_forever, NULL, .name = "steady");
    int result = 0;
    for (int round = 0; !released && result == 0; round++) result = churn(AS_ARG(round % 5 + 1));
    brood_group_cancel(&group);
    return brood_group_join(&group, result);
}

THREAD_TEST(never_loses_a_waiting_task_among_busy_ones) {
    brood_runtime *const runtime = start_with(churn_beside_a_waiter, NULL);
    dump_when(runtime, "steady", "waiting");
    for (int i = 0; i < TEST_ROUNDS(40); i++) {
        const char *const dump = dump_of(runtime);
        CHECK_EQ(count_of(dump, "\"steady\""), 1);
        CHECK_CONTAINS(entry_of(dump, "steady"), "at brood__task_entry");
    }
    stop(runtime);
}

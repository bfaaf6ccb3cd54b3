// Choosing a driver, and drivers under strain.
#include "fixtures.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// These stand between libbrood and liburing, and fail on request. Only libbrood calls them, so
// link-time optimisation must be told to keep them.

struct io_uring;
struct io_uring_params;
__attribute__((used)) int io_uring_enter2(unsigned fd, unsigned entries, unsigned wanted,
                                          unsigned flags, void *argument, size_t size);
__attribute__((used)) int io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                                                     struct io_uring_params *parameters);

static atomic_int submits_to_refuse;
static atomic_int rings_made;
static atomic_uint most_entries_after_first = UINT32_MAX;

int io_uring_enter2(unsigned fd, unsigned entries, unsigned wanted, unsigned flags, void *argument,
                    size_t size) {
    if (entries > 0 && submits_to_refuse > 0 && submits_to_refuse-- > 0) return -EAGAIN;
    const __typeof__(&io_uring_enter2) real = dlsym(RTLD_NEXT, __func__);
    return real(fd, entries, wanted, flags, argument, size);
}

int io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                               struct io_uring_params *parameters) {
    if (rings_made++ > 0 && entries > most_entries_after_first) return -ENOMEM;
    const __typeof__(&io_uring_queue_init_params) real = dlsym(RTLD_NEXT, __func__);
    return real(entries, ring, parameters);
}

// Passes a byte between workers. Returns the driver.
static int pass_a_byte(void *unused) {
    (void)unused;
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_group group;
    OPEN(&group);
    SPAWN_ON(1, &group, task_read_byte, AS_ARG(channel.near));
    sleep_shielded(BROOD_US(200));
    CHECK_EQ(brood_write(channel.far, "x", 1), 1);
    CHECK_OK(brood_group_join(&group, 0));
    close_channel(channel);
    return brood_runtime_driver(brood_runtime_current());
}

static int run_on(brood_driver driver) {
    return brood_run(&(brood_config){.workers = 2, .driver = driver}, pass_a_byte, NULL);
}

static bool has_io_uring(void) {
    return run_on(BROOD_DRIVER_IO_URING) == BROOD_DRIVER_IO_URING;
}

PLAIN_TEST(config_outranks_the_variable_which_is_checked, .isolated = true) {
    setenv("BROOD_DRIVER", "EPOLL", 1);
    CHECK_EQ(run_on(BROOD_DRIVER_AUTO), BROOD_DRIVER_EPOLL);
    setenv("BROOD_DRIVER", "kqueue", 1);
    CHECK_EQ(run_on(BROOD_DRIVER_EPOLL), BROOD_DRIVER_EPOLL);
    CHECK_EQ(run_on(BROOD_DRIVER_AUTO), -EINVAL);
    CHECK_CONTAINS(brood_error_message(-EINVAL), "kqueue");
    unsetenv("BROOD_DRIVER");
    CHECK_EQ(run_on(BROOD_DRIVER_AUTO),
             has_io_uring() ? BROOD_DRIVER_IO_URING : BROOD_DRIVER_EPOLL);
}

static bool refuse(int system_call, int error) {
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {TEST_LENGTH(program), program};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static int read_a_file(void *path) {
    const int fd = brood_open(path, O_RDONLY, 0);
    CHECK_EQ(task_read_byte(AS_ARG(fd)), 1);
    return brood_close(fd);
}

PLAIN_TEST(refused_io_uring_means_epoll_unless_it_was_forced, .isolated = true) {
    unsetenv("BROOD_DRIVER");
    const int errors[] = {EPERM, ENOSYS};
    for (size_t index = 0; index < TEST_LENGTH(errors); index++) {
        if (!refuse(SYS_io_uring_setup, errors[index])) SKIP("there is no seccomp");
        CHECK(refuse(SYS_epoll_pwait2, errors[index]) && refuse(SYS_openat2, errors[index]));
        CHECK_EQ(run_on(BROOD_DRIVER_AUTO), BROOD_DRIVER_EPOLL);
        CHECK_OK(brood_run(NULL, read_a_file, (void *)pattern_file("file", 1)));
        CHECK_EQ(run_on(BROOD_DRIVER_IO_URING), -errors[index]);
        CHECK_CONTAINS(brood_error_message(-errors[index]), "seccomp");
    }
}

PLAIN_TEST(ring_that_may_not_be_entered_counts_as_refused, .isolated = true) {
    unsetenv("BROOD_DRIVER");
    if (!has_io_uring()) SKIP("io_uring is refused");
    if (!refuse(SYS_io_uring_enter, EPERM)) SKIP("there is no seccomp");
    CHECK_EQ(run_on(BROOD_DRIVER_AUTO), BROOD_DRIVER_EPOLL);
    CHECK_EQ(run_on(BROOD_DRIVER_IO_URING), -EPERM);
    CHECK_CONTAINS(brood_error_message(-EPERM), "io_uring_enter");
}

PLAIN_TEST(second_ring_without_memory_shrinks_or_gives_way_to_epoll, .isolated = true) {
    if (!has_io_uring()) SKIP("io_uring is refused");
    unsetenv("BROOD_DRIVER");
    most_entries_after_first = 8;
    rings_made = 0;
    CHECK_EQ(run_on(BROOD_DRIVER_IO_URING), BROOD_DRIVER_IO_URING);
    CHECK_GE(rings_made, 3);
    most_entries_after_first = 0;
    rings_made = 0;
    CHECK_EQ(run_on(BROOD_DRIVER_AUTO), BROOD_DRIVER_IO_URING);
    rings_made = 0;
    CHECK_EQ(run_on(BROOD_DRIVER_IO_URING), -ENOMEM);
    CHECK_CONTAINS(brood_error_message(-ENOMEM), "RLIMIT_MEMLOCK");
}

TASK_TEST(refused_submit_delays_a_read_but_never_outlives_it, .workers = 1) {
    if (!on_ring()) SKIP("epoll has no submits");
    const struct channel channel = open_channel(UNIX_SOCKET);
    const int refusals[] = {1, 40, 5000};
    for (size_t index = 0; index < TEST_LENGTH(refusals); index++) {
        char byte = 0;
        submits_to_refuse = refusals[index];
        CHECK_EQ(WITHIN(BROOD_US(50), brood_read(channel.near, &byte, 1)), -ETIMEDOUT);
        submits_to_refuse = refusals[index];
        CHECK_EQ(write(channel.far, "x", 1), 1);
        CHECK_EQ(task_read_byte(AS_ARG(channel.near)), 1);
        CHECK_EQ(byte, 0);
        CHECK_EQ(submits_to_refuse, 0);
    }
    close_channel(channel);
}

static int use_everything(void *unused) {
    const int file = brood_open(test_path("file"), O_WRONLY | O_CREAT, 0600);
    CHECK_OK(brood_fsync(file) | brood_close(file));
    CHECK_OK(brood_to_thread(task_return, NULL));
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_receiver *receiver = NULL;
    const void *data = NULL;
    REQUIRE_OK(brood_receiver_open(&receiver, channel.near));
    CHECK_EQ(write(channel.far, "x", 1), 1);
    CHECK_EQ(brood_receiver_next(receiver, &data), 1);
    brood_receiver_close(receiver);
    close_channel(channel);
    return pass_a_byte(unused);
}

PLAIN_TEST(hundred_starts_and_stops_with_io_leak_nothing) {
    const brood_config config = {.workers = 2};
    unsigned threads = 0;
    unsigned mappings = 0;
    for (int round = -10; round < 100; round++) {
        if (round == 0) threads = test_count_threads();
        if (round == 0) mappings = test_count_mappings();
        CHECK_GE(brood_run(&config, use_everything, NULL), 0);
    }
    // The kernel's own threads end a little later, and the allocator may have taken a new region.
    while (test_count_threads() > threads + 1) usleep(1000);
    if (!TEST_SANITIZED) CHECK_LE(test_count_mappings(), mappings + 20);
}

static void spawn_readers(brood_group *group, int fd, int count) {
    brood_group_open(group, NULL);
    for (int index = 0; index < count; index++) SPAWN(group, task_read_byte, AS_ARG(fd));
}

TASK_TEST(tiny_ring_times_out_thousands_of_reads, .config.ring_entries = 8) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_scope scope;
    brood_group group;
    brood_scope_enter(&scope, BROOD_MS(60));
    spawn_readers(&group, channel.near, TEST_ROUNDS(3000));
    CHECK_EQ(brood_scope_exit(&scope, brood_group_join(&group, 0)), -ETIMEDOUT);
    close_channel(channel);
}

TASK_TEST(ten_times_more_completions_than_the_ring_holds_all_arrive, .workers = 1,
          .config.ring_entries = 8) {
    enum { READERS = 10 * 64 };
    static const char bytes[READERS];
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_group group;
    spawn_readers(&group, channel.near, READERS);
    while (current_stats().submissions < READERS) CHECK_OK(brood_yield());
    CHECK_EQ(write(channel.far, bytes, READERS), READERS);
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(brood_recv(channel.near, &(char){0}, 1, MSG_DONTWAIT), -EAGAIN);
    close_channel(channel);
}

static atomic_int flags_set;

static int read_then_flag(void *fd) {
    CHECK_EQ(task_read_byte(fd), 1);
    return task_count(&flags_set);
}

static int sleep_write_and_flag(void *fd) {
    CHECK_OK(brood_sleep(BROOD_MS(1)));
    CHECK_EQ(write(AS_INT(fd), "x", 1), 1);
    return task_count(&flags_set);
}

TASK_TEST(sleeper_and_reader_run_beside_yields_and_beside_cached_reads, .workers = 1) {
    const struct channel channel = open_channel(UNIX_SOCKET);
    const int file = open(pattern_file("file", 1), O_RDONLY);
    for (int reads = 0; reads < 2; reads++) {
        brood_group group;
        flags_set = 0;
        OPEN(&group);
        SPAWN(&group, read_then_flag, AS_ARG(channel.near));
        SPAWN(&group, sleep_write_and_flag, AS_ARG(channel.far));
        while (flags_set < 2)
            REQUIRE((reads ? brood_pread(file, &(char){0}, 1, 0) : brood_yield()) == reads);
        CHECK_OK(brood_group_join(&group, 0));
    }
    close(file);
    close_channel(channel);
}

static void ignore_signal(int number) {
    (void)number;
}

struct pest {
    pthread_t victim;
    int fd;
};

static void *interrupt_then_write(void *arg) {
    const struct pest *const pest = arg;
    for (int count = 0; count < 20; count++) {
        pthread_kill(pest->victim, SIGUSR1);
        usleep(200);
    }
    CHECK_EQ(write(pest->fd, "x", 1), 1);
    return NULL;
}

TASK_TEST(signals_do_not_interrupt_calls, .workers = 1, .isolated = true) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        struct pest pest = {pthread_self(), channel.far};
        const pthread_t thread = test_thread_start(interrupt_then_write, &pest);
        CHECK_EQ(task_read_byte(AS_ARG(channel.near)), 1);
        test_thread_join(thread);
        close_channel(channel);
    }
}

TASK_TEST(forked_child_closes_a_held_descriptor_without_troubling_the_parent, .workers = 1) {
    if (test_under_qemu_user()) SKIP("qemu ignores MADV_WIPEONFORK");
    const struct channel channel = open_channel(UNIX_SOCKET);
    brood_group group;
    spawn_readers(&group, channel.near, 1);
    settle();
    const pid_t child = fork();
    if (child == 0)
        _exit(brood_close(channel.near) == 0 && fcntl(channel.near, F_GETFD) < 0 ? 0 : 1);
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    CHECK_EQ(status, 0);
    CHECK_EQ(brood_write(channel.far, "x", 1), 1);
    CHECK_OK(brood_group_join(&group, 0));
    close_channel(channel);
}

static bool is_readable(int fd, int milliseconds) {
    int result = 0;
    while ((result = poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds)) < 0) continue;
    return result > 0;
}

PLAIN_TEST(hosted_descriptor_is_readable_exactly_when_there_is_io) {
    const struct channel channel = open_channel(TCP_SOCKET);
    brood_runtime *runtime = NULL;
    REQUIRE_OK(brood_runtime_create(&runtime, &(brood_config){.hosted = true}));
    const int descriptor = brood_runtime_descriptor(runtime);
    flags_set = 0;
    for (int round = 1; round <= 8; round++) {
        REQUIRE_OK(brood_runtime_submit(runtime, read_then_flag, AS_ARG(channel.near), NULL));
        while (brood_runtime_timeout(runtime) == 0 || is_readable(descriptor, 0))
            brood_runtime_step(runtime);
        CHECK_EQ(write(channel.far, "x", 1), 1);
        CHECK(is_readable(descriptor, -1));
        while (flags_set < round) brood_runtime_step(runtime);
    }
    brood_runtime_destroy(runtime);
    close_channel(channel);
}

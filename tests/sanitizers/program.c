// A user's program, for checkers.py to build and run under each checker. Its argument names what it
// does: some of that is correct, and some is the bug that a checker is for.
#include <brood/brood.h>
#include <errno.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { WORKERS = 2, TEXT_SIZE = 32 };

static int must(int result) {
    if (result >= 0) return result;
    fprintf(stderr, "unexpected failure: %s\n", brood_error_message(result));
    abort();
}

static char *new_text(void) {
    char *const text = malloc(TEXT_SIZE);
    if (!text) abort();
    return memset(text, 'x', TEXT_SIZE);
}

static void spawn_on(unsigned worker, brood_group *group, brood_fn fn, void *arg) {
    const brood_spawn_options options = {.worker = BROOD_ON_WORKER(worker % WORKERS)};
    must(brood_spawn_with(group, fn, arg, &options));
}

// Runs `count` tasks, on the workers in turn.
static int run_many(unsigned count, brood_fn fn, void *arg) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < count; i++) spawn_on(i, &group, fn, arg);
    return brood_group_join(&group, 0);
}

// Correct programs.

struct shared {
    brood_queue *texts;
    brood_mutex mutex;
    unsigned total;
};

static int read_text(void *text) {
    return ((const char *)text)[TEXT_SIZE - 1] == 'x' ? 0 : -EILSEQ;
}

static int exchange_texts(void *arg) {
    struct shared *const shared = arg;
    for (int round = 0; round < 20; round++) {
        char *text = new_text();
        must(brood_queue_put(shared->texts, &text));
        must(brood_yield());
        must(brood_queue_get(shared->texts, &text));
        must(brood_to_thread(read_text, text));
        free(text);
        must(brood_mutex_lock(&shared->mutex));
        shared->total++;
        brood_mutex_unlock(&shared->mutex);
    }
    return 0;
}

// Each read lands in memory that nothing else has written.
static int use_descriptors(void *unused) {
    (void)unused;
    int ends[2];
    char bytes[TEXT_SIZE];
    char *const text = new_text();
    must(brood_socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    must(brood_write_all(ends[0], text, TEXT_SIZE, NULL));
    must(brood_read_exact(ends[1], bytes, sizeof bytes, NULL));
    free(text);
    must(brood_close(ends[0]) | brood_close(ends[1]));

    char magic[4];
    const int file = must(brood_open("/proc/self/exe", O_RDONLY, 0));
    must(brood_pread_exact(file, magic, sizeof magic, 0, NULL));
    must(brood_close(file));
    return memcmp(magic, "\177ELF", sizeof magic) == 0 ? read_text(bytes) : -EILSEQ;
}

static int move_and_dump(void *unused) {
    (void)unused;
    must(brood_move(1 - brood_worker_index()));
    FILE *const sink = fopen("/dev/null", "we");
    if (!sink) abort();
    must(brood_runtime_dump(brood_runtime_current(), BROOD_DUMP_TEXT, sink));
    return fclose(sink) == 0 ? 0 : -errno;
}

static int share(void *unused) {
    struct shared shared = {0};
    must(brood_queue_create(&shared.texts, 8, sizeof(char *)));
    must(run_many(8, exchange_texts, &shared));
    brood_queue_destroy(shared.texts);
    must(run_many(4, use_descriptors, unused));
    must(run_many(2, move_and_dump, unused));
    return shared.total == 8 * 20 ? 0 : -EILSEQ;
}

static NOINLINE void jump_out(jmp_buf *to) {
    char frame[TEXT_SIZE];
    snprintf(frame, sizeof frame, "%p", (void *)to);
    longjmp(*to, frame[0]);
}

static NOINLINE int fill_frame(void) {
    char frame[32 * TEXT_SIZE];
    memset(frame, 'x', sizeof frame);
    return brood_to_thread(read_text, frame);
}

// As a C++ exception does, this abandons a frame, whose red zones the next call lands on.
static int jump(void *unused) {
    (void)unused;
    jmp_buf buffer;
    must(brood_yield());
    if (setjmp(buffer) == 0) jump_out(&buffer);
    return fill_frame();
}

static int jump_in_tasks(void *unused) {
    return run_many(4, jump, unused);
}

static int nap(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_MS(20));
}

static int sleep_for_ever(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_FOREVER);
}

// The long sleepers keep their slabs mapped while the other stacks are given back and taken again.
static int come_in_waves(void *unused) {
    brood_group sleepers;
    brood_group wave;
    brood_group_open(&sleepers, NULL);
    brood_group_open(&wave, NULL);
    for (int i = 0; i < 120; i++) {
        spawn_on(0, i % 8 ? &wave : &sleepers, i % 8 ? nap : sleep_for_ever, unused);
    }
    must(brood_group_join(&wave, 0));
    must(brood_sleep(BROOD_MS(600)));
    must(run_many(240, nap, unused));
    brood_group_cancel(&sleepers);
    return brood_group_join(&sleepers, 0);
}

static int hold_text(void *holding) {
    char *volatile text = new_text();
    brood_semaphore_release(holding);
    const int result = sleep_for_ever(NULL);
    free(text);
    return result;
}

static int exit_beside_waiting_tasks(void *unused) {
    (void)unused;
    brood_semaphore holding = {0};
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 8; i++) spawn_on(i, &group, hold_text, &holding);
    for (unsigned i = 0; i < 8; i++) must(brood_semaphore_acquire(&holding));
    exit(0);
}

// Bugs.

static volatile int past_the_end = TEXT_SIZE;

static int overrun(void *unused) {
    (void)unused;
    char text[TEXT_SIZE] = "";
    must(brood_sleep(BROOD_US(1)));
    char *volatile unchecked = text; // or UndefinedBehaviorSanitizer would speak first
    unchecked[past_the_end] = 'x';
    return puts(text) < 0 ? -EIO : 0;
}

static int use_after_free(void *unused) {
    (void)unused;
    char *volatile text = new_text();
    brood_group group;
    brood_group_open(&group, NULL);
    spawn_on(0, &group, read_text, text);
    free(text);
    return brood_group_join(&group, 0) == -EILSEQ ? -EILSEQ : 0;
}

static int lose_text(void *unused) {
    (void)unused;
    char *volatile text = new_text();
    return read_text(text); // NOLINT(clang-analyzer-unix.Malloc)
}

static int leak(void *unused) {
    return run_many(8, lose_text, unused);
}

static atomic_int racers;

// Relaxed, so that the two tasks overlap without being ordered.
static void meet(int count) {
    atomic_fetch_add_explicit(&racers, 1, memory_order_relaxed);
    while (atomic_load_explicit(&racers, memory_order_relaxed) < count) continue;
}

static int count_without_lock(void *counter) {
    meet(WORKERS);
    for (int i = 0; i < 1000; i++) ++*(volatile int *)counter;
    meet(2 * WORKERS);
    return 0;
}

static int race(void *unused) {
    (void)unused;
    int counter = 0;
    return run_many(WORKERS, count_without_lock, &counter);
}

static int do_nothing(void *unused) {
    (void)unused;
    return 0;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        brood_fn main_task;
    } parts[] = {
        {"nothing", do_nothing}, {"share", share},
        {"jump", jump_in_tasks}, {"waves", come_in_waves},
        {"overrun", overrun},    {"use-after-free", use_after_free},
        {"leak", leak},          {"exit", exit_beside_waiting_tasks},
        {"race", race},
    };
    char *volatile only_on_this_stack = new_text();
    int result = -EINVAL;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (argc == 2 && strcmp(argv[1], parts[i].name) == 0)
            result = brood_run(&(brood_config){.workers = WORKERS}, parts[i].main_task, NULL);
    }
    free(only_on_this_stack);
    return must(result);
}

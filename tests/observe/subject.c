// A program for the scripts here to observe from outside. Usage: subject SCENE
// It sets none of the config's means of observing, so those come from the environment.
#include <brood/brood.h>

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static void must(int result) {
    if (result >= 0) return;
    fprintf(stderr, "subject: %s\n", brood_error_message(result));
    _Exit(1);
}

static void spawn_named(brood_group *group, brood_fn fn, void *arg, const char *name,
                        unsigned worker) {
    const brood_spawn_options options = {.name = name, .worker = BROOD_ON_WORKER(worker)};
    must(brood_spawn_with(group, fn, arg, &options));
}

// Under AddressSanitizer, gcc gives gdb no place for the local.
static FRAME __attribute__((no_sanitize("address", "undefined"))) int doze(int secret) {
    volatile int kept = secret;
    return brood_sleep(BROOD_FOREVER) + kept - secret;
}

static bool has_sleeper[2]; // for each worker

static int sleeper(void *secret) {
    has_sleeper[brood_worker_index()] = true;
    return doze((int)(intptr_t)secret);
}

// Returns once this worker's sleeper waits. Its turn may end once more as it calls brood_sleep().
static void await_sleeper(void) {
    while (!has_sleeper[brood_worker_index()]) must(brood_yield());
    must(brood_yield());
}

static int napper(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_MS(20));
}

static int failer(void *unused) {
    (void)unused;
    return -EDOM;
}

static int set_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

static int outlast_deadline(void *unused) {
    (void)unused;
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(1));
    return brood_scope_exit(&scope, brood_sleep(BROOD_FOREVER)) == -ETIMEDOUT ? 0 : -EPROTO;
}

// One of each kind of event.
static int variety(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, &(brood_group_options){.policy = BROOD_COLLECT_ALL});
    atomic_bool stolen = false;
    must(brood_spawn(&group, set_flag, &stolen));
    while (!stolen) usleep(100);
    spawn_named(&group, napper, NULL, "a\"}]\\\n<b>\x1b\xff\xc3\xa9", 1);
    spawn_named(&group, outlast_deadline, NULL, "late", 1);
    spawn_named(&group, failer, NULL, "failer", 0);
    if (brood_group_join(&group, 0) != -EDOM) return -EPROTO;

    brood_group_open(&group, NULL);
    spawn_named(&group, sleeper, NULL, "sleeper", 0);
    await_sleeper();
    brood_group_cancel(&group);
    return brood_group_join(&group, 0);
}

static int yielder(void *count) {
    for (intptr_t i = 0; i < (intptr_t)count; i++) must(brood_yield());
    return 0;
}

// Says when it has made far more events than a worker's ring holds.
static int flood(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 4; i++) spawn_named(&group, yielder, (void *)25000, "yielder", 0);
    must(brood_group_join(&group, 0));
    return puts("flooded") < 0 || fflush(stdout) != 0 ? -EIO : 0;
}

static int announce_turn(void *name) {
    for (int i = 0; i < 5; i++) {
        must(brood_yield());
        printf("%s on %u\n", (const char *)name, brood_worker_index());
    }
    return 0;
}

// Prints the order in which its tasks ran.
static int interleave(void *unused) {
    (void)unused;
    static char names[][2] = {"a", "b", "c", "d"};
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < 4; i++) must(brood_spawn(&group, announce_turn, names[i]));
    return brood_group_join(&group, 0);
}

static int fork_and_exit(void *unused) {
    (void)unused;
    must(napper(NULL));
    const pid_t child = fork();
    if (child == 0) exit(0);
    return waitpid(child, NULL, 0) == child ? 0 : -errno;
}

static atomic_bool spinning;

static FRAME void spin(void) {
    for (spinning = true; spinning;) {
    }
}

static int spinner(void *unused) {
    (void)unused;
    await_sleeper();
    spin();
    return 0;
}

// Leaves tasks waiting on both workers, and worker 1 stuck.
static void set_up_hang(brood_group *group) {
    brood_group_open(group, NULL);
    spawn_named(group, sleeper, (void *)4242, "first sleeper", 0);
    spawn_named(group, sleeper, (void *)1717, "second\nsleeper", 1);
    spawn_named(group, spinner, NULL, "spinner", 1);
    while (!spinning) must(brood_sleep(BROOD_MS(1)));
    await_sleeper();
}

static int hang(void *unused) {
    (void)unused;
    brood_group group;
    set_up_hang(&group);
    puts("hung");
    fflush(stdout);
    return brood_group_join(&group, 0);
}

static int crash(void *unused) {
    (void)unused;
    brood_group group;
    set_up_hang(&group);
    abort();
}

static FRAME void burn_inner(void) {
    for (volatile int i = 0; i < 100000; i++) {
    }
}

static FRAME void burn_outer(void) {
    burn_inner();
}

static int burner(void *unused) {
    (void)unused;
    for (int i = 0; i < 300; i++) {
        burn_outer();
        must(brood_yield());
    }
    return 0;
}

// Computes in a task with options and in one without.
static int burn(void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    must(brood_spawn(&group, burner, NULL));
    must(brood_spawn_with(&group, burner, NULL, &(brood_spawn_options){.timeout = BROOD_SEC(600)}));
    return brood_group_join(&group, 0);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        brood_fn fn;
    } scenes[] = {{"variety", variety},    {"flood", flood}, {"interleave", interleave},
                  {"fork", fork_and_exit}, {"hang", hang},   {"crash", crash},
                  {"burn", burn}};
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0) continue;
        must(brood_run(&(brood_config){.workers = 2}, scenes[i].fn, NULL));
        return 0;
    }
    return 2;
}

// One runtime runs every activity at once, in spells. Between spells it must hold the same
// descriptors, and its memory must not climb.
//
//     SOAK_SECONDS  how long to go on (default 2); a long run needs TEST_TIMEOUT=0
//     SOAK_SEED     what the activities are drawn from (default 1)
#include "activities.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { SPELLS = 20 };

static void (*const activities[])(struct random *) = {
    call_lasting_server,        call_lasting_server,     call_lasting_server,  call_lasting_server,
    start_and_stop_a_server,    start_and_stop_a_server, run_a_batch,          run_a_batch,
    pass_items_through_a_queue, run_a_subprocess,        run_a_random_program, run_a_random_program,
};

// Relaxed, so that counting hides no race from ThreadSanitizer.
static atomic_long live_blocks, live_bytes;

static void count_block(long blocks, size_t size) {
    atomic_fetch_add_explicit(&live_blocks, blocks, memory_order_relaxed);
    atomic_fetch_add_explicit(&live_bytes, blocks * (long)size, memory_order_relaxed);
}

static void *allocate(void *context, size_t size) {
    (void)context;
    count_block(1, size);
    return malloc(size);
}

static void release(void *context, void *block, size_t size) {
    (void)context;
    count_block(-1, size);
    free(block);
}

struct actor {
    void (*activity)(struct random *);
    struct random random;
    brood_time until;
    uint64_t rounds;
};

static int act(void *arg) {
    struct actor *const actor = arg;
    do {
        actor->activity(&actor->random);
        actor->rounds++;
    } while (brood_now() < actor->until && !test_has_failed());
    return 0;
}

// Returns how many rounds the activities did.
static uint64_t run_spell(brood_time duration, struct random *random) {
    struct actor actors[TEST_LENGTH(activities)];
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < TEST_LENGTH(actors); i++) {
        actors[i] = (struct actor){activities[i], split(random), brood_after(duration), 0};
        SPAWN_ON(draw(random, 8), &group, act, &actors[i]);
    }
    CHECK_OK(brood_group_join(&group, 0));
    lasting_server_await_idle();
    uint64_t rounds = 0;
    for (size_t i = 0; i < TEST_LENGTH(actors); i++) rounds += actors[i].rounds;
    return rounds;
}

// Caches and pools come and go, so the last quarter's floor is held against the first half's peak.
static long climb(const long samples[SPELLS]) {
    long peak = 0;
    long floor = samples[SPELLS - 1];
    for (int i = 0; i < SPELLS / 2; i++) peak = samples[i] > peak ? samples[i] : peak;
    for (int i = SPELLS - SPELLS / 4; i < SPELLS; i++)
        floor = samples[i] < floor ? samples[i] : floor;
    return floor - peak;
}

static void run_spells(void) {
    struct random random = {test_setting("SOAK_SEED", 1)};
    const brood_time duration = BROOD_SEC(test_setting("SOAK_SECONDS", 2)) / SPELLS;
    const unsigned descriptors = test_count_descriptors();
    long blocks[SPELLS];
    long bytes[SPELLS];
    long resident[SPELLS];
    for (int spell = 0; spell < SPELLS; spell++) {
        const uint64_t rounds = run_spell(duration, &random);
        blocks[spell] = live_blocks;
        bytes[spell] = live_bytes;
        resident[spell] = (long)test_resident_memory();
        printf("%" PRIu64 " rounds; %ld blocks of %ld KiB; %ld KiB resident\n", rounds,
               blocks[spell], bytes[spell] >> 10, resident[spell] >> 10);
        CHECK_EQ(test_count_descriptors(), descriptors);
        CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
        if (test_has_failed()) return;
    }
    CHECK_LE(climb(blocks), 64);
    CHECK_LE(climb(bytes), 256 << 10);
    // A short run is still touching its workers' receive buffers for the first time, and a
    // sanitizer holds freed memory back.
    const bool warmed_up = duration >= BROOD_SEC(3);
    if (!TEST_SANITIZED) CHECK_LE(climb(resident), (warmed_up ? 2 : 48) << 20);
}

static int soak(void *unused) {
    (void)unused;
    const int listener = lasting_server_listen();
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, lasting_server_run, AS_ARG(listener));
    run_spells();
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    return brood_close(listener);
}

// In place of the harness's log, which keeps every line and so would grow.
static void check_line(void *context, const char *line) {
    (void)context;
    if (strstr(line, "failed")) CHECK_STR(line, "");
}

THREAD_TEST(mixed_work_with_random_cancels_loses_and_keeps_nothing, .workers = 8,
            .prepare = batch_prepare, .config.log = check_line) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate, .release = release});
    CHECK_OK(brood_run(test_config(), soak, NULL));
    CHECK_EQ(live_blocks, 0);
    brood_set_allocator(NULL);
}

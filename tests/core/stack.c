// What becomes of the stacks of a burst of tasks.
#include "tasks.h"
#include <sys/mman.h>
#include <unistd.h>

enum { BURST = 600, SURVIVOR_EVERY = 7, PATTERN = 0x5a };

struct member {
    brood_event *leave;
    atomic_int *arrived;
    uintptr_t frame;
};

static int keep_a_pattern(void *arg) {
    struct member *const member = arg;
    volatile char pattern[256];
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = PATTERN;
    member->frame = (uintptr_t)__builtin_frame_address(0);
    task_count(member->arrived);
    const int result = brood_event_wait(member->leave);
    for (size_t i = 0; i < sizeof pattern; i++) CHECK_EQ(pattern[i], PATTERN);
    return result;
}

static unsigned count_resident(const struct member *members) {
    const uintptr_t page = (uintptr_t)getpagesize();
    unsigned count = 0;
    for (size_t i = 0; i < BURST; i++) {
        unsigned char resident = 0;
        if (mincore((void *)(members[i].frame & -page), page, &resident) == 0)
            count += resident & 1;
    }
    return count;
}

TASK_TEST(idle_stacks_are_given_back_between_those_still_in_use, .workers = 1) {
    static struct member members[BURST];
    brood_event soon = {0};
    brood_event later = {0};
    atomic_int arrived = 0;
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < BURST; i++) {
        members[i] = (struct member){i % SURVIVOR_EVERY ? &soon : &later, &arrived, 0};
        SPAWN(&group, keep_a_pattern, &members[i]);
    }
    yield_until(&arrived, BURST);
    CHECK_EQ(count_resident(members), BURST);

    brood_event_set(&soon);
    while (count_resident(members) > BURST / 5) REQUIRE_OK(brood_sleep(BROOD_MS(20)));
    CHECK_GE(count_resident(members), BURST / SURVIVOR_EVERY);
    brood_event_set(&later);
    CHECK_OK(brood_group_join(&group, 0));
}

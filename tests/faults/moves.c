// A compiler may keep a thread-local's address across a call, which is wrong once a task has moved.
// This program and core/task.c are optimised as one unit, and the loop below has the library's
// calls inlined into it, which is where such an address would be kept. GCC 12 keeps it on
// aarch64; on x86-64 it reads through the segment register each time.
#include "tasks.h"

#include <unistd.h>

__attribute__((flatten)) static int tour(void *unused) {
    (void)unused;
    for (unsigned hop = 0; hop < TEST_ROUNDS(2000U); hop++) {
        const unsigned target = hop % brood_worker_count();
        CHECK_OK(brood_move(target));
        CHECK_EQ(brood_worker_index(), target);
        CHECK_EQ(gettid() == getpid(), target == 0);
        CHECK_STR(brood_task_name(), "tourist");
    }
    return 0;
}

TASK_TEST(task_that_moves_never_uses_the_last_threads_worker, .min_workers = 2) {
    brood_group group;
    brood_group_open(&group, NULL);
    for (int i = 0; i < 4; i++) SPAWN_WITH(&group, tour, NULL, .name = "tourist");
    CHECK_OK(brood_group_join(&group, 0));
}

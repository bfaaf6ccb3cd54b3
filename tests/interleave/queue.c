// Queues: the ring, the gate and the bias together. Every history must be linearizable.
#include "core/queue.h"
#include "steps.h"
#include "tests/core/history.h"

enum { ACTORS_MAX = 4 };

// Whose the queue is when the actors start. The owner is worker 0.
// LINGERING is SHARED, and worker 0 has found that lingering pays.
enum ownership { UNUSED, ABOUT_TO_SETTLE, SETTLED, SHARED, LINGERING };

struct play {
    size_t capacity;
    enum ownership ownership;
    const char *before; // played first, alone
    // Each is a worker's index, or 't' for a thread; a colon; and a script (tests/core/history.h).
    const char *actors[ACTORS_MAX];
};

static struct history history;

static void set_ownership(brood_queue *queue, enum ownership ownership) {
    if (ownership == UNUSED) return;
    if (ownership == LINGERING) this_worker()->linger_credit = 2;
    if (ownership >= SHARED) {
        bias_share(&queue->bias);
        return;
    }
    // As if after hundreds of calls, by when few of them stop to read the clock.
    this_worker()->budget = this_worker()->allowance = 64;
    queue->bias.uses = BIAS_PROBATION_USES - (ownership == SETTLED ? 1 : 2);
    EXPECT(brood_queue_try_get(queue, &(uint64_t){0}) == -EAGAIN);
}

static int act_as_task(void *script) {
    history_play(&history, script);
    return 0;
}

static void *act_as_thread(void *script) {
    history_play(&history, script);
    return NULL;
}

static void run_actors(void *arg) {
    const struct play *const play = arg;
    const bool in_task = brood_in_task();
    explorer_focus(false);
    // An unbounded queue of large items starts with a ring of one.
    history_open(&history, play->capacity,
                 play->capacity == BROOD_UNBOUNDED ? HISTORY_ITEM_MAX : sizeof(uint64_t));
    set_ownership(history.queue, play->ownership);
    history_play(&history, play->before);

    brood_group group;
    unsigned threads[ACTORS_MAX];
    unsigned thread_count = 0;
    if (in_task) brood_group_open(&group, NULL);
    for (size_t i = 0; i < ACTORS_MAX && play->actors[i]; i++) {
        void *const script = (void *)(uintptr_t)(play->actors[i] + 2);
        if (play->actors[i][0] == 't') {
            threads[thread_count++] = explorer_start(act_as_thread, script);
        } else {
            spawn_on(play->actors[i][0] - '0', &group, act_as_task, script);
        }
    }
    explorer_focus(true);
    if (in_task) EXPECT(brood_group_join(&group, 0) == 0);
    while (thread_count > 0) explorer_join(threads[--thread_count]);
    EXPECT(history_close(&history));
}

static void perform(struct play play) {
    unsigned workers = 0;
    for (size_t i = 0; i < ACTORS_MAX && play.actors[i]; i++) {
        const char place = play.actors[i][0];
        if (place != 't' && (unsigned)(place - '0') >= workers) workers = place - '0' + 1U;
    }
    if (workers > 0) {
        explorer_run(workers, run_actors, &play);
    } else {
        run_actors(&play);
    }
}

#define PLAY(name, departures, capacity, ownership, before, ...)                                   \
    SCENARIO(name, departures) {                                                                   \
        perform((struct play){capacity, ownership, before, {__VA_ARGS__}});                        \
    }

PLAY(try_calls_race_on_a_ring_of_one, 3, 1, SHARED, "", "t:pg", "t:gp", "t:p")
PLAY(try_calls_race_round_a_ring_of_two, 3, 2, SHARED, "p", "t:pp", "t:gg", "t:g")
PLAY(ring_grows_under_puts_and_gets, 2, BROOD_UNBOUNDED, SHARED, "p", "t:pp", "t:p", "t:gg")
PLAY(ring_grows_under_a_close, 2, BROOD_UNBOUNDED, SHARED, "p", "t:pp", "t:c", "t:GG")
PLAY(threads_wait_for_each_other, 3, 1, UNUSED, "", "t:PP", "t:GG")
PLAY(try_calls_pass_a_line_of_waiters, 2, 1, SHARED, "", "t:G", "t:gP", "t:P")
PLAY(put_races_a_close, 2, 1, SHARED, "", "t:PP", "t:GG", "t:c")
PLAY(selects_meet, 2, 1, SHARED, "", "t:SS", "t:TT")
PLAY(tasks_on_two_workers_wait_for_each_other, 2, 1, UNUSED, "", "0:PP", "1:GG")
PLAY(owner_on_probation_is_revoked, 3, 2, UNUSED, "p", "0:PG", "t:pg")
PLAY(owner_is_revoked_as_it_settles, 3, 2, ABOUT_TO_SETTLE, "", "0:PG", "t:pg")
PLAY(settled_owner_is_revoked, 3, 2, SETTLED, "", "0:PG", "t:pg")
PLAY(two_revokers_meet, 2, 2, SETTLED, "", "0:P", "t:p", "t:g")
PLAY(owner_is_revoked_with_tasks_in_line, 2, 1, SETTLED, "", "0:G", "0:T", "0:P", "t:P")
PLAY(owners_put_races_a_close, 2, 1, UNUSED, "p", "0:PP", "0:GGG", "t:c")
PLAY(owners_close_races_a_put, 2, BROOD_UNBOUNDED, SETTLED, "p", "0:cG", "t:pg")
PLAY(lingering_task_meets_a_thread_in_line, 2, 1, LINGERING, "", "0:G", "t:PP", "t:G")
PLAY(lingering_task_finds_the_ring_outgrown, 2, BROOD_UNBOUNDED, LINGERING, "", "0:GG", "t:ppc")
PLAY(cancelled_get_takes_no_item, 2, 1, SHARED, "", "0:G", "t:p", "t:x")
PLAY(cancelled_put_leaves_no_item, 2, 1, SETTLED, "p", "0:P", "t:g", "t:x")
PLAY(cancelled_select_passes_its_turn_on, 1, 1, SHARED, "", "0:T", "t:G", "t:PxP")

static brood_queue *create(size_t capacity, enum ownership ownership) {
    brood_queue *queue = NULL;
    EXPECT(brood_queue_create(&queue, capacity, sizeof(uint64_t)) == 0);
    set_ownership(queue, ownership);
    return queue;
}

static void *put_one(void *queue) {
    EXPECT(brood_queue_put(queue, &(uint64_t){1}) == 0);
    return NULL;
}

static void *close_queue(void *queue) {
    brood_queue_close(queue);
    return NULL;
}

static void *finish_one(void *queue) {
    EXPECT(brood_queue_get(queue, &(uint64_t){0}) == 0);
    EXPECT(brood_queue_task_done(queue) == 0);
    return NULL;
}

static void get_and_destroy(void *(*other)(void *), int expected) {
    brood_queue *const queue = create(1, SHARED);
    const unsigned thread = explorer_start(other, queue);
    EXPECT(brood_queue_get(queue, &(uint64_t){0}) == expected);
    brood_queue_destroy(queue);
    explorer_join(thread);
}

SCENARIO(getter_may_destroy_the_queue_under_its_putter, 4) {
    get_and_destroy(put_one, 0);
}

SCENARIO(getter_may_destroy_the_queue_under_its_closer, 4) {
    get_and_destroy(close_queue, -EPIPE);
}

SCENARIO(getter_may_destroy_the_queue_under_a_putter_that_is_serving_the_line, 3) {
    brood_queue *const queue = create(1, SHARED);
    put_one(queue);
    const unsigned thread = explorer_start(put_one, queue);
    for (int i = 0; i < 2; i++) EXPECT(brood_queue_get(queue, &(uint64_t){0}) == 0);
    brood_queue_destroy(queue);
    explorer_join(thread);
}

SCENARIO(joiner_may_destroy_the_queue_under_its_workers, 3) {
    brood_queue *const queue = create(2, SHARED);
    put_one(queue);
    put_one(queue);
    const unsigned threads[] = {explorer_start(finish_one, queue),
                                explorer_start(finish_one, queue)};
    EXPECT(brood_queue_join(queue) == 0);
    brood_queue_destroy(queue);
    for (size_t i = 0; i < TEST_LENGTH(threads); i++) explorer_join(threads[i]);
}

SCENARIO(select_takes_one_of_two_items_that_arrive_together, 2) {
    uint64_t item = 0;
    brood_select_case cases[] = {{.queue = create(1, SHARED), .get = &item},
                                 {.queue = create(1, SHARED), .get = &item}};
    const unsigned threads[] = {explorer_start(put_one, cases[0].queue),
                                explorer_start(put_one, cases[1].queue)};
    const int chosen = brood_select(cases, TEST_LENGTH(cases));
    for (int i = 0; i < 2; i++) {
        explorer_join(threads[i]);
        EXPECT(brood_queue_length(cases[i].queue) == (i != chosen));
        brood_queue_destroy(cases[i].queue);
    }
}

static int put_one_as_task(void *queue) {
    put_one(queue);
    return 0;
}

TASK_SCENARIO(select_takes_the_owners_item_or_a_threads, 2, 1) {
    uint64_t item = 0;
    brood_select_case cases[] = {{.queue = create(1, SETTLED), .get = &item},
                                 {.queue = create(1, SHARED), .get = &item}};
    brood_group group;
    brood_group_open(&group, NULL);
    EXPECT(brood_spawn(&group, put_one_as_task, cases[0].queue) == 0);
    const unsigned thread = explorer_start(put_one, cases[1].queue);
    const int chosen = brood_select(cases, TEST_LENGTH(cases));
    EXPECT(brood_group_join(&group, 0) == 0);
    explorer_join(thread);
    for (int i = 0; i < 2; i++) {
        EXPECT(brood_queue_length(cases[i].queue) == (i != chosen));
        brood_queue_destroy(cases[i].queue);
    }
}

static void *measure(void *queue) {
    const size_t length = brood_queue_length(queue);
    EXPECT(length == 1 || length == 2);
    return NULL;
}

TASK_SCENARIO(onlooker_sees_a_length_that_the_owners_queue_had, 3, 1) {
    brood_queue *const queue = create(2, SETTLED);
    put_one(queue);
    const unsigned thread = explorer_start(measure, queue);
    for (int i = 0; i < 2; i++) {
        put_one(queue);
        EXPECT(brood_queue_get(queue, &(uint64_t){0}) == 0);
    }
    explorer_join(thread);
    brood_queue_destroy(queue);
}

static void *put_two_large(void *queue) {
    static const char item[HISTORY_ITEM_MAX];
    for (int i = 0; i < 2; i++) EXPECT(brood_queue_put(queue, item) == 0);
    return NULL;
}

static void *measure_growth(void *queue) {
    const size_t before = brood_queue_length(queue);
    const size_t after = brood_queue_length(queue);
    EXPECT(before <= after && after <= 2);
    return NULL;
}

SCENARIO(onlooker_follows_a_queue_into_its_next_ring, 3) {
    brood_queue *queue = NULL;
    EXPECT(brood_queue_create(&queue, BROOD_UNBOUNDED, HISTORY_ITEM_MAX) == 0);
    const unsigned threads[] = {explorer_start(put_two_large, queue),
                                explorer_start(measure_growth, queue)};
    for (size_t i = 0; i < TEST_LENGTH(threads); i++) explorer_join(threads[i]);
    brood_queue_destroy(queue);
}

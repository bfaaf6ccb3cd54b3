// The deque and the inbox: whatever goes in comes out once, with what it points to.
#include "core/deque.h"
#include "core/inbox.h"
#include "explorer.h"

enum { JOBS_MAX = 8, THIEVES_MAX = 2 };

struct scene {
    struct deque deques[1 + THIEVES_MAX]; // the owner's first
    unsigned pushed;
    int runs[JOBS_MAX];
};

struct thief {
    struct deque *own, *victim;
};

// A second run is a data race, if it is not a wrong count.
static int run(void *runs) {
    return ++*(int *)runs;
}

static void pop(struct deque *deque) {
    const struct job job = deque_newest(deque);
    if (deque_pop(deque)) job.fn(job.arg);
}

static void drain(struct deque *deque) {
    while (deque_length(deque) > 0) pop(deque);
}

static void *steal(void *arg) {
    const struct thief *const thief = arg;
    brood__deque_steal(thief->own, thief->victim);
    drain(thief->own);
    return NULL;
}

// '+' pushes, '-' pops, and 'o' pops the oldest.
static void play(struct scene *scene, const char *script) {
    struct deque *const deque = &scene->deques[0];
    for (struct job job; *script; script++) {
        if (*script == '+') {
            int *const runs = &scene->runs[scene->pushed++];
            *runs = 0;
            EXPECT(deque_push(deque, (struct job){run, runs, NULL}));
        } else if (*script == '-') {
            pop(deque);
        } else if (brood__deque_pop_oldest(deque, &job)) {
            job.fn(job.arg);
        }
    }
}

// The owner plays `before` alone, and `during` beside the thieves. Each digit of `victims` is a
// thief, and names the deque that it robs.
static void race(const char *before, const char *during, const char *victims) {
    struct scene scene = {0};
    struct thief thieves[THIEVES_MAX];
    unsigned threads[THIEVES_MAX];
    unsigned count = 0;
    for (size_t i = 0; i < TEST_LENGTH(scene.deques); i++)
        EXPECT(brood__deque_init(&scene.deques[i], 2));
    play(&scene, before);
    for (; victims[count]; count++) {
        thieves[count] =
            (struct thief){&scene.deques[1 + count], &scene.deques[victims[count] - '0']};
        threads[count] = explorer_start(steal, &thieves[count]);
    }
    play(&scene, during);
    while (count > 0) explorer_join(threads[--count]);

    drain(&scene.deques[0]);
    for (unsigned i = 0; i < scene.pushed; i++) EXPECT(scene.runs[i] == 1);
    for (size_t i = 0; i < TEST_LENGTH(scene.deques); i++) brood__deque_destroy(&scene.deques[i]);
}

SCENARIO(last_job_goes_to_its_owner_or_the_thief, 5) {
    race("+", "--", "0");
}

SCENARIO(owner_pops_into_a_claimed_batch, 4) {
    race("+++", "---", "0");
}

SCENARIO(slot_is_reused_under_a_thief, 4) {
    race("+", "-+-+", "0");
}

SCENARIO(deque_wraps_and_grows_under_a_thief, 3) {
    race("+", "+++-", "0");
}

SCENARIO(owner_takes_the_oldest_from_under_a_thief, 4) {
    race("++", "o+o", "0");
}

SCENARIO(two_thieves_share_a_victim, 3) {
    race("++", "-+", "00");
}

SCENARIO(voided_claim_is_not_revived_by_another_just_like_it, 3) {
    race("+", "-+", "00");
}

// These jobs are pushed after the thieves start, so that only the deque publishes them.
SCENARIO(thief_learns_of_a_job_from_a_pop, 3) {
    race("", "++-", "0");
}

SCENARIO(second_thief_learns_of_a_job_from_the_first, 2) {
    race("", "+++", "01");
}

SCENARIO(thief_is_robbed_in_turn, 3) {
    race("+++", "-", "01");
}

struct letter {
    struct message message;
    int sender, number;
};

struct sender {
    struct inbox *inbox;
    int index;
};

enum { SENDERS = 2, LETTERS = 2 };

static void *send_letters(void *arg) {
    const struct sender *const sender = arg;
    for (int i = 0; i < LETTERS; i++) {
        struct letter *const letter = brood_allocate(sizeof *letter);
        *letter = (struct letter){.sender = sender->index, .number = i};
        inbox_push(sender->inbox, &letter->message);
    }
    return NULL;
}

SCENARIO(inbox_delivers_each_senders_messages_once_and_in_order, 4) {
    struct inbox inbox = {NULL};
    struct sender senders[SENDERS] = {{&inbox, 0}, {&inbox, 1}};
    const unsigned threads[] = {explorer_start(send_letters, &senders[0]),
                                explorer_start(send_letters, &senders[1])};
    int received[SENDERS] = {0};
    while (received[0] + received[1] < SENDERS * LETTERS) {
        for (unsigned spins = 0; !inbox_has_mail(&inbox);) await_other_thread(&spins);
        for (struct message *message = messages_reversed(inbox_take(&inbox)); message;) {
            struct letter *const letter = container_of(message, struct letter, message);
            message = message->next;
            EXPECT(letter->number == received[letter->sender]++);
            brood_release(letter, sizeof *letter);
        }
    }
    for (int i = 0; i < SENDERS; i++) explorer_join(threads[i]);
}

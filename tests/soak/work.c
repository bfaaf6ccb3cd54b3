// Batches, queues, subprocesses and random programs, cancelled at random.
#include "activities.h"
#include "tests/model/program.h"

#include <stdlib.h>

enum { ITEMS = 200, PARTIES = 4 };

static const char *numbers_path;

// The file's nth number is n.
void batch_prepare(void) {
    unsigned numbers[ITEMS];
    for (unsigned i = 0; i < ITEMS; i++) numbers[i] = i;
    numbers_path = test_write_file("numbers", numbers, sizeof numbers);
}

struct batch_item {
    unsigned index;
    struct random random;
};

struct ledger {
    struct random *random;
    unsigned put, ends[ITEMS];
};

static int produce(void *context, brood_batch *batch) {
    struct ledger *const ledger = context;
    int result = 0;
    while (result == 0 && ledger->put < ITEMS)
        result = brood_batch_put(batch, &(struct batch_item){ledger->put++, split(ledger->random)});
    return result;
}

static int process(void *context, void *arg, void *number) {
    (void)context;
    struct batch_item *const item = arg;
    const unsigned choice = draw(&item->random, 16);
    if (choice == 0) return brood_fail(-EIO, "item %u", item->index);
    int result = choice == 1   ? brood_sleep(draw_moment(&item->random))
                 : choice == 2 ? brood_to_thread(task_return, NULL)
                               : 0;
    const int fd = result < 0 ? result : brood_open(numbers_path, O_RDONLY, 0);
    if (fd < 0) return fd;
    const size_t size = sizeof(unsigned);
    result = brood_pread_exact(fd, number, size, (off_t)(item->index * size), NULL);
    CHECK_OK(brood_close(fd));
    return result;
}

static void note_end(void *context, const brood_outcome *outcome) {
    const unsigned index = ((const struct batch_item *)outcome->item)->index;
    ((struct ledger *)context)->ends[index]++;
    if (outcome->status == BROOD_ITEM_SUCCEEDED) CHECK_EQ(*(unsigned *)outcome->result, index);
    if (outcome->status == BROOD_ITEM_FAILED) CHECK_EQ(outcome->code, -EIO);
}

static int sink(void *context, const brood_outcome *outcome) {
    note_end(context, outcome);
    return 0;
}

void run_a_batch(struct random *random) {
    struct ledger ledger = {.random = random};
    brood_batch_options options = {
        .produce = produce,
        .process = process,
        .sink = sink,
        .discard = note_end,
        .context = &ledger,
        .item_size = sizeof(struct batch_item),
        .result_size = sizeof(unsigned),
    };
    options.concurrency = 1 + draw(random, 32);
    options.ordered = draw(random, 2);
    options.on_failure = draw(random, 4) ? BROOD_BATCH_REPORT : BROOD_BATCH_STOP;
    options.item_timeout = draw_moment(random);
    options.retry.max_attempts = 1 + draw(random, 3);
    options.retry.backoff = BROOD_US(20);
    const brood_time timeout = draw(random, 2) ? 4 * draw_moment(random) : BROOD_FOREVER;

    const int result = BEFORE(timeout, brood_batch_run(&options, NULL));
    if (result != -ETIMEDOUT && result != -EIO && CHECK_OK(result)) CHECK_EQ(ledger.put, ITEMS);
    for (unsigned i = 0; i < ITEMS; i++) CHECK_EQ(ledger.ends[i], i < ledger.put);
}

struct party {
    brood_queue *queue;
    struct random random;
    bool puts;
    int64_t balance; // the sum of what it put, less what it got
};

static int trade(void *arg) {
    struct party *const party = arg;
    for (;;) {
        int item = 1 + (int)draw(&party->random, 1 << 30);
        const int result =
            BEFORE(draw_moment(&party->random), party->puts ? brood_queue_put(party->queue, &item)
                                                            : brood_queue_get(party->queue, &item));
        if (result == 0) party->balance += party->puts ? item : -item;
        if (result < 0 && result != -ETIMEDOUT) return result;
    }
}

void pass_items_through_a_queue(struct random *random) {
    brood_queue *const queue = int_queue(1 + draw(random, 16));
    struct party parties[PARTIES];
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < PARTIES; i++) {
        parties[i] = (struct party){queue, split(random), i % 2 == 0, 0};
        SPAWN_ON(draw(random, 8), &group, trade, &parties[i]);
    }
    CHECK_OK(brood_sleep(draw_moment(random)));
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));

    int64_t balance = 0;
    for (unsigned i = 0; i < PARTIES; i++) balance += parties[i].balance;
    for (int item; brood_queue_try_get(queue, &item) == 0;) balance -= item;
    CHECK_EQ(balance, 0);
    brood_queue_destroy(queue);
}

void run_a_subprocess(struct random *random) {
    static const char *const command[] = {"cat", NULL};
    brood_capture capture = {.input = "soak", .input_size = 4};
    const int result = BEFORE(8 * draw_moment(random), brood_process_run(command, NULL, &capture));
    if (result != -ETIMEDOUT && CHECK_OK(result)) CHECK_STR(capture.output.data, "soak");
    brood_capture_release(&capture);
    CHECK_OK(brood_sleep(BROOD_MS(10)));
}

void run_a_random_program(struct random *random) {
    struct program *const program = malloc(sizeof *program);
    REQUIRE(program != NULL);
    generate_program(program, 1 + draw(random, UINT32_MAX), false);
    CHECK_OK(run_program(program));
    free(program);
}

// A bounded batch from the primitives: one producer, a small queue, two consumers, a deadline for
// each item and one for the whole. brood_batch_run() packages the same pattern.
#include <brood/brood.h>

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>

enum { ITEMS = 6, CAPACITY = 2, CONSUMERS = 2, TASKS = CONSUMERS + 1, STOP = 0 };

struct mode {
    const char *name;
    brood_time sleep, item_limit, batch_limit;
    int slow_item;    // sleeps for 200 ms
    int invalid_item; // fails after 10 ms
};

static const struct mode MODES[] = {
    {"normal", BROOD_MS(10), BROOD_MS(50), BROOD_SEC(2), .slow_item = 0},
    {"item-timeout", BROOD_MS(10), BROOD_MS(50), BROOD_SEC(2), .slow_item = 3},
    {"failure", BROOD_MS(200), BROOD_MS(50), BROOD_SEC(2), .invalid_item = 1},
    {"batch-timeout", BROOD_MS(200), BROOD_MS(500), BROOD_MS(20), .slow_item = 0},
};

struct result {
    int square;
    bool timed_out;
};

struct batch {
    const struct mode *mode;
    brood_queue *queue;
    brood_task *tasks[TASKS];
    struct result results[ITEMS + 1]; // by item; each is written by the one consumer that got it
    atomic_int consumers_closed;
};

static int square(const struct mode *mode, int item) {
    if (item == mode->invalid_item) {
        const int result = brood_sleep(BROOD_MS(10));
        return result < 0 ? result : brood_fail(-EINVAL, "invalid item %d", item);
    }
    const int result = brood_sleep(item == mode->slow_item ? BROOD_MS(200) : mode->sleep);
    return result < 0 ? result : item * item;
}

// The item's clock starts here, after it has left the queue.
static int handle(struct batch *batch, int item) {
    brood_scope limit;
    brood_scope_enter(&limit, batch->mode->item_limit);
    const int result = brood_scope_exit(&limit, square(batch->mode, item));
    if (result >= 0) {
        batch->results[item].square = result;
    } else if (result == -ETIMEDOUT && brood_scope_expired(&limit)) {
        batch->results[item].timed_out = true;
    } else {
        return result;
    }
    return 0;
}

static int consume(void *arg) {
    struct batch *batch = arg;
    int result;
    int item;
    while ((result = brood_queue_get(batch->queue, &item)) == 0) {
        if (item != STOP) result = handle(batch, item);
        brood_queue_task_done(batch->queue);
        if (item == STOP || result < 0) break;
    }
    batch->consumers_closed++; // the clean-up, reached however the loop ended
    return result;
}

static int produce(void *arg) {
    struct batch *batch = arg;
    int result = 0;
    for (int item = 1; item <= ITEMS && result == 0; item++) {
        result = brood_queue_put(batch->queue, &item);
    }
    if (result == 0) result = brood_queue_join(batch->queue);
    for (int i = 0; i < CONSUMERS && result == 0; i++) {
        result = brood_queue_put(batch->queue, &(int){STOP});
    }
    return result;
}

static int run_tasks(struct batch *batch) {
    brood_group group;
    brood_group_open(&group, NULL);
    int result = 0;
    for (int i = 0; i < TASKS && result == 0; i++) {
        result = brood_spawn_with(&group, i == 0 ? produce : consume, batch,
                                  &(brood_spawn_options){.handle = &batch->tasks[i]});
    }
    return brood_group_join(&group, result);
}

static void print_failures(const struct batch *batch) {
    printf("%s: [", batch->mode->name);
    for (const brood_error *error = brood_errors(); error != NULL; error = error->next) {
        printf("'%s'%s", error->message, error->next != NULL ? ", " : "");
    }
    puts("]");
}

static void print_status(const struct batch *batch, const char *status) {
    bool tasks_done = true;
    for (int i = 0; i < TASKS; i++) {
        tasks_done = tasks_done && batch->tasks[i] != NULL && brood_task_done(batch->tasks[i]);
    }
    printf("%s: status=%s, workers_closed=%d, tasks_done=%s\n", batch->mode->name, status,
           batch->consumers_closed, tasks_done ? "True" : "False");
}

static void print_results(const struct batch *batch) {
    int total = 0;
    printf("results=[");
    for (int item = 1; item <= ITEMS; item++) {
        const struct result *result = &batch->results[item];
        if (result->timed_out) {
            printf("(%d, 'timeout')", item);
        } else {
            printf("(%d, %d)", item, result->square);
        }
        if (item < ITEMS) printf(", ");
        total += result->square;
    }
    printf("], total=%d\n", total);
}

static int run_mode(const struct mode *mode) {
    struct batch batch = {.mode = mode};
    const int created = brood_queue_create(&batch.queue, CAPACITY, sizeof(int));
    if (created < 0) return created;

    brood_scope limit;
    brood_scope_enter(&limit, mode->batch_limit);
    const int result = brood_scope_exit(&limit, run_tasks(&batch));
    if (result == 0) {
        print_status(&batch, "ok");
        print_results(&batch);
    } else if (result == -ETIMEDOUT && brood_scope_expired(&limit)) {
        print_status(&batch, "batch-timeout");
    } else {
        print_failures(&batch);
        print_status(&batch, "failed");
    }
    for (int i = 0; i < TASKS; i++) brood_task_release(batch.tasks[i]);
    brood_queue_destroy(batch.queue);
    return 0;
}

static int main_task(void *arg) {
    (void)arg;
    int result = 0;
    for (size_t i = 0; i < sizeof MODES / sizeof *MODES && result == 0; i++) {
        result = run_mode(&MODES[i]);
    }
    return result;
}

int main(void) {
    const int result = brood_run(NULL, main_task, NULL);
    if (result < 0) fprintf(stderr, "bounded: %s\n", brood_error_message(result));
    return result < 0;
}

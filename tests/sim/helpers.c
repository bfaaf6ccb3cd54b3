// The library's own helpers, explored and swept as a user's code would be.
#include "simulated.h"
#include <stdio.h>
#include <string.h>

// A batch in which items succeed, fail once, or time out.

enum { ITEMS = 6 };

struct books {
    int put, sunk, discarded;
    int settled[ITEMS], attempts[ITEMS];
};

static int produce(void *context, brood_batch *batch) {
    struct books *books = context;
    int result = 0;
    while (result == 0 && books->put < ITEMS) result = brood_batch_put(batch, &(int){books->put++});
    return result;
}

static int process(void *context, void *item, void *square) {
    struct books *books = context;
    const int number = *(int *)item;
    const int result = brood_sleep(number == 2 ? BROOD_SEC(9) : BROOD_MS(number % 2));
    *(int *)square = number * number;
    return result == 0 && number == 4 && books->attempts[number]++ == 0 ? -EAGAIN : result;
}

static int sink(void *context, const brood_outcome *outcome) {
    struct books *books = context;
    const int number = *(int *)outcome->item;
    if (brood_simulation_seed() % 2) CHECK_EQ(number, books->sunk);
    CHECK_EQ(outcome->status, number == 2 ? BROOD_ITEM_TIMED_OUT : BROOD_ITEM_SUCCEEDED);
    if (number != 2) CHECK_EQ(*(int *)outcome->result, number * number);
    books->settled[number]++;
    books->sunk++;
    return brood_yield();
}

static void discard(void *context, const brood_outcome *outcome) {
    struct books *books = context;
    books->settled[*(int *)outcome->item]++;
    books->discarded++;
}

static int run_batch(void *unused) {
    (void)unused;
    struct books books = {0};
    const brood_batch_options options = {.produce = produce,
                                         .process = process,
                                         .sink = sink,
                                         .discard = discard,
                                         .context = &books,
                                         .item_size = sizeof(int),
                                         .result_size = sizeof(int),
                                         .concurrency = 2,
                                         .capacity = 1,
                                         .ordered = brood_simulation_seed() % 2,
                                         .item_timeout = BROOD_SEC(1),
                                         .retry = {.max_attempts = 2}};
    brood_batch_summary summary;
    const int result = brood_batch_run(&options, &summary);
    for (int i = 0; i < ITEMS; i++) CHECK_EQ(books.settled[i], i < books.put);
    CHECK_EQ(summary.produced, books.put);
    CHECK_EQ(summary.discarded, books.discarded);
    if (result == 0) CHECK_EQ(books.sunk, ITEMS);
    return result;
}

SEEDS_TEST(a_batch_settles_every_item_once_wherever_it_is_cancelled, 100) {
    CHECK_GE(brood_sweep(run_batch, NULL, NULL), 2 * ITEMS);
}

// A race whose runners finish together, each with something that must be freed.

static int make_prize(void *prizes) {
    const int result = brood_sleep(BROOD_MS(1));
    return result < 0 ? result : ++*(int *)prizes;
}

static void discard_prize(void *prizes, const brood_call *call) {
    CHECK_GE(call->result, 1);
    --*(int *)prizes;
}

static int run_race(void *unused) {
    (void)unused;
    int prizes = 0;
    brood_call calls[] = {{.fn = task_fail, .arg = AS_ARG(-EIO)},
                          {.fn = make_prize, .arg = &prizes},
                          {.fn = make_prize, .arg = &prizes},
                          {.fn = make_prize, .arg = &prizes}};
    const brood_race_options options = {.stagger = BROOD_MS(brood_simulation_seed() % 2),
                                        .discard = discard_prize,
                                        .context = &prizes};
    const int winner = brood_race(calls, TEST_LENGTH(calls), &options);
    CHECK_EQ(prizes, winner >= 0);
    return winner;
}

static int check_race(void *unused, int result) {
    (void)unused;
    return result == -EIO || result == -ECANCELED ? 0 : result;
}

SEEDS_TEST(a_race_keeps_one_prize_or_none_wherever_it_is_cancelled, 500) {
    CHECK_GE(run_race(NULL), 1);
    CHECK_GE(brood_sweep(run_race, NULL, &(brood_sweep_options){.check = check_race}), 1);
}

// A server of lines, on streams, and its clients.

static int echo_lines(brood_connection *connection) {
    brood_stream *stream = NULL;
    int result = brood_stream_open(&stream, connection->fd, NULL);
    const char *line = NULL;
    while (result == 0 && (result = brood_stream_read_until(stream, "\n", 100, &line)) > 0) {
        result = brood_stream_write(stream, line, (size_t)result, NULL);
        if (result == 0) result = brood_stream_flush(stream);
    }
    return brood_stream_close(stream, result);
}

static int serve_lines(void *unused) {
    (void)unused;
    const brood_serve_options options = {.max_connections =
                                             (unsigned)(brood_simulation_seed() % 3)};
    return brood_listen_and_serve(":7", echo_lines, &options);
}

static int exchange_line(brood_stream *stream, int number) {
    char expected[32];
    const int length = snprintf(expected, sizeof expected, "line number %d\n", number);
    const char *line = "";
    int result = brood_stream_printf(stream, "%s", expected);
    if (result == 0) result = brood_stream_flush(stream);
    if (result == 0) result = brood_stream_read_until(stream, "\n", 100, &line);
    if (result <= 0) return result ? result : -ENODATA;
    CHECK(result == length && memcmp(line, expected, (size_t)length) == 0);
    return 0;
}

static int talk(void *unused) {
    (void)unused;
    const int fd = brood_dial(":7", NULL);
    if (fd < 0) return fd;
    brood_stream *stream = NULL;
    REQUIRE_OK(brood_stream_open(&stream, fd, &(brood_stream_options){.close_descriptor = true}));
    int result = 0;
    for (int number = 0; number < 2 && result == 0; number++)
        result = exchange_line(stream, number);
    return brood_stream_close(stream, result);
}

static int talk_until_done(void *unused) {
    int result = 0;
    while ((result = talk(unused)) < 0 && result != -ECANCELED) brood_errors_clear();
    return result;
}

static int run_clients(void *client) {
    const brood_call call = *(const brood_call *)client;
    return brood_gather((brood_call[]){call, call, call}, 3, NULL);
}

static int beside_server(brood_fn fn, void *arg) {
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, serve_lines, NULL);
    int result = brood_sleep(1);
    if (result == 0) result = fn(arg);
    brood_group_cancel(&group);
    return brood_group_join(&group, result);
}

SEEDS_TEST(short_transfers_and_delays_change_nothing_for_a_server, 100) {
    SET_FAULTS(.short_transfer = 0.5, .delay = 0.2);
    CHECK_OK(beside_server(run_clients, &(brood_call){.fn = talk}));
}

SEEDS_TEST(a_server_outlives_resets_and_errors, 100) {
    SET_FAULTS(.short_transfer = 0.2, .delay = 0.2, .reset = 0.02, .error = 0.05);
    CHECK_OK(beside_server(run_clients, &(brood_call){.fn = talk_until_done}));
}

static int sweep_client(void *unused) {
    return brood_sweep(talk, unused, NULL);
}

SEEDS_TEST(a_client_leaks_nothing_wherever_it_is_cancelled, 20) {
    SET_FAULTS(.short_transfer = 0.2);
    CHECK_GE(beside_server(sweep_client, NULL), 5);
}

static int serve_clients(void *unused) {
    (void)unused;
    return beside_server(run_clients, &(brood_call){.fn = talk_until_done});
}

SEEDS_TEST(a_server_leaks_nothing_wherever_it_is_cancelled, 6) {
    CHECK_GE(brood_sweep(serve_clients, NULL, NULL), 20);
}

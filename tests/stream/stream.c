// Streams over sockets, pipes, files and a transport of the test's own.
#include "pair.h"
#include <stdlib.h>
#include <string.h>

// Evaluates a call under a deadline that passes while it waits.
#define BRIEFLY(call)                                                                              \
    ({                                                                                             \
        brood_scope brief;                                                                         \
        brood_scope_enter(&brief, BROOD_MS(2));                                                    \
        brood_scope_exit(&brief, call);                                                            \
    })

static void expect_until(brood_stream *stream, const char *delimiter, const char *expected) {
    const char *text = NULL;
    const int size = brood_stream_read_until(stream, delimiter, strlen(expected), &text);
    if (CHECK_EQ(size, strlen(expected))) CHECK_OK(memcmp(text, expected, (size_t)size));
}

TASK_TEST(writes_wait_for_a_flush) {
    struct pair pair = open_pair();
    CHECK_OK(brood_stream_write(pair.left, "one ", 4, NULL));
    CHECK_OK(brood_stream_printf(pair.left, "%s %d\n", "and", 2));
    CHECK(!brood_stream_has_input(pair.right));
    CHECK_OK(brood_stream_flush(pair.left));
    CHECK(brood_stream_has_input(pair.right));
    expect_until(pair.right, "\n", "one and 2\n");
    drop_pair(&pair);
}

TASK_TEST(close_flushes_after_a_success_only) {
    for (int result = -1; result <= 1; result++) {
        struct pair pair = open_pair();
        char byte = 0;
        CHECK_OK(brood_stream_write(pair.left, "x", 1, NULL));
        CHECK_EQ(brood_stream_close(pair.left, result), result);
        CHECK_EQ(brood_stream_read(pair.right, &byte, 1), result >= 0);
        CHECK_OK(brood_stream_close(pair.right, 0));
    }
    CHECK_EQ(brood_stream_close(NULL, 5), 5);
}

TASK_TEST(close_reports_what_it_could_not_send) {
    struct pair pair = open_pair();
    CHECK_OK(brood_stream_close(pair.right, 0));
    CHECK_OK(brood_stream_write(pair.left, "x", 1, NULL));
    CHECK_EQ(brood_stream_close(pair.left, 0), -EPIPE);
}

TASK_TEST(shutdown_ends_one_direction) {
    struct pair pair = open_pair();
    const char *text = NULL;
    CHECK_OK(brood_stream_printf(pair.left, "whole\npart"));
    CHECK_OK(brood_stream_shutdown(pair.left));
    CHECK_EQ(brood_stream_write(pair.left, "x", 1, NULL), -EPIPE);
    expect_until(pair.right, "\n", "whole\n");
    CHECK_EQ(brood_stream_read_until(pair.right, "\n", 100, &text), -ENODATA);
    CHECK_EQ(brood_stream_read_exact(pair.right, (char[5]){0}, 5), -ENODATA);
    CHECK_EQ(brood_stream_buffered(pair.right), 4);
    expect_text(pair.right, "part");
    CHECK_EQ(brood_stream_read_until(pair.right, "\n", 100, &text), 0);
    CHECK_EQ(brood_stream_peek(pair.right, &text), 0);
    send_text(pair.right, "reply");
    expect_text(pair.left, "reply");
    drop_pair(&pair);
}

TASK_TEST(a_line_over_the_limit_is_refused_at_once_and_kept) {
    struct pair pair = open_pair();
    const char *text = NULL;
    send_text(pair.left, "12345\r\n");
    CHECK_EQ(brood_stream_read_until(pair.right, "\r\n", 6, &text), -EMSGSIZE);
    CHECK_EQ(brood_stream_read_until(pair.right, "never", 7, &text), -EMSGSIZE);
    CHECK_CONTAINS(brood_error_message(-EMSGSIZE), "7 bytes");
    CHECK_EQ(brood_stream_read_exact(pair.right, NULL, SIZE_MAX), -EMSGSIZE);
    expect_until(pair.right, "\r\n", "12345\r\n");
    drop_pair(&pair);
}

TASK_TEST(an_empty_delimiter_is_a_zero_byte) {
    struct pair pair = open_pair();
    const char *text = NULL;
    CHECK_OK(brood_stream_write(pair.left, "a\nb\0c", 5, NULL));
    CHECK_OK(brood_stream_flush(pair.left));
    CHECK_EQ(brood_stream_read_until(pair.right, "", 100, &text), 4);
    CHECK_STR(text, "a\nb");
    drop_pair(&pair);
}

TASK_TEST(a_cancelled_read_keeps_what_came) {
    struct pair pair = open_pair();
    const char *text = NULL;
    send_text(pair.left, "half\r");
    CHECK_EQ(brood_stream_peek(pair.right, &text), 5);
    CHECK_EQ(BRIEFLY(brood_stream_read_until(pair.right, "\r\n", 100, &text)), -ETIMEDOUT);
    CHECK_EQ(BRIEFLY(brood_stream_read_exact(pair.right, (char[8]){0}, 8)), -ETIMEDOUT);
    send_text(pair.left, "\nrest");
    expect_until(pair.right, "\r\n", "half\r\n");
    expect_text(pair.right, "rest");
    drop_pair(&pair);
}

TASK_TEST(a_cancelled_task_moves_nothing_even_if_it_could) {
    struct pair pair = open_pair();
    const char *text = NULL;
    char byte = 0;
    size_t taken = 1;
    send_text(pair.left, "line\n");
    CHECK_EQ(brood_stream_peek(pair.right, &text), 5);
    brood_scope scope;
    brood_scope_enter(&scope, 0);
    CHECK_EQ(brood_stream_read(pair.right, &byte, 1), -ECANCELED);
    CHECK_EQ(brood_stream_read_exact(pair.right, &byte, 1), -ECANCELED);
    CHECK_EQ(brood_stream_read_until(pair.right, "\n", 9, &text), -ECANCELED);
    CHECK_EQ(brood_stream_write(pair.left, "x", 1, &taken), -ECANCELED);
    CHECK_EQ(brood_stream_printf(pair.left, "x"), -ECANCELED);
    CHECK_EQ(brood_stream_shutdown(pair.left), -ECANCELED);
    CHECK_OK(brood_scope_exit(&scope, 0));
    CHECK_EQ(taken, 0);
    send_text(pair.left, "end");
    expect_text(pair.right, "line\nend");
    drop_pair(&pair);
}

TASK_TEST(both_directions_run_at_once) {
    struct pair pair = open_pair();
    exchange_patterns(&pair, TEST_ROUNDS(2000000), false);
    drop_pair(&pair);
}

TASK_TEST(a_storm_of_cancels_loses_no_byte) {
    struct pair pair = open_pair();
    CHECK_GE(exchange_patterns(&pair, TEST_ROUNDS(2000000), true), 4);
    drop_pair(&pair);
}

TASK_TEST(a_file_is_written_in_order_with_the_rest) {
    enum { SIZE = 300000 };
    char *bytes = malloc(SIZE);
    fill_pattern(bytes, SIZE, 0);
    const int fd = brood_open(test_write_file("pattern", bytes, SIZE), O_RDONLY, 0);
    struct pair pair = open_pair();
    struct traffic reader = {.stream = pair.right, .size = SIZE};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, read_pattern, &reader);

    size_t taken = 0;
    CHECK_OK(brood_stream_write(pair.left, bytes, 10, NULL));
    CHECK_OK(brood_stream_write_file(pair.left, fd, 10, 990, NULL));
    CHECK_OK(brood_stream_write_file(pair.left, fd, 1000, 200000, NULL));
    CHECK_EQ(brood_stream_write_file(pair.left, fd, 201000, SIZE, &taken), -ENODATA);
    CHECK_EQ(taken, SIZE - 201000);
    CHECK_EQ(brood_stream_write_file(pair.left, fd, SIZE, 1, &taken), -ENODATA);
    CHECK_OK(brood_group_join(&group, brood_stream_shutdown(pair.left)));
    drop_pair(&pair);
    brood_close(fd);
    free(bytes);
}

TASK_TEST(pipes_and_files_are_streams_too) {
    int ends[2];
    REQUIRE_OK(brood_pipe(ends));
    const int file = brood_open(test_write_file("file", "from a file\n", 12), O_RDONLY, 0);
    brood_stream *reader = NULL;
    brood_stream *writer = NULL;
    REQUIRE_OK(brood_stream_open(&reader, ends[0], NULL));
    REQUIRE_OK(brood_stream_open(&writer, ends[1], &(brood_stream_options){.buffer_size = 4}));
    CHECK_OK(brood_stream_printf(writer, "%s", "longer than the buffer\n"));
    CHECK_OK(brood_stream_write_file(writer, file, 0, 12, NULL));
    CHECK_EQ(brood_stream_shutdown(writer), -ENOTSOCK);
    expect_text(reader, "longer than the buffer\nfrom a file\n");
    CHECK_OK(brood_stream_close(reader, brood_stream_close(writer, 0)));

    REQUIRE_OK(brood_stream_open(&reader, file, &(brood_stream_options){.close_descriptor = true}));
    expect_until(reader, "\n", "from a file\n");
    CHECK_OK(brood_stream_close(reader, 0));
    CHECK_OK(brood_close(ends[0])); // not closed by default
    CHECK_OK(brood_close(ends[1]));
}

// Gives `length` bytes, three at a time, of which the last two are "\r\n".
struct trickle {
    size_t length;
    size_t given;
};

static int read_trickle(void *context, void *buffer, size_t size) {
    struct trickle *trickle = context;
    size_t count = 0;
    for (; count < 3 && count < size && trickle->given < trickle->length; trickle->given++)
        ((char *)buffer)[count++] = trickle->given + 1 == trickle->length ? '\n' : '\r';
    return (int)count;
}

static int refuse_write(void *context, const void *data, size_t size) {
    (void)context, (void)data, (void)size;
    return -EROFS;
}

TASK_TEST(a_delimiter_is_found_wherever_the_reads_split_it, .workers = 1) {
    static const brood_transport transport = {.read = read_trickle, .write = refuse_write};
    static const size_t lengths[] = {2, 3, 4, 895, 896, 897, 898, 16384, 16385, 16386, 300000};
    for (size_t i = 0; i < TEST_LENGTH(lengths); i++) {
        struct trickle trickle = {.length = lengths[i]};
        brood_stream *stream = NULL;
        const char *text = NULL;
        REQUIRE_OK(brood_stream_create(&stream, &transport, &trickle, NULL));
        CHECK(brood_stream_context(stream, &transport) == &trickle);
        CHECK_EQ(brood_stream_read_until(stream, "\r\n", SIZE_MAX, &text), lengths[i]);
        CHECK_OK(brood_stream_printf(stream, "x"));
        CHECK_EQ(brood_stream_close(stream, 0), -EROFS);
    }
}

PLAIN_TEST(bad_arguments_are_refused) {
    brood_stream *stream = AS_ARG(1);
    CHECK_EQ(brood_stream_open(&stream, -1, NULL), -EINVAL);
    CHECK(stream == NULL);
    CHECK_EQ(brood_stream_open(&stream, 0, &(brood_stream_options){.buffer_size = SIZE_MAX}),
             -EINVAL);
    stream = AS_ARG(1);
    CHECK_EQ(brood_stream_create(&stream, &(brood_transport){0}, NULL, NULL), -EINVAL);
    CHECK(stream == NULL);
    brood_errors_clear();
}

static _Thread_local bool counting;
static _Thread_local long counted_bytes;

static void *allocate_counted(void *context, size_t size) {
    (void)context;
    if (counting) counted_bytes += (long)size;
    return malloc(size);
}

static void release_counted(void *context, void *block, size_t size) {
    (void)context;
    if (counting) counted_bytes -= (long)size;
    free(block);
}

static void count_allocations(void) {
    brood_set_allocator(
        &(brood_allocator){.allocate = allocate_counted, .release = release_counted});
}

static void echo_a_long_line_then_idle(const struct pair *pair) {
    const char *text = NULL;
    CHECK_OK(brood_stream_printf(pair->left, "%10000s\n", ""));
    CHECK_OK(brood_stream_flush(pair->left));
    CHECK_EQ(brood_stream_read_until(pair->right, "\n", 20000, &text), 10001);
    CHECK_EQ(BRIEFLY(brood_stream_peek(pair->right, &text)), -ETIMEDOUT);
}

TASK_TEST(an_idle_stream_holds_a_kilobyte, .workers = 1, .isolated = true,
          .prepare = count_allocations) {
    struct pair warm_up = open_pair();
    echo_a_long_line_then_idle(&warm_up);
    drop_pair(&warm_up);

    counting = true;
    struct pair pair = open_pair();
    echo_a_long_line_then_idle(&pair);
    CHECK_LE(counted_bytes, 2 * 1024);
    CHECK_GE(counted_bytes, 1);
    drop_pair(&pair);
    CHECK_EQ(counted_bytes, 0);
}

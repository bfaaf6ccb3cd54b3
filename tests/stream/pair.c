#include "pair.h"
#include <stdlib.h>
#include <string.h>

enum { PIECE_MAX = 100000 };

static const size_t piece_sizes[] = {1, 900, 16384, 7, PIECE_MAX, 5000, 16383, 40000, 300};

struct pair open_pair(void) {
    int ends[2];
    REQUIRE_OK(brood_socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    const int room = 16 * 1024;
    const brood_stream_options owning = {.close_descriptor = true};
    struct pair pair = {.left_fd = ends[0], .right_fd = ends[1]};
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &room, sizeof room));
        REQUIRE_OK(brood_stream_open(i == 0 ? &pair.left : &pair.right, ends[i], &owning));
    }
    return pair;
}

void drop_pair(struct pair *pair) {
    CHECK_EQ(brood_stream_close(pair->left, -EIO), -EIO);
    CHECK_EQ(brood_stream_close(pair->right, -EIO), -EIO);
}

void send_text(brood_stream *stream, const char *text) {
    CHECK_OK(brood_stream_write(stream, text, strlen(text), NULL));
    CHECK_OK(brood_stream_flush(stream));
}

void expect_text(brood_stream *stream, const char *text) {
    char received[128] = "";
    REQUIRE(strlen(text) < sizeof received);
    CHECK_OK(brood_stream_read_exact(stream, received, strlen(text)));
    CHECK_STR(received, text);
}

char pattern_byte(size_t position) {
    return (char)(position ^ (position >> 8) ^ (position >> 16));
}

void fill_pattern(char *bytes, size_t size, size_t position) {
    for (size_t i = 0; i < size; i++) bytes[i] = pattern_byte(position + i);
}

static size_t next_piece(const struct traffic *traffic, size_t done, unsigned turn) {
    const size_t size = piece_sizes[turn % TEST_LENGTH(piece_sizes)];
    return size < traffic->size - done ? size : traffic->size - done;
}

// The deadlines grow, so that every call gets through in the end, however loaded the machine is.
static void begin_try(const struct traffic *traffic, brood_scope *scope, unsigned tries) {
    brood_scope_enter(scope, traffic->impatient ? BROOD_US(5) * tries * tries : BROOD_FOREVER);
}

static bool must_try_again(struct traffic *traffic, brood_scope *scope, int *result) {
    *result = brood_scope_exit(scope, *result);
    traffic->cancels += *result == -ETIMEDOUT;
    return *result == -ETIMEDOUT;
}

int write_pattern(void *arg) {
    struct traffic *traffic = arg;
    char *piece = malloc(PIECE_MAX);
    int result = 0;
    size_t done = 0;
    for (unsigned turn = 0, tries = 0; result == 0; tries++) {
        const size_t size = next_piece(traffic, done, turn);
        fill_pattern(piece, size, done);
        size_t taken = 0;
        brood_scope scope;
        begin_try(traffic, &scope, tries);
        result = size > 0 ? brood_stream_write(traffic->stream, piece, size, &taken)
                          : brood_stream_shutdown(traffic->stream);
        done += taken;
        if (must_try_again(traffic, &scope, &result))
            result = 0;
        else if (size == 0)
            break;
        else
            turn++, tries = 0;
    }
    free(piece);
    return result;
}

int read_pattern(void *arg) {
    struct traffic *traffic = arg;
    char *piece = malloc(PIECE_MAX);
    int result = 0;
    size_t wrong = 0;
    for (size_t done = 0, turn = 4; result == 0 && done < traffic->size; turn++) {
        const size_t size = next_piece(traffic, done, (unsigned)turn);
        const bool exact = turn % 2 == 0;
        brood_scope scope;
        unsigned tries = 0;
        do {
            begin_try(traffic, &scope, tries++);
            result = exact ? brood_stream_read_exact(traffic->stream, piece, size)
                           : brood_stream_read(traffic->stream, piece, size);
        } while (must_try_again(traffic, &scope, &result));
        if (result < 0 || !CHECK(exact || result > 0)) break;
        const size_t count = exact ? size : (size_t)result;
        for (size_t i = 0; i < count; i++) wrong += piece[i] != pattern_byte(done++);
        result = 0;
    }
    CHECK_EQ(wrong, 0);
    if (result == 0) CHECK_EQ(brood_stream_read(traffic->stream, piece, 1), 0);
    free(piece);
    return result;
}

unsigned exchange_patterns(const struct pair *pair, size_t size, bool impatient) {
    struct traffic ends[4];
    brood_group group;
    brood_group_open(&group, NULL);
    for (unsigned i = 0; i < 4; i++) {
        ends[i] = (struct traffic){i < 2 ? pair->left : pair->right, size, impatient, 0};
        SPAWN_ON(i, &group, i % 2 == 0 ? write_pattern : read_pattern, &ends[i]);
    }
    CHECK_OK(brood_group_join(&group, 0));
    return ends[0].cancels + ends[1].cancels + ends[2].cancels + ends[3].cancels;
}

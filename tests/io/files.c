// Files behave as with POSIX calls.
#include "fixtures.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static int open_or_stop(const char *path, int flags) {
    const int fd = brood_open(path, flags, 0640);
    REQUIRE(fd >= 0);
    return fd;
}

static uint64_t size_of(int directory, const char *path) {
    struct statx status = {0};
    CHECK_OK(brood_statx(directory, path, AT_EMPTY_PATH, STATX_SIZE, &status));
    return status.stx_size;
}

static void write_and_read_back(int fd) {
    char text[16] = "";
    CHECK_EQ(brood_write(fd, "hello world", 11), 11);
    CHECK_EQ(brood_pwrite(fd, "W", 1, 6), 1);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 11);
    CHECK_EQ(brood_pread(fd, text, 15, 6), 5);
    CHECK_STR(text, "World");
    CHECK_EQ(brood_read(fd, text, 15), 0);
    CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
    CHECK_EQ(brood_read(fd, text, 0), 0);
    CHECK_EQ(brood_read(fd, text, 15), 11);
    CHECK_STR(text, "hello World");
    CHECK_OK(brood_fsync(fd));
    CHECK_OK(brood_fdatasync(fd));
    CHECK_OK(brood_fallocate(fd, 0, 0, 8192));
    CHECK_EQ(size_of(fd, ""), 8192);
    CHECK_OK(brood_ftruncate(fd, 5));
    CHECK_EQ(size_of(fd, ""), 5);
    CHECK_OK(brood_close(fd));
}

TASK_TEST(what_is_written_is_read_back) {
    write_and_read_back(open_or_stop(test_path("file"), O_RDWR | O_CREAT));
    write_and_read_back(open_or_stop(test_path("file"), O_RDWR | O_TRUNC | O_NONBLOCK));
    write_and_read_back(memfd_create("file", 0));
}

TASK_TEST(open_sets_close_on_exec_and_only_the_given_flags, .workers = 1) {
    const int fd = open_or_stop(test_path("file"), O_WRONLY | O_CREAT | O_APPEND);
    CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    CHECK_EQ(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK), O_WRONLY | O_APPEND);
    CHECK_OK(brood_close(fd));
    int ends[2];
    REQUIRE_OK(brood_pipe(ends));
    CHECK_EQ(fcntl(ends[0], F_GETFD) & fcntl(ends[1], F_GETFD), FD_CLOEXEC);
    close_channel((struct channel){ends[0], ends[1]});
}

TASK_TEST(errors_are_those_of_the_system_calls, .workers = 1) {
    char byte = 0;
    const char *const path = pattern_file("file", 10);
    CHECK_EQ(brood_open(test_path("missing"), O_RDONLY, 0), -ENOENT);
    CHECK_EQ(brood_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600), -EEXIST);
    CHECK_EQ(brood_open(path, O_RDONLY | O_DIRECTORY, 0), -ENOTDIR);
    CHECK_EQ(brood_open(test_directory(), O_WRONLY, 0), -EISDIR);
    const int fd = open_or_stop(path, O_RDONLY);
    CHECK_EQ(brood_write(fd, "x", 1), -EBADF);
    CHECK_EQ(brood_pread(fd, &byte, 1, -1), -EINVAL);
    CHECK_EQ(brood_readv(fd, NULL, -1), -EINVAL);
    CHECK_EQ(brood_readv(fd, NULL, IOV_MAX + 1), -EINVAL);
    CHECK_OK(brood_close(fd));
    const int bad[] = {fd, -1, AT_FDCWD, 5000, INT_MAX};
    for (size_t index = 0; index < TEST_LENGTH(bad); index++) {
        CHECK_EQ(brood_read(bad[index], &byte, 1), -EBADF);
        CHECK_EQ(brood_fsync(bad[index]), -EBADF);
        CHECK_EQ(brood_close(bad[index]), -EBADF);
    }
    for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
        const struct channel channel = open_channel(kind);
        CHECK_EQ(brood_pread(channel.near, &byte, 1, 0), -ESPIPE);
        CHECK_EQ(brood_pwrite(channel.far, &byte, 1, 0), -ESPIPE);
        close_channel(channel);
    }
}

TASK_TEST(vectored_calls_cross_their_parts, .workers = 1) {
    const int fd = open_or_stop(test_path("file"), O_RDWR | O_CREAT);
    char first[4] = "abc";
    char second[5] = "defg";
    const struct iovec parts[] = {{first, 3}, {NULL, 0}, {second, 4}};
    size_t written = 0;
    CHECK_EQ(brood_writev(fd, parts, 3), 7);
    CHECK_OK(brood_writev_all(fd, parts, 3, &written));
    CHECK_EQ(written, 7);
    CHECK_EQ(brood_pwritev(fd, parts, 3, 14), 7);
    evict(fd, 0, 0);
    CHECK_EQ(brood_preadv(fd, parts, 3, 12), 7);
    CHECK_STR(first, "fga");
    CHECK_STR(second, "bcde");
    lseek(fd, 17, SEEK_SET);
    CHECK_EQ(brood_readv(fd, parts, 3), 4);
    CHECK_STR(first, "def");
    CHECK_STR(second, "gcde");
    CHECK_OK(brood_close(fd));
}

TASK_TEST(exact_reads_report_an_early_end, .workers = 1) {
    const int fd = open_or_stop(pattern_file("file", 100), O_RDWR);
    char bytes[80];
    size_t moved = 0;
    CHECK_OK(brood_read_exact(fd, bytes, 80, &moved));
    CHECK_EQ(brood_read_exact(fd, bytes, 80, &moved), -ENODATA);
    CHECK(moved == 20 && is_pattern(bytes, 20, 80));
    CHECK_EQ(brood_pread_exact(fd, bytes, 80, 50, &moved), -ENODATA);
    CHECK(moved == 50 && is_pattern(bytes, 50, 50));
    CHECK_OK(brood_pwrite_all(fd, bytes, 80, 50, &moved));
    CHECK_OK(brood_pread_exact(fd, bytes, 80, 50, NULL));
    CHECK_OK(brood_close(fd));
}

TASK_TEST(read_of_a_partly_cached_file_is_whole, .workers = 1) {
    enum { SIZE = 6 * MIB + 17 };
    const int fd = open_or_stop(pattern_file("file", SIZE), O_RDONLY);
    char *const bytes = calloc(2, SIZE);
    evict(fd, 2 * MIB, 2 * MIB);
    CHECK_EQ(brood_pread(fd, bytes, SIZE, 0), SIZE);
    CHECK(is_pattern(bytes, SIZE, 0));
    evict(fd, 2 * MIB, 0);
    const struct iovec parts[] = {{bytes + SIZE, 3 * MIB + 1}, {bytes, 5 * MIB}};
    CHECK_EQ(brood_readv(fd, parts, 2), SIZE);
    CHECK(is_pattern(bytes + SIZE, 3 * MIB + 1, 0));
    CHECK(is_pattern(bytes, 3 * MIB + 16, 3 * MIB + 1));
    free(bytes);
    CHECK_OK(brood_close(fd));
}

enum { WRITERS = 8, BLOCKS_EACH = 4, BLOCK = 4 * KIB };

struct writer {
    int fd;
    char mark;
};

static int write_blocks(void *arg) {
    const struct writer *const writer = arg;
    char *const block = aligned_alloc(BLOCK, BLOCK);
    memset(block, writer->mark, BLOCK);
    for (int count = 0; count < BLOCKS_EACH; count++)
        CHECK_EQ(brood_write(writer->fd, block, BLOCK), BLOCK);
    free(block);
    return 0;
}

static atomic_int blocks_read[WRITERS];

static int read_blocks(void *fd) {
    char *const block = aligned_alloc(BLOCK, BLOCK);
    int result = 0;
    while ((result = brood_read(AS_INT(fd), block, BLOCK)) == BLOCK)
        blocks_read[block[0] % WRITERS]++;
    free(block);
    return result;
}

TASK_TEST(direct_calls_at_the_position_take_turns) {
    const int fd = brood_open(test_path("file"), O_RDWR | O_CREAT | O_DIRECT, 0600);
    if (fd == -EINVAL) SKIP("this file system has no O_DIRECT");
    const int fds[2] = {fd, dup(fd)};
    struct writer writers[WRITERS];
    brood_group group;
    OPEN(&group);
    for (int index = 0; index < WRITERS; index++) {
        writers[index] = (struct writer){fds[index % 2], (char)index};
        blocks_read[index] = 0;
        SPAWN_ON(index, &group, write_blocks, &writers[index]);
    }
    CHECK_OK(brood_group_join(&group, 0));
    CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
    OPEN(&group);
    for (int index = 0; index < WRITERS; index++)
        SPAWN_ON(index, &group, read_blocks, AS_ARG(fds[index % 2]));
    CHECK_OK(brood_group_join(&group, 0));
    for (int index = 0; index < WRITERS; index++) CHECK_EQ(blocks_read[index], BLOCKS_EACH);
    close_channel((struct channel){fds[0], fds[1]});
}

TASK_TEST(direct_read_goes_to_the_driver_and_stops_at_the_end, .workers = 1) {
    const int fd = brood_open(pattern_file("file", BLOCK + 100), O_RDONLY | O_DIRECT, 0);
    if (fd == -EINVAL) SKIP("this file system has no O_DIRECT");
    char *const bytes = aligned_alloc(BLOCK, 2 * BLOCK);
    const uint64_t before = current_stats().submissions;
    CHECK_EQ(brood_pread(fd, bytes, 2 * BLOCK, 0), BLOCK + 100);
    CHECK(is_pattern(bytes, BLOCK + 100, 0));
    CHECK_GE(current_stats().submissions, before + 1);
    free(bytes);
    CHECK_OK(brood_close(fd));
}

struct block_read {
    int fd;
    size_t position;
};

static int read_block(void *arg) {
    const struct block_read *const wanted = arg;
    _Alignas(BLOCK) char bytes[BLOCK];
    CHECK_EQ(brood_pread(wanted->fd, bytes, BLOCK, (off_t)wanted->position), BLOCK);
    CHECK(is_pattern(bytes, BLOCK, wanted->position));
    return 0;
}

static int compute_until_cancelled(void *unused) {
    (void)unused;
    do hog_for(BROOD_US(100));
    while (brood_yield() == 0);
    return 0;
}

// More than a ring submits in one turn, while other tasks are always ready.
TASK_TEST(hundreds_of_direct_reads_finish_beside_busy_tasks, .workers = 1) {
    enum { READS = 600, BUSY = 4 };
    const int fd = brood_open(pattern_file("file", READS * BLOCK), O_RDONLY | O_DIRECT, 0);
    if (fd == -EINVAL) SKIP("this file system has no O_DIRECT");
    static struct block_read reads[READS];
    brood_group busy, readers;
    brood_group_open(&busy, NULL);
    for (int i = 0; i < BUSY; i++) SPAWN(&busy, compute_until_cancelled, NULL);
    CHECK_OK(brood_yield());
    brood_group_open(&readers, NULL);
    for (size_t i = 0; i < READS; i++) {
        reads[i] = (struct block_read){fd, i * BLOCK};
        SPAWN(&readers, read_block, &reads[i]);
    }
    CHECK_OK(brood_group_join(&readers, 0));
    brood_group_cancel(&busy);
    CHECK_OK(brood_group_join(&busy, 0));
    CHECK_OK(brood_close(fd));
}

TASK_TEST(names_are_made_moved_and_removed) {
    struct statx status;
    CHECK_OK(brood_mkdir(test_path("outer"), 0700));
    CHECK_EQ(brood_mkdir(test_path("outer"), 0700), -EEXIST);
    const int outer = open_or_stop(test_path("outer"), O_RDONLY | O_DIRECTORY);
    CHECK_OK(brood_mkdirat(outer, "inner", 0700));
    CHECK_OK(brood_rename(pattern_file("first", 7), test_path("second")));
    CHECK_OK(brood_renameat(AT_FDCWD, test_path("second"), outer, "third", 0));
    CHECK_EQ(brood_renameat(outer, "third", outer, "inner", RENAME_NOREPLACE), -EEXIST);
    CHECK_OK(symlinkat("third", outer, "link"));
    CHECK_EQ(size_of(outer, "link"), 7);
    CHECK_OK(brood_statx(outer, "link", AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status));
    CHECK(S_ISLNK(status.stx_mode));
    CHECK_EQ(brood_openat(outer, "link", O_RDONLY | O_NOFOLLOW, 0), -ELOOP);
    CHECK_OK(brood_close(brood_openat(outer, "link", O_RDONLY, 0)));
    CHECK_OK(brood_unlink(test_path("outer/third")));
    CHECK_EQ(brood_statx(outer, "link", 0, STATX_TYPE, &status), -ENOENT);
    CHECK_EQ(brood_unlinkat(outer, "inner", 0), -EISDIR);
    CHECK_OK(brood_unlinkat(outer, "inner", AT_REMOVEDIR));
    CHECK_OK(brood_statx(AT_FDCWD, "/proc/self/stat", 0, STATX_TYPE, &status));
    CHECK(S_ISREG(status.stx_mode));
    CHECK_OK(brood_close(outer));
}

TASK_TEST(listing_gives_each_name_once_despite_cancels, .workers = 1) {
    enum { NAMES = 400 }; // several buffers of them
    const char *const original = pattern_file("original", 1);
    REQUIRE_OK(mkdir(test_path("many"), 0700));
    brood_directory *directory = NULL;
    REQUIRE_OK(brood_directory_open(&directory, AT_FDCWD, test_path("many"), O_NOFOLLOW));
    for (int index = 0; index < NAMES; index++) {
        char name[256];
        snprintf(name, sizeof name, "%0200d", index);
        REQUIRE_OK(linkat(AT_FDCWD, original, brood_directory_descriptor(directory), name, 0));
    }
    int seen[NAMES] = {0};
    brood_directory_entry entry = {0};
    for (int turn = 0, result = 1; result != 0; turn++) {
        result = WITHIN(BROOD_US(turn % 50), brood_directory_read(directory, &entry));
        REQUIRE(result >= 0 || result == -ETIMEDOUT);
        if (result == 1 && CHECK_EQ(strlen(entry.name), 200)) seen[strtol(entry.name, NULL, 10)]++;
    }
    for (int index = 0; index < NAMES; index++) CHECK_EQ(seen[index], 1);
    brood_directory_close(directory);
    CHECK_EQ(brood_directory_open(&directory, AT_FDCWD, original, 0), -ENOTDIR);
    CHECK_EQ(brood_directory_open(&directory, AT_FDCWD, ".", O_CREAT), -EINVAL);
}

TASK_TEST(devices_and_generated_files_can_be_read, .workers = 1) {
    char bytes[BLOCK];
    const int zero = open_or_stop("/dev/zero", O_RDWR);
    CHECK_EQ(brood_read(zero, bytes, BLOCK), BLOCK);
    CHECK_EQ(brood_pread(zero, bytes, BLOCK, 7), BLOCK);
    CHECK_EQ(brood_write(zero, bytes, BLOCK), BLOCK);
    const int status = open_or_stop("/proc/self/status", O_RDONLY);
    CHECK_GE(brood_read(status, bytes, BLOCK - 1), 100);
    CHECK_CONTAINS(bytes, "Name:");
    close_channel((struct channel){zero, status});
}

TASK_TEST(running_out_of_descriptors_names_the_limit, .workers = 1, .isolated = true) {
    const char *const path = pattern_file("file", 1);
    const uint64_t limit = test_set_limit(RLIMIT_NOFILE, 3);
    int ends[2];
    CHECK_EQ(brood_open(path, O_RDONLY, 0), -EMFILE);
    CHECK_CONTAINS(brood_error_message(-EMFILE), "RLIMIT_NOFILE is 3");
    brood_errors_clear();
    CHECK_EQ(brood_pipe(ends), -EMFILE);
    CHECK_CONTAINS(brood_error_message(-EMFILE), "RLIMIT_NOFILE");
    CHECK_EQ(size_of(AT_FDCWD, path), 1);
    test_set_limit(RLIMIT_NOFILE, limit);
}

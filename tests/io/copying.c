// What copying a tree takes: contents, modes and links.
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MIB = 1024 * 1024, SEVERAL_STEPS = 16 * MIB + 5 };

static int open_pattern(size_t size) {
    const int fd = brood_open(pattern_file("source", size), O_RDONLY, 0);
    REQUIRE(fd >= 0);
    return fd;
}

static int create(const char *name, int flags) {
    const int fd = brood_open(test_path(name), O_RDWR | O_CREAT | O_TRUNC | flags, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

static struct stat status_of(int fd) {
    struct stat status = {0};
    REQUIRE_OK(fstat(fd, &status));
    return status;
}

static void check_holds_pattern(int fd, off_t size) {
    char *const bytes = malloc((size_t)size + 1);
    REQUIRE(bytes != NULL);
    CHECK_EQ(pread(fd, bytes, (size_t)size + 1, 0), size);
    CHECK(is_pattern(bytes, (size_t)size, 0));
    free(bytes);
}

// Closes `to`.
static void copy_pattern(int to, off_t size) {
    const int from = open_pattern((size_t)size);
    off_t copied = -1;
    CHECK_EQ(lseek(from, 3, SEEK_SET), 3);
    CHECK_OK(brood_copy_file(from, to, &copied));
    CHECK_EQ(copied, size);
    check_holds_pattern(to, size);
    CHECK_EQ(lseek(from, 0, SEEK_CUR), 3);
    CHECK_EQ(lseek(to, 0, SEEK_CUR), 0);
    close_channel((struct channel){from, to});
}

TASK_TEST(copy_takes_the_whole_file_and_leaves_positions_alone, .workers = 1) {
    const off_t sizes[] = {0, 1, 4096, SEVERAL_STEPS};
    for (size_t i = 0; i < TEST_LENGTH(sizes); i++) copy_pattern(create("copy", 0), sizes[i]);
}

TASK_TEST(copy_crosses_file_systems, .workers = 1) {
    copy_pattern(memfd_create("copy", MFD_CLOEXEC), MIB + 5);
}

TASK_TEST(copy_reads_a_generated_file_that_claims_to_be_empty, .workers = 1) {
    const int from = brood_open("/proc/self/status", O_RDONLY, 0);
    const int to = create("copy", 0);
    char start[6] = "";
    CHECK_OK(brood_copy_file(from, to, NULL));
    CHECK_EQ(pread(to, start, 5, 0), 5);
    CHECK_STR(start, "Name:");
    close_channel((struct channel){from, to});
}

TASK_TEST(copy_refuses_what_has_no_offsets, .workers = 1) {
    const int file = open_pattern(10);
    const int appended = create("appended", O_APPEND);
    const struct channel pipe = open_channel(PIPE);
    CHECK_EQ(brood_copy_file(file, appended, NULL), -EBADF);
    CHECK_EQ(brood_copy_file(file, pipe.far, NULL), -ESPIPE);
    CHECK_EQ(brood_copy_file(-1, appended, NULL), -EBADF);
    CHECK_EQ(brood_copy_file(file, -1, NULL), -EBADF);
    CHECK_EQ(status_of(appended).st_size, 0);
    close_channel(pipe);
    close_channel((struct channel){file, appended});
}

struct copy {
    int from, to;
    off_t copied;
    int result;
};

static int run_copy(void *arg) {
    struct copy *const copy = arg;
    copy->result = brood_copy_file(copy->from, copy->to, &copy->copied);
    return 0;
}

// The copy shares the caller's worker, so it takes no second step while the caller runs.
static struct copy interrupt_copy(bool by_closing) {
    struct copy copy = {.from = open_pattern(SEVERAL_STEPS), .to = create("copy", 0)};
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, run_copy, &copy);
    while (status_of(copy.to).st_size == 0 && copy.result == 0) CHECK_OK(brood_yield());
    if (by_closing) CHECK_OK(brood_close(copy.from));
    if (!by_closing) brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    if (!by_closing) CHECK_OK(brood_close(copy.from));
    check_holds_pattern(copy.to, copy.copied);
    CHECK_OK(brood_close(copy.to));
    return copy;
}

TASK_TEST(cancelled_copy_says_how_far_it_got, .workers = 1) {
    CHECK_EQ(interrupt_copy(false).result, -ECANCELED);
}

TASK_TEST(close_ends_a_copy, .workers = 1) {
    CHECK_EQ(interrupt_copy(true).result, -EBADF);
}

TASK_TEST(symbolic_link_is_read_whole_or_not_at_all, .workers = 1) {
    const int directory = brood_open(test_directory(), O_RDONLY | O_DIRECTORY, 0);
    char target[] = "xxxxxxxx";
    CHECK_OK(brood_symlinkat("nowhere", directory, "link"));
    CHECK_EQ(brood_symlinkat("other", AT_FDCWD, test_path("link")), -EEXIST);
    CHECK_EQ(brood_readlinkat(AT_FDCWD, test_path("link"), target, 8), 7);
    CHECK_STR(target, "nowhere");
    CHECK_EQ(brood_readlinkat(directory, "link", target, 7), -ERANGE);
    CHECK_EQ(brood_readlinkat(directory, ".", target, 8), -EINVAL);
    CHECK_OK(brood_close(directory));
}

TASK_TEST(hard_link_is_a_second_name, .workers = 1) {
    const int directory = brood_open(test_directory(), O_RDONLY | O_DIRECTORY, 0);
    const int file = create("first", 0);
    CHECK_OK(brood_linkat(directory, "first", AT_FDCWD, test_path("second"), 0));
    CHECK_OK(brood_symlinkat("second", directory, "link"));
    CHECK_OK(brood_linkat(AT_FDCWD, test_path("link"), directory, "third", AT_SYMLINK_FOLLOW));
    CHECK_EQ(brood_linkat(directory, "first", directory, "third", 0), -EEXIST);
    CHECK_EQ(status_of(file).st_nlink, 3);
    close_channel((struct channel){file, directory});
}

TASK_TEST(fchmod_sets_the_mode_unless_cancelled, .workers = 1) {
    const int file = create("file", 0);
    CHECK_OK(brood_fchmod(file, 0751));
    CHECK_EQ(WITHIN(0, brood_fchmod(file, 0400)), -ETIMEDOUT);
    CHECK_EQ(status_of(file).st_mode & ALLPERMS, 0751);
    CHECK_OK(brood_close(file));
}

TASK_TEST(simulation_copies_and_links_real_files, .workers = 1, .config.seed = 1) {
    char target[8];
    copy_pattern(create("copy", 0), MIB);
    CHECK_OK(brood_symlinkat("copy", AT_FDCWD, test_path("link")));
    CHECK_EQ(brood_readlinkat(AT_FDCWD, test_path("link"), target, sizeof target), 4);
    CHECK_EQ(brood_runtime_driver(brood_runtime_current()), BROOD_DRIVER_SIMULATED);
}

// The running case's temporary directory.
#include "internal.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

struct path {
    struct path *older;
    char *text;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *directory;
static struct path *paths;

const char *test_directory(void) {
    pthread_mutex_lock(&lock);
    if (!directory) {
        const char *parent = getenv("TMPDIR");
        REQUIRE(asprintf(&directory, "%s/brood-test-XXXXXX", parent ? parent : "/tmp") > 0);
        REQUIRE(mkdtemp(directory) != NULL);
    }
    pthread_mutex_unlock(&lock);
    return directory;
}

const char *test_path(const char *name) {
    struct path *path = malloc(sizeof *path);
    REQUIRE(path != NULL);
    REQUIRE(asprintf(&path->text, "%s/%s", test_directory(), name) > 0);
    pthread_mutex_lock(&lock);
    path->older = paths;
    paths = path;
    pthread_mutex_unlock(&lock);
    return path->text;
}

const char *test_write_file(const char *name, const void *bytes, size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "we");
    REQUIRE(file != NULL);
    if (size > 0) CHECK_EQ(fwrite(bytes, 1, size, file), size);
    CHECK_OK(fclose(file));
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void remove_test_files(void) {
    enum { OPEN_DIRECTORIES = 8 };
    if (directory) CHECK_OK(nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS));
    free(directory);
    directory = NULL;
    while (paths) {
        struct path *path = paths;
        paths = path->older;
        free(path->text);
        free(path);
    }
}

// The process's resources, limits and threads.
#include "support.h"
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static unsigned count_entries(const char *path) {
    DIR *directory = opendir(path);
    REQUIRE(directory != NULL);
    unsigned count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

unsigned test_count_descriptors(void) {
    return count_entries("/proc/self/fd") - 1; // one is the listing's own
}

unsigned test_count_threads(void) {
    return count_entries("/proc/self/task");
}

unsigned test_count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps != NULL);
    unsigned count = 0;
    for (int byte; (byte = getc(maps)) != EOF;) count += byte == '\n';
    CHECK_OK(fclose(maps));
    return count;
}

static size_t read_statm(unsigned field) {
    char pages[128];
    FILE *statm = fopen("/proc/self/statm", "re");
    REQUIRE(statm != NULL);
    REQUIRE(fgets(pages, sizeof pages, statm) != NULL);
    CHECK_OK(fclose(statm));
    char *rest = pages;
    while (field-- > 0) rest = strchr(rest, ' ') + 1;
    return strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

size_t test_address_space(void) {
    return read_statm(0);
}

size_t test_resident_memory(void) {
    return read_statm(1);
}

uint64_t test_setting(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

uint64_t test_set_limit(int resource, uint64_t limit) {
    struct rlimit limits;
    REQUIRE_OK(getrlimit((__rlimit_resource_t)resource, &limits));
    const uint64_t old = limits.rlim_cur;
    limits.rlim_cur = limit;
    REQUIRE_OK(setrlimit((__rlimit_resource_t)resource, &limits));
    return old;
}

pthread_t test_thread_start(void *(*body)(void *), void *arg) {
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, body, arg));
    return thread;
}

void test_thread_join(pthread_t thread) {
    REQUIRE_OK(pthread_join(thread, NULL));
}

bool test_under_qemu_user(void) {
    return getenv("TEST_QEMU_USER") != NULL;
}

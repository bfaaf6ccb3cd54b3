#include "entries.h"

#include "text.h"

#include <brood/brood.h>

#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { BUFFER_SIZE = 24 << 10 };

// A listing that takes longer than this has waited for a disk or a server.
static const brood_time QUICK_LISTING = BROOD_US(30), QUICK_PER_BYTE = 16;

static atomic_bool listings_are_slow;
static struct stat left_out; // set before any listing

struct entries {
    int directory;
    bool ended; // the kernel has none beyond those in the buffer
    size_t next, filled;
    _Alignas(struct dirent64) char buffer[BUFFER_SIZE];
};

void entries_leave_out(int fd) {
    if (fstat(fd, &left_out) < 0 || !S_ISREG(left_out.st_mode)) left_out = (struct stat){0};
}

struct entries *entries_open(int directory) {
    struct entries *entries = must_reallocate(NULL, sizeof *entries);
    entries->directory = directory;
    entries->ended = false;
    entries->next = entries->filled = 0;
    return entries;
}

void entries_close(struct entries *entries) {
    brood_close(entries->directory);
    free(entries);
}

static int fill(void *arg) {
    struct entries *entries = arg;
    const brood_time started = brood_now();
    entries->next = entries->filled = 0;
    while (!entries->ended && BUFFER_SIZE - entries->filled >= BUFFER_SIZE / 4) {
        const ssize_t size = getdents64(entries->directory, entries->buffer + entries->filled,
                                        BUFFER_SIZE - entries->filled);
        if (size < 0) return -errno;
        entries->filled += (size_t)size;
        entries->ended = size == 0;
    }
    const brood_time allowed = QUICK_LISTING + QUICK_PER_BYTE * (brood_time)entries->filled;
    atomic_store_explicit(&listings_are_slow, brood_now() - started > allowed,
                          memory_order_relaxed);
    return 0;
}

static int refill(struct entries *entries) {
    if (atomic_load_explicit(&listings_are_slow, memory_order_relaxed)) {
        return brood_to_thread(fill, entries);
    }
    const int result = entries->filled > 0 ? brood_yield() : 0;
    return result < 0 ? result : fill(entries);
}

// What cannot be examined counts as a file, so that the attempt to open it reports the cause.
static int type_of(int directory, const struct dirent64 *record) {
    if (record->d_type != DT_UNKNOWN) return record->d_type;
    struct statx status;
    const int result =
        brood_statx(directory, record->d_name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status);
    return result < 0 ? DT_REG : IFTODT(status.stx_mode);
}

static bool is_left_out(int directory, const struct dirent64 *record) {
    if (strcmp(record->d_name, ".") == 0 || strcmp(record->d_name, "..") == 0) return true;
    struct statx status;
    return record->d_ino == left_out.st_ino &&
           brood_statx(directory, record->d_name, AT_SYMLINK_NOFOLLOW, STATX_INO, &status) == 0 &&
           status.stx_ino == left_out.st_ino &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == left_out.st_dev;
}

int entries_next(struct entries *entries, struct entry *entry) {
    while (entries->next < entries->filled || !entries->ended) {
        if (entries->next == entries->filled) {
            const int result = refill(entries);
            if (result < 0) return result;
            continue;
        }
        const struct dirent64 *record = (const void *)(entries->buffer + entries->next);
        entries->next += record->d_reclen;
        if (is_left_out(entries->directory, record)) continue;
        *entry = (struct entry){record->d_name, type_of(entries->directory, record)};
        return 1;
    }
    return 0;
}

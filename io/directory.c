// Directory listing, a buffer of entries at a time.
#include "io/operation.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <dirent.h>
#include <string.h>

enum { LISTING_SIZE = 32 * 1024 - 64 };

struct brood_directory {
    int fd;
    bool ended; // the kernel has no entries beyond those in the buffer
    size_t next, filled;
    alignas(struct dirent64) char entries[LISTING_SIZE];
};

int brood_directory_open(brood_directory **directory, int parent, const char *path, int flags) {
    *directory = NULL;
    if (flags & ~O_NOFOLLOW) return brood_fail(-EINVAL, "a directory takes no flag but O_NOFOLLOW");
    const int fd = brood_openat(parent, path, O_RDONLY | O_DIRECTORY | flags, 0);
    if (fd < 0) return fd;
    brood_directory *const opened = brood_allocate(sizeof *opened);
    if (!opened) {
        brood_close(fd);
        return brood_fail(-ENOMEM, "out of memory for listing %s", path);
    }
    opened->fd = fd;
    opened->ended = false;
    opened->next = opened->filled = 0;
    *directory = opened;
    return 0;
}

static int refill(brood_directory *directory) {
    struct operation operation = {
        .code = OPERATION_LIST, .fd = directory->fd, .bytes = {directory->entries, LISTING_SIZE}};
    const int result = brood__perform(&operation, "brood_directory_read");
    if (result < 0) return result;
    directory->next = 0;
    directory->filled = (size_t)result;
    directory->ended = result == 0 || operation.ended;
    return 0;
}

int brood_directory_read(brood_directory *directory, brood_directory_entry *entry) {
    int result = checkpoint(require_task(__func__));
    while (result == 0) {
        if (directory->next == directory->filled) {
            if (directory->ended) break;
            result = refill(directory);
            continue;
        }
        const char *const record = directory->entries + directory->next;
        const struct dirent64 *const header = (const void *)record;
        const char *const name = record + offsetof(struct dirent64, d_name);
        directory->next += header->d_reclen;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) continue;
        *entry =
            (brood_directory_entry){.name = name, .inode = header->d_ino, .type = header->d_type};
        return 1;
    }
    return result;
}

int brood_directory_descriptor(const brood_directory *directory) {
    return directory->fd;
}

void brood_directory_close(brood_directory *directory) {
    if (!directory) return;
    brood_close(directory->fd);
    brood_release(directory, sizeof *directory);
}

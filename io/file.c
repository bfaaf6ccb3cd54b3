// The public calls on names, metadata and whole files.
#include "io/operation.h"
#include "io/simulation.h"

#include <unistd.h>

int brood_open(const char *path, int flags, mode_t mode) {
    return brood_openat(AT_FDCWD, path, flags, mode);
}

int brood_openat(int directory, const char *path, int flags, mode_t mode) {
    const bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    struct operation operation = {.code = OPERATION_OPEN,
                                  .fd = directory,
                                  .flags = flags | O_CLOEXEC,
                                  .path = {.name = path, .mode = creates ? mode & ALLPERMS : 0}};
    return brood__perform_at(&operation, __func__);
}

int brood_pipe(int ends[2]) {
    if (pipe2(ends, O_CLOEXEC) < 0) return brood__descriptor_created(-errno, KIND_PIPE);
    brood__descriptor_created(ends[0], KIND_PIPE);
    brood__descriptor_created(ends[1], KIND_PIPE);
    struct simulation *const simulation = this_simulation();
    return simulation ? brood__simulation_add_pair(simulation, ends, 0) : 0;
}

int brood_fsync(int fd) {
    return brood__perform(&(struct operation){.code = OPERATION_FSYNC, .fd = fd}, __func__);
}

int brood_fdatasync(int fd) {
    return brood__perform(&(struct operation){.code = OPERATION_FDATASYNC, .fd = fd}, __func__);
}

int brood_fallocate(int fd, int mode, off_t offset, off_t length) {
    struct operation operation = {
        .code = OPERATION_FALLOCATE, .fd = fd, .flags = mode, .range = {offset, length}};
    return brood__perform(&operation, __func__);
}

int brood_ftruncate(int fd, off_t length) {
    struct operation operation = {.code = OPERATION_TRUNCATE, .fd = fd, .range.length = length};
    return brood__perform(&operation, __func__);
}

int brood_fchmod(int fd, mode_t mode) {
    struct operation operation = {.code = OPERATION_CHMOD, .fd = fd, .path.mode = mode};
    return brood__perform(&operation, __func__);
}

int brood_statx(int directory, const char *path, int flags, unsigned mask, struct statx *status) {
    struct operation operation = {
        .code = OPERATION_STATX, .fd = directory, .flags = flags, .path = {path, mask, status}};
    return brood__perform_at(&operation, __func__);
}

int brood_rename(const char *from, const char *to) {
    return brood_renameat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int brood_renameat(int from_directory, const char *from, int to_directory, const char *to,
                   unsigned flags) {
    struct operation operation = {.code = OPERATION_RENAME,
                                  .fd = from_directory,
                                  .flags = (int)flags,
                                  .rename = {from, to, to_directory}};
    return brood__perform_pair(&operation, to_directory, __func__);
}

int brood_unlink(const char *path) {
    return brood_unlinkat(AT_FDCWD, path, 0);
}

int brood_unlinkat(int directory, const char *path, int flags) {
    struct operation operation = {
        .code = OPERATION_UNLINK, .fd = directory, .flags = flags, .path.name = path};
    return brood__perform_at(&operation, __func__);
}

int brood_mkdir(const char *path, mode_t mode) {
    return brood_mkdirat(AT_FDCWD, path, mode);
}

int brood_mkdirat(int directory, const char *path, mode_t mode) {
    struct operation operation = {
        .code = OPERATION_MKDIR, .fd = directory, .path = {.name = path, .mode = mode}};
    return brood__perform_at(&operation, __func__);
}

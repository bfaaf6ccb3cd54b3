// Opening files. Every open is made with O_NONBLOCK, so that no thread is ever stuck in one where
// a cancel cannot reach it; the waits that this skips are then made here.
#include "io/native/native.h"

#include <brood/scope.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

int brood__open_cached(int directory, const char *path, int flags) {
    static atomic_bool missing;
    if (load_relaxed(&missing) || running_on_valgrind()) return -EAGAIN;
    const struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_CACHED};
    const int fd = result_of(syscall(SYS_openat2, directory, path, &how, sizeof how));
    if (fd == -ENOSYS) store_relaxed(&missing, true);
    return fd >= 0 || fd == -ENOENT ? fd : -EAGAIN;
}

static int open_once(struct operation *operation) {
    const int flags = operation->flags;
    if (open_changes_files(flags)) return native_execute(operation);
    const int fd = brood__open_cached(operation->fd, operation->path.name, flags);
    return fd == -EAGAIN ? native_execute(operation) : fd;
}

// Whether a blocking open would have waited: for a FIFO's reader, or for a lease to be given up.
static bool would_have_waited(const struct operation *operation, int error) {
    if (error != -ENXIO) return error == -EAGAIN;
    struct stat status;
    return fstatat(operation->fd, operation->path.name, &status, 0) == 0 &&
           S_ISFIFO(status.st_mode);
}

// tee(2) consumes nothing, and returns 0 only from an empty pipe that has no writer.
static bool has_met_writer(int fifo) {
    if (has_events(fifo, POLLIN)) return true;
    int scratch[2];
    if (pipe2(scratch, O_CLOEXEC) < 0) return false;
    const bool met = tee(fifo, scratch[1], 1, SPLICE_F_NONBLOCK) != 0;
    close(scratch[0]);
    close(scratch[1]);
    return met;
}

// A writer that writes or leaves is announced; one that only opens has to be looked for.
static int await_writer(struct operation *operation, int fifo) {
    for (brood_time delay = 0; !has_met_writer(fifo);) {
        delay = longer_delay(delay);
        brood_scope pause;
        brood_scope_enter(&pause, delay);
        const int result = brood_scope_exit(&pause, native_await_one(operation, fifo, POLLIN));
        if (result < 0 && result != -ETIMEDOUT) return has_met_writer(fifo) ? 0 : result;
    }
    return 0;
}

static int open_blocking(struct operation *operation) {
    const int flags = operation->flags;
    operation->flags |= O_NONBLOCK;
    int fd = open_once(operation);
    for (brood_time delay = 0; would_have_waited(operation, fd); fd = open_once(operation)) {
        const int result = brood__operation_back_off(operation, &delay);
        if (result < 0) return result;
    }
    if (fd < 0) return brood__descriptor_created(fd, KIND_UNKNOWN);

    const int kind = brood__descriptor_classify(fd);
    brood__descriptor_created(fd, kind < 0 ? KIND_UNKNOWN : kind);
    int result = result_of(fcntl(fd, F_SETFL, flags & ~O_ASYNC));
    if (result == 0 && kind == KIND_PIPE && (flags & O_ACCMODE) == O_RDONLY) {
        result = await_writer(operation, fd);
    }
    if (result == 0) return fd;
    brood_close(fd);
    return result;
}

int brood__native_open(struct operation *operation) {
    const int flags = operation->flags;
    const int fd = flags & (O_NONBLOCK | O_DIRECTORY | O_PATH)
                       ? brood__descriptor_created(open_once(operation), KIND_UNKNOWN)
                       : open_blocking(operation);
    struct descriptor *const descriptor = descriptor_find(fd);
    if (descriptor && !(flags & O_DIRECT))
        store_relaxed(&descriptor->cached_reads, READS_PER_CHECK);
    return fd;
}

// Reads and writes of files that never wait on a peer.
//
// A read first takes what the page cache has, with RWF_NOWAIT, which is faster than any ring. The
// rest goes to the driver, with two exceptions that go to the pool. A ring does not lock the file's
// position, so calls through duplicates of a descriptor would overwrite each other. And it would
// give buffered writes, and reads that refuse RWF_NOWAIT, to a slower thread of its own.
#include "io/bare_system_call.h"
#include "io/native/native.h"
#include "io/parts.h"
#include "io/pool.h"

#include <sys/syscall.h>

// O_DIRECT makes even an RWF_NOWAIT read wait for the disk.
enum { SECTOR_SIZE = 512 };

static bool has_direct_flag(int fd) {
    const int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & O_DIRECT);
}

static bool is_direct(const struct operation *operation, size_t size) {
    if (size % SECTOR_SIZE != 0)
        return false; // an O_DIRECT read would fail without touching the disk
    _Atomic uint8_t *const credit = &operation->descriptor->cached_reads;
    uint8_t left = load_relaxed(credit);
    if (unlikely(left == 0)) {
        if (has_direct_flag(operation->fd)) return true;
        left = READS_PER_CHECK;
    }
    store_relaxed(credit, (uint8_t)(left - 1));
    return false;
}

// tmpfs refuses RWF_NOWAIT although it has no disk to wait for. Only its files have seals.
static bool is_in_memory(int fd) {
    return fcntl(fd, F_GET_SEALS) >= 0;
}

// Returns -EAGAIN if the read would wait, or -EOPNOTSUPP if the file system or an emulator cannot
// tell.
ALWAYS_INLINE int read_cached(struct operation *operation) {
    const struct transfer *const transfer = &operation->transfer;
    const int result = bare_system_call(SYS_preadv2, operation->fd, transfer->parts,
                                        transfer->count, transfer->offset, 0, RWF_NOWAIT);
    if (likely(result != -EOPNOTSUPP && result != -ENOSYS))
        return result == -EINTR ? -EAGAIN : result;
    return is_in_memory(operation->fd) ? brood__system_call(operation) : -EOPNOTSUPP;
}

static bool needs_wait(int result) {
    return result == -EAGAIN || result == -EOPNOTSUPP;
}

static int transfer_waiting(struct operation *operation, int first_result) {
    const bool suits_ring = operation->transfer.offset != AT_POSITION && first_result == -EAGAIN &&
                            (operation->code == OPERATION_READ || has_direct_flag(operation->fd));
    return suits_ring ? native_execute(operation) : brood__pool_execute(operation);
}

// Goes on after a first attempt that returned `result`, until the end, an error or a cancel.
NOINLINE static int finish(struct operation *operation, size_t size, int result, bool try_cache) {
    struct parts_cursor cursor = {.left = operation->transfer};
    int done = 0;
    for (;;) {
        if (needs_wait(result)) result = transfer_waiting(operation, result);
        operation->ended = result == 0;
        if (result <= 0) return done ? done : result;
        done += result;
        if ((size_t)done >= size || checkpoint(operation->task) < 0) return done;
        parts_advance(&cursor, (size_t)result);
        operation->transfer = parts_next(&cursor);
        if (size == BROOD_TRANSFER_MAX) {
            // The parts may hold more than one call can report.
            const struct iovec *const part = operation->transfer.parts;
            const size_t left = size - (size_t)done;
            cursor.rest =
                (struct iovec){part->iov_base, part->iov_len < left ? part->iov_len : left};
            operation->transfer = (struct transfer){&cursor.rest, 1, cursor.left.offset};
        }
        result = try_cache ? read_cached(operation) : -EAGAIN;
    }
}

// At the position, the descriptor may turn out to be no file. The result is then that of one read
// without waiting, which may be -EAGAIN.
int brood__native_read_file(struct operation *operation) {
    const size_t size = parts_size(&operation->transfer);
    const bool direct = is_direct(operation, size);
    const int result = direct ? -EAGAIN : read_cached(operation);
    if (likely((size_t)result == size) || (result <= 0 && !needs_wait(result))) return result;
    if (operation->transfer.offset == AT_POSITION &&
        brood__descriptor_classify(operation->fd) != KIND_FILE) {
        return needs_wait(result) ? -EAGAIN : result;
    }
    return finish(operation, size, result, !direct);
}

int brood__native_write_file(struct operation *operation) {
    const int result = is_in_memory(operation->fd) ? brood__system_call(operation) : -EAGAIN;
    return finish(operation, parts_size(&operation->transfer), result, false);
}

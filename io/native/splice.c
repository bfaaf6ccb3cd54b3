// sendfile and splice. A ring would give each a thread for as long as the peer stalls, so they are
// made on non-blocking sockets, between waits for readiness.
#include "io/native/native.h"
#include "io/pool.h"

#include <brood/errors.h>
#include <unistd.h>

// cachestat(2), from Linux 6.5, which older headers lack.
enum { CACHESTAT_SYSTEM_CALL = 451 };
struct cache_range {
    uint64_t offset, length;
};
struct cache_census {
    uint64_t cached, dirty, writing_back, evicted, recently_evicted;
};

// Bounds both the time that one call holds the worker and the pages that it has to look up.
enum { SENDFILE_STEP = 1024 * 1024 };

static bool is_cached(int file, uint64_t offset, uint64_t size) {
    const uint64_t page = (uint64_t)getpagesize();
    const struct cache_range range = {offset, size};
    struct cache_census census = {0};
    return syscall(CACHESTAT_SYSTEM_CALL, file, &range, &census, 0) == 0 &&
           census.cached > (offset + size - 1) / page - offset / page;
}

static int send_step(struct operation *operation) {
    if (is_cached(operation->splice.from, (uint64_t)operation->splice.offset,
                  operation->splice.size)) {
        return brood__call_without_sigpipe(operation);
    }
    // Room that appears while the task waits for the pool is not announced again.
    for (;;) {
        const int result = brood__pool_execute(operation);
        if (result != -EAGAIN) return result;
        const int ready = brood__native_until_ready(operation, operation->fd, POLLOUT);
        if (ready < 0) return ready;
    }
}

int brood__native_sendfile(struct operation *operation) {
    const int flags = brood__make_nonblocking(operation->fd);
    if (flags < 0) return flags;
    if (operation->splice.size > SENDFILE_STEP) operation->splice.size = SENDFILE_STEP;
    return brood__native_retry(operation, send_step);
}

static int prepare_end(int fd) {
    const int kind = brood__descriptor_classify(fd);
    if (kind == KIND_SOCKET) return brood__make_nonblocking(fd);
    if (kind == KIND_PIPE || kind < 0) return kind;
    return brood_fail(-EINVAL, "descriptor %d cannot be spliced: it is no pipe or socket", fd);
}

int brood__native_splice(struct operation *operation) {
    int result = prepare_end(operation->splice.from);
    if (result >= 0) result = prepare_end(operation->fd);
    while (result >= 0) {
        result = brood__call_without_sigpipe(operation);
        if (result != -EAGAIN) break;
        result = brood__native_until_ready(operation, operation->splice.from, POLLIN);
        if (result == 0) result = brood__native_until_ready(operation, operation->fd, POLLOUT);
        if (result == 0) result = checkpoint(operation->task);
    }
    return result;
}

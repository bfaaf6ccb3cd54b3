// What the io_uring and epoll drivers share: how each operation is best done on a real kernel.
//
// Whatever cannot block is tried at once, on the task's own stack. What is left goes to the two
// things that each driver provides: executing an operation, and waiting for readiness.
#pragma once
#include "core/valgrind.h"
#include "io/operation.h"

struct native_driver {
    struct io_driver io;
    // Does an accept, a receive, a send, or a file call that may touch the disk, waiting as needed.
    int (*execute)(struct operation *operation);
    // Waits until one of `set` may be ready. The caller has just found that none is, and will look
    // again. Negative descriptors are skipped. Returns 0 or an error.
    int (*await)(struct operation *operation, const struct pollfd *set, size_t count);
    bool has_ring;
    bool may_fall_back; // nobody asked for this kind of driver in particular
};

extern const struct driver_methods brood__uring_methods, brood__epoll_methods;

ALWAYS_INLINE struct native_driver *native_driver_of(const struct worker *worker) {
    return container_of(worker->driver, struct native_driver, io.base);
}

ALWAYS_INLINE int native_execute(struct operation *operation) {
    return native_driver_of(operation->worker)->execute(operation);
}

ALWAYS_INLINE int native_await(struct operation *operation, const struct pollfd *set,
                               size_t count) {
    const int result = operation_may_wait(operation);
    return result < 0 ? result : native_driver_of(operation->worker)->await(operation, set, count);
}

static inline int native_await_one(struct operation *operation, int fd, short events) {
    return native_await(operation, &(struct pollfd){.fd = fd, .events = events}, 1);
}

// Returns POLLIN or POLLOUT: what a transfer waits for.
static inline short native_direction(const struct operation *operation) {
    switch (operation->code) {
    case OPERATION_WRITE:
    case OPERATION_SEND:
    case OPERATION_SEND_ZERO_COPY:
    case OPERATION_SENDMSG:
    case OPERATION_SENDFILE:
        return POLLOUT;
    default:
        return POLLIN;
    }
}

// Returns whether `fd` has one of `events`, an error or a hang-up right now.
static inline bool has_events(int fd, short events) {
    struct pollfd entry = {.fd = fd, .events = events};
    int ready = 0;
    while ((ready = poll(&entry, 1, 0)) < 0 && errno == EINTR) continue;
    return ready > 0;
}

// The `perform` of both drivers.
int brood__native_perform(struct operation *operation);

// Repeats `attempt`, which never waits on a peer, while it returns -EAGAIN.
int brood__native_retry(struct operation *operation, int (*attempt)(struct operation *operation));

// Waits until `fd` has one of `events`, an error or a hang-up. Returns 0 or an error.
int brood__native_until_ready(struct operation *operation, int fd, short events);

// Is brood__system_call(), for a write that has no way to ask for no SIGPIPE.
int brood__call_without_sigpipe(struct operation *operation);

// Sets O_NONBLOCK. Returns the flags from before, or an error.
int brood__make_nonblocking(int fd);

// accept(2) has no flag for not waiting, so this sets O_NONBLOCK on the listener.
int brood__accept_without_waiting(struct operation *operation);

static inline bool open_changes_files(int flags) {
    return (flags & (O_CREAT | O_TRUNC)) || (flags & O_TMPFILE) == O_TMPFILE;
}

// Asking whether a file has O_DIRECT costs a third of a cached read, so the answer "no" is reused
// this often, which also bounds what a stale one can cost.
enum { READS_PER_CHECK = 32 };

// Opens a path if that takes no disk I/O. Returns the descriptor, -ENOENT, or -EAGAIN for "unsure".
int brood__open_cached(int directory, const char *path, int flags);

int brood__native_open(struct operation *operation);
int brood__native_statx(struct operation *operation);
int brood__native_transfer(struct operation *operation);
int brood__native_read_file(struct operation *operation);
int brood__native_write_file(struct operation *operation);
int brood__native_stream(struct operation *operation, enum descriptor_kind kind);
int brood__native_connect(struct operation *operation);
int brood__native_sendfile(struct operation *operation);
int brood__native_splice(struct operation *operation);

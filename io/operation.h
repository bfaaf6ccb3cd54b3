// One I/O call, described without reference to any driver. A public call fills in an operation on
// its own stack and passes it to operation_perform(), which holds the descriptor while the worker's
// driver carries it out.
#pragma once
#include "core/wait.h"
#include "io/descriptor.h"

#include <brood/file.h>
#include <brood/poll.h>
#include <brood/socket.h>

// Each names the member of `struct operation` that it uses, and what its `flags` are.
enum operation_code {
    OPERATION_OPEN,           // path; O_ flags
    OPERATION_READ,           // transfer; RWF_ flags
    OPERATION_WRITE,          // transfer; RWF_ flags
    OPERATION_FSYNC,          //
    OPERATION_FDATASYNC,      //
    OPERATION_FALLOCATE,      // range; FALLOC_FL_ flags
    OPERATION_TRUNCATE,       // range.length
    OPERATION_STATX,          // path; AT_ flags
    OPERATION_RENAME,         // rename; RENAME_ flags
    OPERATION_UNLINK,         // path; AT_ flags
    OPERATION_MKDIR,          // path
    OPERATION_LINK,           // rename; AT_ flags
    OPERATION_SYMLINK,        // rename, whose `from` is the target and whose `to` is under `fd`
    OPERATION_READLINK,       // readlink
    OPERATION_CHMOD,          // path.mode
    OPERATION_COPY,           // splice, whose offset is that of both files
    OPERATION_LIST,           // bytes, for getdents64(2)
    OPERATION_ACCEPT,         // accept
    OPERATION_CONNECT,        // connect
    OPERATION_RECV,           // bytes; MSG_ flags, never MSG_WAITALL
    OPERATION_RECV_ALLOCATED, // bytes; a positive result leaves a brood_allocate()d buffer there
    OPERATION_RECVMSG,        // message; as OPERATION_RECV
    OPERATION_SEND,           // bytes; MSG_ flags
    OPERATION_SEND_ZERO_COPY, // as OPERATION_SEND, which a driver may do instead
    OPERATION_SENDMSG,        // message; MSG_ flags
    OPERATION_SHUTDOWN,       // SHUT_ value
    OPERATION_SENDFILE,       // splice
    OPERATION_SPLICE,         // splice, without its offset
    OPERATION_POLL,           // poll; `fd` is unused
};

// A transfer's offset when it uses the file's position.
#define AT_POSITION ((off_t)-1)

struct transfer {
    const struct iovec *parts;
    int count;
    off_t offset;
};

struct operation {
    enum operation_code code;
    int fd; // for a path, its directory
    int flags;

    bool ended; // a driver may say that a read or a listing has met its end

    // Set while it runs, on its worker.
    bool parked;  // in brood__operation_park()
    bool closed;  // brood_close() has reached a descriptor that it holds
    bool stopped; // and that ended its park

    union {
        struct transfer transfer;
        struct {
            void *buffer;
            size_t size;
        } bytes;
        struct {
            const char *name;
            unsigned mode; // or statx's mask
            struct statx *status;
        } path;
        struct {
            const char *from, *to;
            int to_directory;
        } rename;
        struct {
            const char *name;
            char *target;
            size_t size;
        } readlink;
        struct {
            off_t offset, length;
        } range;
        struct {
            struct sockaddr *address;
            socklen_t *length;
        } accept;
        struct {
            const struct sockaddr *address;
            socklen_t length;
        } connect;
        struct msghdr *message;
        struct {
            int from;
            off_t offset;
            size_t size;
        } splice;
        struct {
            struct pollfd *set;
            size_t count;
        } poll;
    };

    struct worker *worker;
    struct descriptor *descriptor; // of `fd`, unless that is AT_FDCWD or unused
    struct task *task;
};

// What every driver in io/ begins with.
struct io_driver {
    struct driver base;
    // Carries out an operation on its task's stack, parking as needed. The task was not cancelled
    // at the start, and the operation's descriptors are held. Returns the call's result.
    int (*perform)(struct operation *operation);
    unsigned feeds; // receivers and acceptors that are open on this worker
};

ALWAYS_INLINE struct io_driver *io_driver_of(const struct worker *worker) {
    return container_of(worker->driver, struct io_driver, base);
}

// Makes the error of a step in opening a driver, naming the limit if one was hit. Returns `code`.
int brood__driver_fail(const char *step, int code);

// Stops the process if a driver that is being closed is still in use.
void brood__io_driver_check_idle(const struct io_driver *driver);

// Binds the operation to the calling task. `caller` is the public function's name.
ALWAYS_INLINE void operation_begin(struct operation *operation, const char *caller) {
    operation->task = require_task(caller);
    operation->worker = operation->task->worker;
}

// Passes a checkpoint, then has the driver carry the operation out. Other tasks may run at the
// checkpoint, so the descriptors must be held already.
ALWAYS_INLINE int operation_dispatch(struct operation *operation) {
    const int result = checkpoint(operation->task);
    if (unlikely(result < 0)) return result;
    if (unlikely(operation->closed)) return -EBADF;
    return io_driver_of(operation->worker)->perform(operation);
}

// Returns why a descriptor could not be held, unless the task is cancelled anyway.
int brood__operation_refuse(struct operation *operation, int error);

// Runs `perform` on a begun operation while holding its `fd`.
ALWAYS_INLINE int operation_holding(struct operation *operation,
                                    int (*perform)(struct operation *operation)) {
    struct hold hold;
    int result = hold_take(&hold, operation, operation->fd);
    if (unlikely(result < 0)) return brood__operation_refuse(operation, result);
    operation->descriptor = hold.descriptor;
    result = perform(operation);
    hold_drop(&hold);
    return result;
}

// The whole of a call on one descriptor.
ALWAYS_INLINE int operation_perform(struct operation *operation, const char *caller) {
    operation_begin(operation, caller);
    return operation_holding(operation, operation_dispatch);
}

// The same, out of line. Every return after a system call is mispredicted, so the hottest calls
// save themselves this frame.
int brood__perform(struct operation *operation, const char *caller);

// The same for a call whose descriptor is a directory or AT_FDCWD.
int brood__perform_at(struct operation *operation, const char *caller);

// The same for a rename, a link, a sendfile or a splice, which holds `other` too.
int brood__perform_pair(struct operation *operation, int other, const char *caller);

// Returns 0 if the operation may start a wait, else -EBADF or -ENOMEM.
ALWAYS_INLINE int operation_may_wait(const struct operation *operation) {
    return unlikely(operation->closed) ? -EBADF : may_wait(operation->task);
}

// Is brood__park(), except that a close runs `abort` too, and then the result is -EBADF.
int brood__operation_park(struct operation *operation, abort_hook abort, void *arg);

// One of the operation's descriptors has been closed: ends its park, if it can be ended.
void brood__operation_interrupt(struct operation *operation);

// Returns why the operation must not go on, -ECANCELED or -EBADF, or else 0. Never switches.
int brood__operation_notice(struct operation *operation);

// Sleeps between attempts at something that the kernel cannot announce, a little longer each time.
// `*delay` starts at 0. Returns 0, -ECANCELED or -EBADF.
int brood__operation_back_off(struct operation *operation, brood_time *delay);

// Returns the delay that follows `delay` in that series.
static inline brood_time longer_delay(brood_time delay) {
    return time_min(2 * delay + BROOD_US(250), BROOD_MS(20));
}

// Makes the one system call that the operation describes; a socket's never waits.
int brood__system_call(struct operation *operation);

ALWAYS_INLINE int result_of(long returned) {
    return unlikely(returned < 0) ? -errno : (int)returned;
}

ALWAYS_INLINE size_t transfer_size(size_t size) {
    return size < BROOD_TRANSFER_MAX ? size : BROOD_TRANSFER_MAX;
}

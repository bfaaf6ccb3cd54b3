// Each operation as the plain system call that it stands for.
#include "io/bare_system_call.h"
#include "io/operation.h"

#include <brood/errors.h>
#include <brood/memory.h>
#include <dirent.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

ALWAYS_INLINE int move_bytes(long number, const struct operation *operation, int flags) {
    return bare_system_call(number, operation->fd, operation->bytes.buffer,
                            (long)operation->bytes.size, operation->flags | flags | MSG_DONTWAIT, 0,
                            0);
}

static int receive_allocated(struct operation *operation) {
    operation->bytes.buffer = brood_allocate(operation->bytes.size);
    if (!operation->bytes.buffer) return brood_fail(-ENOMEM, "out of memory for a receive buffer");
    const int received = move_bytes(SYS_recvfrom, operation, 0);
    if (received <= 0) brood_release(operation->bytes.buffer, operation->bytes.size);
    return received;
}

// Looks for the end at once, which saves most directories a second trip to the pool.
static long list(struct operation *operation) {
    char *const buffer = operation->bytes.buffer;
    const long listed = getdents64(operation->fd, buffer, operation->bytes.size);
    const size_t room = operation->bytes.size - (size_t)listed;
    if (listed <= 0 || room < sizeof(struct dirent64)) return listed;
    const long more = getdents64(operation->fd, buffer + listed, room);
    operation->ended = more == 0;
    return more > 0 ? listed + more : listed;
}

static long call(struct operation *operation) {
    const int fd = operation->fd;
    const int flags = operation->flags;
    const struct transfer *const transfer = &operation->transfer;
    switch (operation->code) {
    case OPERATION_OPEN:
        return openat(fd, operation->path.name, flags, operation->path.mode);
    case OPERATION_READ:
        return preadv2(fd, transfer->parts, transfer->count, transfer->offset, flags);
    case OPERATION_WRITE:
        return pwritev2(fd, transfer->parts, transfer->count, transfer->offset, flags);
    case OPERATION_FSYNC:
        return fsync(fd);
    case OPERATION_FDATASYNC:
        return fdatasync(fd);
    case OPERATION_FALLOCATE:
        return fallocate(fd, flags, operation->range.offset, operation->range.length);
    case OPERATION_TRUNCATE:
        return ftruncate(fd, operation->range.length);
    case OPERATION_STATX:
        return statx(fd, operation->path.name, flags, operation->path.mode, operation->path.status);
    case OPERATION_RENAME:
        return renameat2(fd, operation->rename.from, operation->rename.to_directory,
                         operation->rename.to, flags);
    case OPERATION_UNLINK:
        return unlinkat(fd, operation->path.name, flags);
    case OPERATION_MKDIR:
        return mkdirat(fd, operation->path.name, operation->path.mode);
    case OPERATION_LINK:
        return linkat(fd, operation->rename.from, operation->rename.to_directory,
                      operation->rename.to, flags);
    case OPERATION_SYMLINK:
        return symlinkat(operation->rename.from, fd, operation->rename.to);
    case OPERATION_READLINK:
        return readlinkat(fd, operation->readlink.name, operation->readlink.target,
                          operation->readlink.size);
    case OPERATION_CHMOD:
        return fchmod(fd, operation->path.mode);
    case OPERATION_COPY:
        return copy_file_range(operation->splice.from, &(off_t){operation->splice.offset}, fd,
                               &(off_t){operation->splice.offset}, operation->splice.size, 0);
    case OPERATION_LIST:
        return list(operation);
    case OPERATION_ACCEPT:
        return accept4(fd, operation->accept.address, operation->accept.length, SOCK_CLOEXEC);
    case OPERATION_CONNECT:
        return connect(fd, operation->connect.address, operation->connect.length);
    case OPERATION_RECVMSG:
        return recvmsg(fd, operation->message, flags | MSG_DONTWAIT);
    case OPERATION_SENDMSG:
        return sendmsg(fd, operation->message, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
    case OPERATION_SHUTDOWN:
        return shutdown(fd, flags);
    case OPERATION_SENDFILE:
        return sendfile(fd, operation->splice.from, &(off_t){operation->splice.offset},
                        operation->splice.size);
    case OPERATION_SPLICE:
        return splice(operation->splice.from, NULL, fd, NULL, operation->splice.size,
                      SPLICE_F_MOVE | SPLICE_F_NONBLOCK);
    case OPERATION_POLL:
        return poll(operation->poll.set, operation->poll.count, 0);
    default:
        __builtin_unreachable();
    }
}

int brood__system_call(struct operation *operation) {
    switch (operation->code) {
    case OPERATION_RECV:
        return move_bytes(SYS_recvfrom, operation, 0);
    case OPERATION_RECV_ALLOCATED:
        return receive_allocated(operation);
    case OPERATION_SEND:
    case OPERATION_SEND_ZERO_COPY:
        return move_bytes(SYS_sendto, operation, MSG_NOSIGNAL);
    default:
        for (;;) {
            const int result = result_of(call(operation));
            if (likely(result != -EINTR)) return result;
        }
    }
}

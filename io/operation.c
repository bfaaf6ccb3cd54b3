#include "io/operation.h"

int brood__operation_refuse(struct operation *operation, int error) {
    return checkpoint(operation->task) < 0 ? -ECANCELED : error;
}

int brood__perform(struct operation *operation, const char *caller) {
    return operation_perform(operation, caller);
}

static int dispatch_at(struct operation *operation) {
    if (operation->fd == AT_FDCWD) return operation_dispatch(operation);
    return operation_holding(operation, operation_dispatch);
}

int brood__perform_at(struct operation *operation, const char *caller) {
    operation_begin(operation, caller);
    return dispatch_at(operation);
}

int brood__perform_pair(struct operation *operation, int other, const char *caller) {
    operation_begin(operation, caller);
    const bool paths = operation->code == OPERATION_RENAME || operation->code == OPERATION_LINK;
    if (paths && other == AT_FDCWD) return dispatch_at(operation);
    struct hold hold;
    int result = hold_take(&hold, operation, other);
    if (result < 0) return brood__operation_refuse(operation, result);
    result = paths ? dispatch_at(operation) : operation_holding(operation, operation_dispatch);
    hold_drop(&hold);
    return result;
}

// What a task dump says that the task waits for.
static const char *const names[] = {
    [OPERATION_OPEN] = "open",
    [OPERATION_READ] = "read",
    [OPERATION_WRITE] = "write",
    [OPERATION_FSYNC] = "fsync",
    [OPERATION_FDATASYNC] = "fdatasync",
    [OPERATION_FALLOCATE] = "fallocate",
    [OPERATION_TRUNCATE] = "ftruncate",
    [OPERATION_STATX] = "statx",
    [OPERATION_RENAME] = "rename",
    [OPERATION_UNLINK] = "unlink",
    [OPERATION_MKDIR] = "mkdir",
    [OPERATION_LINK] = "link",
    [OPERATION_SYMLINK] = "symlink",
    [OPERATION_READLINK] = "readlink",
    [OPERATION_CHMOD] = "fchmod",
    [OPERATION_COPY] = "file copy",
    [OPERATION_LIST] = "directory listing",
    [OPERATION_ACCEPT] = "accept",
    [OPERATION_CONNECT] = "connect",
    [OPERATION_RECV] = "recv",
    [OPERATION_RECV_ALLOCATED] = "recv",
    [OPERATION_RECVMSG] = "recvmsg",
    [OPERATION_SEND] = "send",
    [OPERATION_SEND_ZERO_COPY] = "zero-copy send",
    [OPERATION_SENDMSG] = "sendmsg",
    [OPERATION_SHUTDOWN] = "shutdown",
    [OPERATION_SENDFILE] = "sendfile",
    [OPERATION_SPLICE] = "splice",
    [OPERATION_POLL] = "poll",
};

int brood__operation_park(struct operation *operation, abort_hook abort, void *arg) {
    operation->parked = true;
    operation->stopped = false;
    operation->task->descriptor = operation->descriptor ? operation->fd : -1;
    const int result = brood__park(operation->task, names[operation->code], abort, arg);
    operation->task->descriptor = -1;
    operation->parked = false;
    return operation->stopped ? -EBADF : result;
}

void brood__operation_interrupt(struct operation *operation) {
    operation->closed = true;
    if (!operation->parked) return;
    struct task *const task = operation->task;
    const abort_hook abort = task->abort;
    if (!abort) return; // woken, or already asked to stop
    task->abort = NULL;
    operation->stopped = abort(task->abort_arg);
    if (operation->stopped) wake_local(task);
}

int brood__operation_notice(struct operation *operation) {
    const int result = brood__notice(operation->task);
    return result == 0 && operation->closed ? -EBADF : result;
}

int brood__operation_back_off(struct operation *operation, brood_time *delay) {
    *delay = longer_delay(*delay);
    const int result = brood_sleep(*delay);
    return result == 0 && operation->closed ? -EBADF : result;
}

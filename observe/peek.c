// The system calls are made directly, so that sanitizers do not judge the bytes that are copied.
#include "observe/peek.h"

#include <brood/errors.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int brood__peeker_open(struct peeker *peeker) {
    *peeker = (struct peeker){.thread = gettid()};
    char probe = 0;
    if (PEEK(peeker, &probe, "")) return 0;
    peeker->piped = pipe2(peeker->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
    if (peeker->piped) return 0;
    return brood_fail(-errno, "cannot open a pipe to inspect tasks: %s (see RLIMIT_NOFILE)",
                      strerrordesc_np(errno));
}

void brood__peeker_close(const struct peeker *peeker) {
    if (!peeker->piped) return;
    close(peeker->pipe[0]);
    close(peeker->pipe[1]);
}

bool brood__peek(const struct peeker *peeker, void *copy, const void *original, size_t size) {
    if (peeker->piped) {
        const long written = syscall(SYS_write, peeker->pipe[1], original, size);
        return written > 0 && syscall(SYS_read, peeker->pipe[0], copy, size) == (long)size;
    }
    const struct iovec to = {copy, size};
    const struct iovec from = {(void *)original, size};
    return syscall(SYS_process_vm_readv, peeker->thread, &to, 1UL, &from, 1UL, 0UL) == (long)size;
}

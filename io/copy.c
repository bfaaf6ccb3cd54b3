// Copying a file. The kernel copies as much as it will, and reads and writes do the rest: those
// find the true end, since copy_file_range(2) takes some generated files for empty.
#include "io/operation.h"

#include <brood/errors.h>
#include <brood/memory.h>

// A step cannot be cancelled, so its size bounds how late a deadline is noticed.
enum { KERNEL_STEP = 8 * 1024 * 1024, BUFFER_SIZE = 64 * 1024 };

// Whether the kernel cannot copy between these two files, or a system call filter will not let it.
static bool is_refusal(int result) {
    return result == -EXDEV || result == -EINVAL || result == -EOPNOTSUPP || result == -ENOSYS ||
           result == -EPERM;
}

static int copy_in_kernel(struct operation *operation) {
    for (;;) {
        const int result = operation_dispatch(operation);
        if (result < 0) return is_refusal(result) ? 0 : result;
        operation->splice.offset += result;
        if (result < KERNEL_STEP) return 0;
    }
}

static int copy_through_buffer(int from, int to, off_t *offset) {
    char *const buffer = brood_allocate(BUFFER_SIZE);
    if (!buffer) return brood_fail(-ENOMEM, "out of memory for copying a file");
    int result = 0;
    while (result == 0 && (result = brood_pread(from, buffer, BUFFER_SIZE, *offset)) > 0) {
        size_t written = 0;
        result = brood_pwrite_all(to, buffer, (size_t)result, *offset, &written);
        *offset += (off_t)written;
    }
    brood_release(buffer, BUFFER_SIZE);
    return result;
}

// Both descriptors stay held between the steps, so that neither number can be reused.
static int copy(struct operation *operation) {
    struct hold source;
    int result = hold_take(&source, operation, operation->splice.from);
    if (result < 0) return brood__operation_refuse(operation, result);
    result = copy_in_kernel(operation);
    if (result == 0) {
        result =
            copy_through_buffer(operation->splice.from, operation->fd, &operation->splice.offset);
    }
    hold_drop(&source);
    return result;
}

int brood_copy_file(int from, int to, off_t *copied) {
    struct operation operation = {
        .code = OPERATION_COPY, .fd = to, .splice = {.from = from, .size = KERNEL_STEP}};
    operation_begin(&operation, __func__);
    const int result = operation_holding(&operation, copy);
    if (copied) *copied = operation.splice.offset;
    return result;
}

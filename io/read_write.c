// The public reads and writes.
#include "io/parts.h"

#include <limits.h>

// A negative offset must not be taken for AT_POSITION.
static off_t explicit_offset(off_t offset) {
    return offset < 0 ? AT_POSITION - 1 : offset;
}

static int move_buffer(enum operation_code code, int fd, const void *buffer, size_t size,
                       off_t offset, const char *caller) {
    if (offset < AT_POSITION) return -EINVAL;
    const struct iovec part = {(void *)buffer, transfer_size(size)};
    struct operation operation = {.code = code, .fd = fd, .transfer = {&part, 1, offset}};
    return operation_perform(&operation, caller);
}

static bool is_valid(struct transfer transfer) {
    return transfer.offset >= AT_POSITION && transfer.count >= 0 && transfer.count <= IOV_MAX;
}

static int move_parts(enum operation_code code, int fd, struct transfer transfer,
                      const char *caller) {
    if (!is_valid(transfer)) return -EINVAL;
    return brood__perform(&(struct operation){.code = code, .fd = fd, .transfer = transfer},
                          caller);
}

struct whole_transfer {
    struct operation operation;
    size_t moved;
};

static int move_until_done(struct operation *operation) {
    struct parts_cursor cursor = {.left = operation->transfer};
    parts_advance(&cursor, 0);
    if (cursor.left.count == 0) return checkpoint(operation->task);
    while (cursor.left.count > 0) {
        operation->transfer = parts_next(&cursor);
        const int result = operation_dispatch(operation);
        if (result < 0) return result;
        container_of(operation, struct whole_transfer, operation)->moved += (size_t)result;
        if (result == 0 || operation->ended)
            return operation->code == OPERATION_READ ? -ENODATA : -EIO;
        parts_advance(&cursor, (size_t)result);
    }
    return 0;
}

static int move_all(enum operation_code code, int fd, struct transfer transfer, size_t *moved,
                    const char *caller) {
    struct whole_transfer whole = {.operation = {.code = code, .fd = fd, .transfer = transfer}};
    operation_begin(&whole.operation, caller);
    const int result =
        is_valid(transfer) ? operation_holding(&whole.operation, move_until_done) : -EINVAL;
    if (moved) *moved = whole.moved;
    return result;
}

static int move_whole_buffer(enum operation_code code, int fd, const void *buffer, size_t size,
                             off_t offset, size_t *moved, const char *caller) {
    const struct iovec part = {(void *)buffer, size};
    return move_all(code, fd, (struct transfer){&part, 1, offset}, moved, caller);
}

int brood_read(int fd, void *buffer, size_t size) {
    return move_buffer(OPERATION_READ, fd, buffer, size, AT_POSITION, __func__);
}

int brood_write(int fd, const void *buffer, size_t size) {
    return move_buffer(OPERATION_WRITE, fd, buffer, size, AT_POSITION, __func__);
}

int brood_pread(int fd, void *buffer, size_t size, off_t offset) {
    return move_buffer(OPERATION_READ, fd, buffer, size, explicit_offset(offset), __func__);
}

int brood_pwrite(int fd, const void *buffer, size_t size, off_t offset) {
    return move_buffer(OPERATION_WRITE, fd, buffer, size, explicit_offset(offset), __func__);
}

int brood_readv(int fd, const struct iovec *parts, int count) {
    return move_parts(OPERATION_READ, fd, (struct transfer){parts, count, AT_POSITION}, __func__);
}

int brood_writev(int fd, const struct iovec *parts, int count) {
    return move_parts(OPERATION_WRITE, fd, (struct transfer){parts, count, AT_POSITION}, __func__);
}

int brood_preadv(int fd, const struct iovec *parts, int count, off_t offset) {
    const struct transfer transfer = {parts, count, explicit_offset(offset)};
    return move_parts(OPERATION_READ, fd, transfer, __func__);
}

int brood_pwritev(int fd, const struct iovec *parts, int count, off_t offset) {
    const struct transfer transfer = {parts, count, explicit_offset(offset)};
    return move_parts(OPERATION_WRITE, fd, transfer, __func__);
}

int brood_read_exact(int fd, void *buffer, size_t size, size_t *received) {
    return move_whole_buffer(OPERATION_READ, fd, buffer, size, AT_POSITION, received, __func__);
}

int brood_pread_exact(int fd, void *buffer, size_t size, off_t offset, size_t *received) {
    return move_whole_buffer(OPERATION_READ, fd, buffer, size, explicit_offset(offset), received,
                             __func__);
}

int brood_write_all(int fd, const void *buffer, size_t size, size_t *written) {
    return move_whole_buffer(OPERATION_WRITE, fd, buffer, size, AT_POSITION, written, __func__);
}

int brood_pwrite_all(int fd, const void *buffer, size_t size, off_t offset, size_t *written) {
    return move_whole_buffer(OPERATION_WRITE, fd, buffer, size, explicit_offset(offset), written,
                             __func__);
}

int brood_writev_all(int fd, const struct iovec *parts, int count, size_t *written) {
    return move_all(OPERATION_WRITE, fd, (struct transfer){parts, count, AT_POSITION}, written,
                    __func__);
}

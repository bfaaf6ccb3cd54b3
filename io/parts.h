// Progress through a caller's array of buffers, which is never written to.
#pragma once
#include "io/operation.h"

struct parts_cursor {
    struct transfer left; // from the first part that is not finished
    size_t skip;          // how much of that part is
    struct iovec rest;
};

// Returns the sum of the parts' lengths, up to BROOD_TRANSFER_MAX.
static inline size_t parts_size(const struct transfer *transfer) {
    size_t size = 0;
    for (int part = 0; part < transfer->count; part++) {
        size = transfer_size(size + transfer_size(transfer->parts[part].iov_len));
    }
    return size;
}

// Passes `bytes`, and any empty parts after them.
static inline void parts_advance(struct parts_cursor *cursor, size_t bytes) {
    struct transfer *const left = &cursor->left;
    if (left->offset != AT_POSITION) left->offset += (off_t)bytes;
    cursor->skip += bytes;
    for (; left->count > 0 && cursor->skip >= left->parts->iov_len; left->parts++, left->count--) {
        cursor->skip -= left->parts->iov_len;
    }
}

// Returns what to transfer next: all that is left, or just the rest of an unfinished part.
static inline struct transfer parts_next(struct parts_cursor *cursor) {
    if (cursor->skip == 0) return cursor->left;
    const struct iovec *const part = cursor->left.parts;
    cursor->rest =
        (struct iovec){(char *)part->iov_base + cursor->skip, part->iov_len - cursor->skip};
    return (struct transfer){&cursor->rest, 1, cursor->left.offset};
}

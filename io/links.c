// The public calls on hard and symbolic links.
#include "io/operation.h"

int brood_linkat(int from_directory, const char *from, int to_directory, const char *to,
                 int flags) {
    struct operation operation = {.code = OPERATION_LINK,
                                  .fd = from_directory,
                                  .flags = flags,
                                  .rename = {from, to, to_directory}};
    return brood__perform_pair(&operation, to_directory, __func__);
}

int brood_symlinkat(const char *target, int directory, const char *path) {
    struct operation operation = {
        .code = OPERATION_SYMLINK, .fd = directory, .rename = {.from = target, .to = path}};
    return brood__perform_at(&operation, __func__);
}

int brood_readlinkat(int directory, const char *path, char *target, size_t size) {
    struct operation operation = {.code = OPERATION_READLINK,
                                  .fd = directory,
                                  .readlink = {path, target, transfer_size(size)}};
    const int length = brood__perform_at(&operation, __func__);
    if (length < 0) return length;
    if ((size_t)length == size) return -ERANGE;
    target[length] = '\0';
    return length;
}

#include "file_cache.h"
#include "media_type.h"
#include "path.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { SLOTS_PER_WORKER = 1024, SMALL_FILE_MAX = 15 * 1024 };

// A path has one slot for each worker, and takes it over from whatever was there.
struct file_cache {
    size_t slot_count;
    struct file *slots[];
};

struct file_cache *file_cache_create(unsigned workers) {
    const size_t slot_count = (size_t)workers * SLOTS_PER_WORKER;
    struct file_cache *cache = calloc(1, sizeof *cache + slot_count * sizeof *cache->slots);
    if (cache != NULL) cache->slot_count = slot_count;
    return cache;
}

void file_cache_destroy(struct file_cache *cache) {
    for (size_t i = 0; i < cache->slot_count; i++) file_release(cache->slots[i]);
    free(cache);
}

void file_release(struct file *file) {
    if (file == NULL || --file->references > 0) return;
    if (file->fd >= 0) brood_close(file->fd);
    free(file);
}

static void describe(struct file *file, const char *path, const struct statx *status) {
    snprintf(file->tag, sizeof file->tag, "\"%llx.%x-%llx\"", status->stx_mtime.tv_sec,
             status->stx_mtime.tv_nsec, status->stx_size);
    format_date(file->modified, status->stx_mtime.tv_sec);
    snprintf(file->fields, sizeof file->fields,
             "Content-Type: %s\r\nLast-Modified: %s\r\nETag: %s\r\nAccept-Ranges: bytes\r\n",
             media_type(path), file->modified, file->tag);
}

static int load(struct file **loaded, const char *path, int fd) {
    struct statx status;
    int result = brood_statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_SIZE | STATX_MTIME, &status);
    if (result < 0) return result;
    if (!S_ISREG(status.stx_mode)) return S_ISDIR(status.stx_mode) ? -EISDIR : -ENXIO;

    const bool small = status.stx_size <= SMALL_FILE_MAX;
    struct file *file = malloc(sizeof *file + strlen(path) + 1 + (small ? status.stx_size : 0));
    if (file == NULL) return -ENOMEM;
    *file = (struct file){.size = status.stx_size, .fd = small ? -1 : fd, .references = 1};
    describe(file, path, &status);
    char *bytes = stpcpy(file->path, path) + 1;
    if (small) {
        file->bytes = bytes;
        result = brood_pread_exact(fd, bytes, file->size, 0, NULL);
    }
    if (result == 0)
        *loaded = file;
    else
        free(file);
    return result;
}

static int open_file(struct file **file, int root, const char *path) {
    const brood_time now = brood_now();
    const int fd = open_beneath(root, path);
    if (fd < 0) return fd;
    const int result = load(file, path, fd);
    if (result == 0) (*file)->opened = now;
    if (result != 0 || (*file)->fd < 0) brood_close(fd);
    return result;
}

static bool holds(const struct file *file, const char *path) {
    return file != NULL && strcmp(file->path, path) == 0;
}

int file_get(const struct server *server, const char *path, brood_time since, struct file **file) {
    const size_t index = XXH3_64bits(path, strlen(path)) % SLOTS_PER_WORKER;
    struct file **slot = &server->files->slots[brood_worker_index() * SLOTS_PER_WORKER + index];
    // Let the other requests that are waiting for this worker note their arrival first.
    if (holds(*slot, path) && (*slot)->opened <= since && brood_yield() < 0) return -ECANCELED;
    if (holds(*slot, path) && (*slot)->opened > since) {
        *file = *slot;
        (*file)->references++;
        return 0;
    }
    const int result = open_file(file, server->root, path);
    if (result == 0 && (*file)->fd < 0) {
        file_release(*slot);
        *slot = *file;
        (*file)->references++;
    }
    return result;
}

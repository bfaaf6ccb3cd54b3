#include "listing.h"

#include "path.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The names that one pass accepts lie strictly between these. An empty ceiling is no limit.
struct bounds {
    struct text floor, ceiling;
};

size_t listing_size(const struct listing *listing) {
    return listing->storage.length + listing->count * 2 * sizeof(char *); // qsort copies the index
}

void listing_free(struct listing *listing) {
    free(listing->names);
    text_free(&listing->storage);
    *listing = (struct listing){0};
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

// Sorts an index of every `stride`th name, and returns its length.
static size_t sort(struct listing *listing, size_t stride) {
    const size_t count = (listing->count + stride - 1) / stride;
    listing->names = must_reallocate(listing->names, count * sizeof *listing->names);
    const char *name = listing->storage.bytes;
    for (size_t i = 0; i < listing->count; i++, name += strlen(name) + 1) {
        if (i % stride == 0) listing->names[i / stride] = name;
    }
    qsort(listing->names, count, sizeof *listing->names, compare_names);
    return count;
}

// Lowers the ceiling so that about a quarter of the names are left for a later pass.
static void shed_highest(struct listing *listing, struct bounds *bounds) {
    const size_t samples = sort(listing, 1 + listing->count / 1024);
    text_set_length(&bounds->ceiling, 0);
    text_add_string(&bounds->ceiling, listing->names[samples * 3 / 4]);
    listing->partial = true;

    char *const start = listing->storage.bytes;
    char *kept = start;
    for (const char *name = start; name < start + listing->storage.length;) {
        const size_t size = strlen(name) + 1;
        if (strcmp(name, bounds->ceiling.bytes) < 0) {
            memmove(kept, name, size);
            kept += size;
        } else {
            listing->count--;
        }
        name += size;
    }
    text_set_length(&listing->storage, (size_t)(kept - start));
}

static void offer(struct listing *listing, const struct bounds *bounds, const char *name,
                  int type) {
    const size_t start = listing->storage.length;
    text_add_string(&listing->storage, name);
    if (type == DT_DIR) text_add_string(&listing->storage, "/");
    const char *key = listing->storage.bytes + start;
    const bool wanted = (bounds->floor.length == 0 || strcmp(key, bounds->floor.bytes) > 0) &&
                        (bounds->ceiling.length == 0 || strcmp(key, bounds->ceiling.bytes) < 0);
    if (wanted) {
        text_add(&listing->storage, "", 1);
        listing->count++;
    } else {
        text_set_length(&listing->storage, start);
    }
}

// What cannot be examined counts as a file, so that the attempt to open it reports the cause.
static int type_of(const brood_directory *directory, const brood_directory_entry *entry) {
    if (entry->type != DT_UNKNOWN) return entry->type;
    struct statx status;
    const int result = brood_statx(brood_directory_descriptor(directory), entry->name,
                                   AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status);
    return result < 0 ? DT_REG : IFTODT(status.stx_mode);
}

static int scan(struct listing *listing, brood_directory *directory, struct bounds *bounds,
                size_t budget) {
    brood_directory_entry entry;
    int result;
    while ((result = brood_directory_read(directory, &entry)) > 0) {
        const int type = type_of(directory, &entry);
        if (type == DT_REG || type == DT_DIR) offer(listing, bounds, entry.name, type);
        if (listing_size(listing) > budget) shed_highest(listing, bounds);
    }
    return result;
}

int listing_read(struct listing *listing, const char *path, int flags, size_t budget) {
    struct bounds bounds = {0};
    if (listing->count > 0) text_add_string(&bounds.floor, listing->names[listing->count - 1]);
    text_set_length(&listing->storage, 0);
    listing->count = 0;
    listing->partial = false;

    brood_directory *directory = NULL;
    int result = path_open_directory(&directory, path, flags);
    if (result == 0) {
        result = scan(listing, directory, &bounds, budget);
        brood_directory_close(directory);
    }
    if (result == 0) {
        sort(listing, 1);
    } else {
        listing_free(listing);
    }
    text_free(&bounds.floor);
    text_free(&bounds.ceiling);
    return result;
}

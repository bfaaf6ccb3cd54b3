#include "listing.h"

#include "entries.h"
#include "path.h"

#include <dirent.h>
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

static void offer(struct listing *listing, const struct bounds *bounds, const struct entry *entry) {
    const size_t start = listing->storage.length;
    text_add_string(&listing->storage, entry->name);
    if (entry->type == DT_DIR) text_add_string(&listing->storage, "/");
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

static int offer_all(struct listing *listing, int directory, struct bounds *bounds, size_t budget) {
    struct entries *entries = entries_open(directory);
    struct entry entry;
    int result;
    while ((result = entries_next(entries, &entry)) > 0) {
        if (entry.type == DT_REG || entry.type == DT_DIR) offer(listing, bounds, &entry);
        if (listing_size(listing) > budget) shed_highest(listing, bounds);
    }
    entries_close(entries);
    return result;
}

int listing_read(struct listing *listing, const char *path, int flags, size_t budget) {
    struct bounds bounds = {0};
    if (listing->count > 0) text_add_string(&bounds.floor, listing->names[listing->count - 1]);
    text_set_length(&listing->storage, 0);
    listing->count = 0;
    listing->partial = false;

    const int directory = path_open(path, O_RDONLY | O_DIRECTORY | flags);
    const int result = directory < 0 ? directory : offer_all(listing, directory, &bounds, budget);
    if (result == 0) {
        sort(listing, 1);
    } else {
        listing_free(listing);
    }
    text_free(&bounds.floor);
    text_free(&bounds.ceiling);
    return result;
}

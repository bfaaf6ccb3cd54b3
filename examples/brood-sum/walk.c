// The walk keeps no descriptor open between listings, and its stack is on the heap, so a tree may
// have any depth. Tasks list the next few subdirectories ahead of it, which keeps a cold disk busy.
#include "walk.h"

#include "listing.h"

#include <brood/file.h>
#include <brood/group.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    AHEAD_PER_LEVEL = 16,
    AHEAD_IN_ALL = 96,
    SMALL_BUDGET = 64 << 10, // for a listing made ahead, and the least for any
    LARGE_BUDGET = 24 << 20, // a level may take half of what the levels above it leave of this
};

struct level {
    struct level *parent;
    struct walker *walker;
    size_t path_length;
    size_t size_above; // of the listings of the levels above
    struct listing listing;
    size_t visited; // names dealt with
    int error;

    // Subdirectories listed ahead, oldest first.
    struct level *first_ahead, *last_ahead, *next_ahead;
    unsigned ahead_count;
    size_t scouted;       // names that were considered for this
    struct text own_path; // while this level is itself being listed ahead
    brood_event listed;
};

struct tour {
    struct walker *walker;
    brood_group scouts;
    unsigned ahead_count;
    struct level *top;
    struct text path;
};

static struct level *create_level(struct walker *walker, struct level *parent) {
    struct level *level = must_reallocate(NULL, sizeof *level);
    *level = (struct level){.parent = parent, .walker = walker};
    if (parent != NULL) level->size_above = parent->size_above + listing_size(&parent->listing);
    return level;
}

static void free_level(struct level *level) {
    listing_free(&level->listing);
    text_free(&level->own_path);
    free(level);
}

static void list(struct level *level, const char *path, size_t budget) {
    level->error = brood_semaphore_acquire(&level->walker->readers);
    if (level->error < 0) return;
    level->error = listing_read(&level->listing, path, level->parent ? O_NOFOLLOW : 0, budget);
    brood_semaphore_release(&level->walker->readers);
}

static void list_now(const struct tour *tour, struct level *level) {
    const size_t half_left =
        level->size_above < LARGE_BUDGET ? (LARGE_BUDGET - level->size_above) / 2 : 0;
    list(level, tour->path.bytes, half_left > SMALL_BUDGET ? half_left : SMALL_BUDGET);
    level->visited = level->scouted = 0;
}

static int list_ahead(void *arg) {
    struct level *level = arg;
    list(level, level->own_path.bytes, SMALL_BUDGET);
    text_free(&level->own_path);
    brood_event_set(&level->listed);
    return 0;
}

static bool is_directory(const char *name) {
    return name[strlen(name) - 1] == '/';
}

// A directory's name goes in without its slash, which would defeat O_NOFOLLOW.
static void append_name(struct text *path, const char *name) {
    if (path->bytes[path->length - 1] != '/') text_add(path, "/", 1);
    text_add(path, name, strlen(name) - is_directory(name));
}

static int send_scout(struct tour *tour, struct level *parent, const char *name) {
    struct level *level = create_level(tour->walker, parent);
    text_add(&level->own_path, tour->path.bytes, parent->path_length);
    append_name(&level->own_path, name);
    *(parent->first_ahead != NULL ? &parent->last_ahead->next_ahead : &parent->first_ahead) = level;
    parent->last_ahead = level;
    parent->ahead_count++;
    tour->ahead_count++;
    return brood_spawn(&tour->scouts, list_ahead, level);
}

static int scout(struct tour *tour, struct level *level) {
    if (level->scouted < level->visited) level->scouted = level->visited;
    int result = 0;
    while (result == 0 && level->scouted < level->listing.count &&
           level->ahead_count < AHEAD_PER_LEVEL && tour->ahead_count < AHEAD_IN_ALL) {
        const char *name = level->listing.names[level->scouted++];
        if (is_directory(name)) result = send_scout(tour, level, name);
    }
    return result;
}

static struct level *take_ahead(struct tour *tour, struct level *parent) {
    struct level *level = parent->first_ahead;
    parent->first_ahead = level->next_ahead;
    parent->ahead_count--;
    tour->ahead_count--;
    return level;
}

// Enters the directory that `tour->path` names.
static int descend(struct tour *tour) {
    struct level *parent = tour->top;
    const bool is_ahead = parent != NULL && parent->first_ahead != NULL;
    tour->top = is_ahead ? take_ahead(tour, parent) : create_level(tour->walker, parent);
    tour->top->path_length = tour->path.length;
    if (is_ahead) return brood_event_wait(&tour->top->listed);
    list_now(tour, tour->top);
    return 0;
}

static void ascend(struct tour *tour) {
    struct level *level = tour->top;
    while (level->first_ahead != NULL) free_level(take_ahead(tour, level));
    tour->top = level->parent;
    free_level(level);
}

static int visit(const struct tour *tour, int error) {
    if (error == -ECANCELED) return error;
    return tour->walker->visit(tour->walker->context, tour->path.bytes, error);
}

static int step(struct tour *tour) {
    struct level *level = tour->top;
    text_set_length(&tour->path, level->path_length);
    if (level->error == 0 && level->visited < level->listing.count) {
        const int result = scout(tour, level);
        if (result < 0) return result;
        const char *name = level->listing.names[level->visited++];
        append_name(&tour->path, name);
        return is_directory(name) ? descend(tour) : visit(tour, 0);
    }
    if (level->error == 0 && level->listing.partial) {
        list_now(tour, level);
        return 0;
    }
    const int error = level->error;
    ascend(tour);
    return error < 0 ? visit(tour, error) : 0;
}

int walk(struct walker *walker, const char *root) {
    struct tour tour = {.walker = walker};
    text_add_string(&tour.path, root);
    int result = descend(&tour);
    if (tour.top->error == -ENOTDIR) {
        result = -ENOTDIR;
    } else {
        brood_group_open(&tour.scouts, NULL);
        while (result == 0 && tour.top != NULL) result = step(&tour);
        result = brood_group_join(&tour.scouts, result);
    }
    while (tour.top != NULL) ascend(&tour);
    text_free(&tour.path);
    return result;
}

#include "path.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

// A directory, or AT_FDCWD, and a path from it.
struct place {
    int directory;
    const char *rest;
};

static void leave(const struct place *place) {
    if (place->directory != AT_FDCWD) brood_close(place->directory);
}

// Moves as far along the path as one call can.
static int advance(struct place *place) {
    const char *slash = memrchr(place->rest, '/', PATH_MAX - 1);
    if (slash == NULL) return -ENAMETOOLONG;
    const size_t length = (size_t)(slash - place->rest) + 1;
    char stretch[PATH_MAX];
    memcpy(stretch, place->rest, length);
    stretch[length] = '\0';

    const int directory = brood_openat(place->directory, stretch, O_PATH | O_DIRECTORY, 0);
    if (directory < 0) return directory;
    leave(place);
    const char *rest = slash + strspn(slash, "/");
    *place = (struct place){directory, *rest != '\0' ? rest : "."};
    return 0;
}

int path_open(const char *path, int flags) {
    struct place place = {AT_FDCWD, path};
    int result = 0;
    while (result == 0 && strnlen(place.rest, PATH_MAX) == PATH_MAX) result = advance(&place);
    if (result == 0) result = brood_openat(place.directory, place.rest, flags, 0);
    leave(&place);
    return result;
}

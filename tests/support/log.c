// The lines that the running case's runtimes have logged.
#include "internal.h"
#include <stdlib.h>
#include <string.h>

struct line {
    struct line *older;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line *lines;

void keep_log_line(void *context, const char *line) {
    (void)context;
    const size_t size = strlen(line) + 1;
    struct line *kept = malloc(sizeof *kept + size);
    if (!kept) return; // the case is using up memory on purpose
    memcpy(kept->text, line, size);
    pthread_mutex_lock(&lock);
    kept->older = lines;
    lines = kept;
    pthread_mutex_unlock(&lock);
}

unsigned test_logged(const char *text) {
    unsigned count = 0;
    pthread_mutex_lock(&lock);
    for (const struct line *line = lines; line; line = line->older)
        count += strstr(line->text, text) != NULL;
    pthread_mutex_unlock(&lock);
    return count;
}

void forget_log(void) {
    while (lines) {
        struct line *line = lines;
        lines = line->older;
        free(line);
    }
}

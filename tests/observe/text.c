#include "text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *dump_of(const brood_runtime *runtime) {
    static char *text;
    size_t size = 0;
    free(text);
    FILE *const stream = open_memstream(&text, &size);
    REQUIRE(stream);
    CHECK_OK(brood_runtime_dump(runtime, BROOD_DUMP_TEXT, stream));
    fclose(stream);
    return text;
}

const char *dump_when(const brood_runtime *runtime, const char *name, const char *part) {
    for (;;) {
        const char *const dump = dump_of(runtime);
        if (strstr(entry_of(dump, name), part)) return dump;
        if (brood_in_task()) {
            sleep_shielded(BROOD_MS(1));
        } else {
            usleep(1000);
        }
    }
}

const char *entry_of(const char *dump, const char *name) {
    static char entry[16384];
    char quoted[64];
    snprintf(quoted, sizeof quoted, " \"%s\" ", name);
    for (const char *line = dump; *line; line = strchr(line, '\n') + 1) {
        const char *const words = line + strspn(line, " ");
        if (strncmp(words, "task 0x", 7) != 0) continue;
        if (strncmp(strchr(words + 7, ' '), quoted, strlen(quoted)) != 0) continue;
        const char *end = strchr(line, '\n') + 1;
        while (strncmp(end + strspn(end, " "), "at ", 3) == 0) end = strchr(end, '\n') + 1;
        snprintf(entry, sizeof entry, "%.*s", (int)(end - line), line);
        return entry;
    }
    return "";
}

const char *text_of(const char *format, ...) {
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

unsigned count_of(const char *text, const char *part) {
    unsigned count = 0;
    for (const size_t length = strlen(part); *text; text++)
        count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}

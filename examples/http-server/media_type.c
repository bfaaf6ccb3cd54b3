#include "media_type.h"
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct known_type {
    const char *extension;
    const char *type;
};

// In order of extension.
static const struct known_type known_types[] = {
    {"avif", "image/avif"},
    {"css", "text/css; charset=utf-8"},
    {"csv", "text/csv; charset=utf-8"},
    {"gif", "image/gif"},
    {"gz", "application/gzip"},
    {"htm", "text/html; charset=utf-8"},
    {"html", "text/html; charset=utf-8"},
    {"ico", "image/vnd.microsoft.icon"},
    {"jpeg", "image/jpeg"},
    {"jpg", "image/jpeg"},
    {"js", "text/javascript; charset=utf-8"},
    {"json", "application/json"},
    {"md", "text/markdown; charset=utf-8"},
    {"mjs", "text/javascript; charset=utf-8"},
    {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4"},
    {"pdf", "application/pdf"},
    {"png", "image/png"},
    {"svg", "image/svg+xml"},
    {"txt", "text/plain; charset=utf-8"},
    {"wasm", "application/wasm"},
    {"webm", "video/webm"},
    {"webp", "image/webp"},
    {"woff", "font/woff"},
    {"woff2", "font/woff2"},
    {"xml", "application/xml"},
    {"zip", "application/zip"},
};

static int compare_extension(const void *extension, const void *known) {
    return strcasecmp(extension, ((const struct known_type *)known)->extension);
}

const char *media_type(const char *path) {
    const char *dot = strrchr(path, '.');
    const struct known_type *known =
        bsearch(dot != NULL ? dot + 1 : "", known_types, sizeof known_types / sizeof *known_types,
                sizeof *known_types, compare_extension);
    return known != NULL ? known->type : "application/octet-stream";
}

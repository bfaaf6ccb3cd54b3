#include "conditions.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Dates must match exactly: a file put back to an older version has changed too.
static bool client_has(const struct request *request, const struct file *file) {
    const char *tags = request->fields[IF_NONE_MATCH];
    if (tags != NULL) return strcmp(tags, "*") == 0 || strstr(tags, file->tag) != NULL;
    const char *date = request->fields[IF_MODIFIED_SINCE];
    return date != NULL && strcmp(date, file->modified) == 0;
}

static bool range_applies(const struct request *request, const struct file *file) {
    const char *range = request->fields[RANGE];
    const char *condition = request->fields[IF_RANGE];
    if (request->method != HTTP_GET || range == NULL) return false;
    return condition == NULL || strcmp(condition, file->tag) == 0 ||
           strcmp(condition, file->modified) == 0;
}

// Takes the digits at `*text`, if there are any. A huge number saturates.
static bool take_number(const char **text, uint64_t *number) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end = NULL;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

// A server may ignore a range and send it all, as this does for several ranges or a malformed one.
static enum http_status apply_range(const char *range, uint64_t size, struct part *part) {
    static const char unit[] = "bytes=";
    if (strncasecmp(range, unit, strlen(unit)) != 0 || size == 0) return HTTP_STATUS_OK;
    range += strlen(unit);
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    const bool has_first = take_number(&range, &first);
    if (*range++ != '-') return HTTP_STATUS_OK;
    const bool has_last = take_number(&range, &last);
    if (*range != '\0' || (!has_first && !has_last) || last < first) return HTTP_STATUS_OK;

    if (!has_first) first = last < size ? size - last : 0; // "-N" is the final N bytes
    if (!has_first || last >= size) last = size - 1;
    if (first >= size) return HTTP_STATUS_RANGE_NOT_SATISFIABLE;
    *part = (struct part){first, last - first + 1};
    return HTTP_STATUS_PARTIAL_CONTENT;
}

enum http_status choose_part(const struct request *request, const struct file *file,
                             struct part *part) {
    *part = (struct part){0, file->size};
    if (client_has(request, file)) return HTTP_STATUS_NOT_MODIFIED;
    if (!range_applies(request, file)) return HTTP_STATUS_OK;
    return apply_range(request->fields[RANGE], file->size, part);
}

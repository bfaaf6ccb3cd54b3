// Reads the list: a URL on each line, with blank lines and # comments.
#include "fetch.h"
#include "names.h"
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE_MAX = 64 * 1024 };

void free_item(const struct item *item) {
    free(item->url);
    free(item->shown_url);
    free(item->name);
}

static char *copy_part(CURLU *url, CURLUPart which) {
    char *part = NULL;
    if (curl_url_get(url, which, &part, 0) != CURLUE_OK) return NULL;
    char *copy = strdup(part);
    curl_free(part);
    return copy;
}

// Fills in the item's shown URL and name, or says why it has none.
static const char *describe(struct item *item, CURLU *url, struct names *names) {
    if (strncasecmp(item->url, "http://", 7) != 0 && strncasecmp(item->url, "https://", 8) != 0)
        return "a line must be a URL that begins with http:// or https://";
    if (strpbrk(item->url, " \t") != NULL)
        return "a line must hold one URL and nothing else; write a space in it as %20";
    const CURLUcode parsed = curl_url_set(url, CURLUPART_URL, item->url, 0);
    if (parsed != CURLUE_OK) return curl_url_strerror(parsed);

    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    item->shown_url = copy_part(url, CURLUPART_URL);
    char *path = copy_part(url, CURLUPART_PATH);
    if (path != NULL && item->shown_url != NULL) item->name = claim_name(names, path);
    free(path);
    return item->name != NULL ? NULL : "out of memory";
}

static int put_url(brood_batch *batch, struct names *names, uint64_t line, const char *text,
                   size_t length) {
    struct item item = {.line = line, .url = strndup(text, length)};
    CURLU *url = curl_url();
    item.problem = item.url != NULL && url != NULL ? describe(&item, url, names) : "out of memory";
    curl_url_cleanup(url);
    return brood_batch_put(batch, &item);
}

static int put_line(brood_batch *batch, struct names *names, uint64_t line, const char *text,
                    size_t length) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (memchr(text, '\0', length) != NULL)
        return brood_fail(-EILSEQ, "it has zero bytes; if it is UTF-16, save it as UTF-8");
    const char *end = text + length;
    if (length >= 3 && memcmp(text, byte_order_mark, 3) == 0) text += 3;
    while (text < end && isspace((unsigned char)*text)) text++;
    while (text < end && isspace((unsigned char)end[-1])) end--;
    if (memchr(text, '\r', (size_t)(end - text)) != NULL)
        return brood_fail(-EILSEQ, "its lines end in CR alone; save it with LF or CRLF");
    if (text == end || *text == '#') return 0;
    return put_url(batch, names, line, text, (size_t)(end - text));
}

// The last line need not end in a newline.
static int read_line(brood_stream *stream, const char **text) {
    int length = brood_stream_read_until(stream, "\n", LINE_SIZE_MAX, text);
    if (length == -EMSGSIZE) return brood_fail(length, "a line is longer than 64 KiB");
    if (length != -ENODATA) return length;
    brood_errors_clear();
    length = brood_stream_peek(stream, text);
    if (length > 0) brood_stream_consume(stream, (size_t)length);
    return length;
}

static int put_lines(brood_batch *batch, brood_stream *stream) {
    struct names names = {0};
    uint64_t line = 0;
    int result = 0;
    for (int length = 1; result == 0 && length > 0;) {
        const char *text = NULL;
        line++;
        length = read_line(stream, &text);
        result = length > 0 ? put_line(batch, &names, line, text, (size_t)length) : length;
    }
    free_names(&names);
    return brood_errors_wrap(result, "line %" PRIu64, line);
}

int read_list(void *context, brood_batch *batch) {
    const char *path = ((const struct fetch *)context)->options.list;
    const bool is_input = strcmp(path, "-") == 0;
    const int fd = is_input ? STDIN_FILENO : brood_open(path, O_RDONLY, 0);
    brood_stream *stream = NULL;
    int result = fd < 0 ? fd : brood_stream_open(&stream, fd, NULL);
    if (result == 0) result = put_lines(batch, stream);
    result = brood_stream_close(stream, result);
    if (fd >= 0 && !is_input) brood_close(fd);
    return brood_errors_wrap(result, "%s", is_input ? "standard input" : path);
}

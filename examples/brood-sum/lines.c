#include "lines.h"

#include <brood/file.h>

#include <errno.h>
#include <string.h>

enum { READ_SIZE = 64 << 10, LINE_MAX_SIZE = 1 << 20 };

static int refuse(struct lines *lines, const char *problem) {
    lines->problem = problem;
    return -EILSEQ;
}

static int read_more(struct lines *lines) {
    struct text *buffer = &lines->buffer;
    const size_t kept = buffer->length - lines->consumed;
    if (kept > LINE_MAX_SIZE) return refuse(lines, "the line is longer than 1 MiB");
    if (lines->consumed > 0) memmove(buffer->bytes, buffer->bytes + lines->consumed, kept);
    text_set_length(buffer, kept);
    lines->consumed = 0;

    const int count = brood_read(lines->fd, text_reserve(buffer, READ_SIZE), READ_SIZE);
    if (count < 0) return count;
    lines->ended = count == 0;
    text_set_length(buffer, kept + (size_t)count);
    return 0;
}

// Lists that were joined end to end have a byte order mark on later lines too.
static int tidy(struct lines *lines, char **line, size_t length, bool is_unterminated) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *text = *line;
    if (strlen(text) != length) {
        return refuse(lines, "the line holds a NUL byte; use -z if NUL ends each line, or save a "
                             "UTF-16 list as UTF-8");
    }
    while (length > 0 && text[length - 1] == '\r') text[--length] = '\0';
    // A name may hold a CR, but a whole list with CRs and no LF is not one line.
    if (lines->number == 1 && is_unterminated && strchr(text, '\r') != NULL) {
        return refuse(lines, "the lines end in CR alone; save the list with LF or CRLF");
    }
    const size_t mark_size = strlen(byte_order_mark);
    if (strncmp(text, byte_order_mark, mark_size) == 0) *line += mark_size;
    return 1;
}

// Returns the length of the next whole line in the buffer, or -1.
static ptrdiff_t measure(const struct lines *lines) {
    const size_t unread = lines->buffer.length - lines->consumed;
    if (unread == 0) return -1;
    const char *start = lines->buffer.bytes + lines->consumed;
    const char *end = memchr(start, lines->terminator, unread);
    if (end != NULL) return end - start;
    return lines->ended || memchr(start, '\0', unread) != NULL ? (ptrdiff_t)unread : -1;
}

int lines_next(struct lines *lines, char **line) {
    lines->number++;
    ptrdiff_t length;
    while ((length = measure(lines)) < 0) {
        if (lines->ended) return 0;
        const int result = read_more(lines);
        if (result < 0) return result;
    }
    *line = lines->buffer.bytes + lines->consumed;
    (*line)[length] = '\0';
    lines->consumed += (size_t)length;
    const bool is_unterminated = lines->consumed == lines->buffer.length;
    if (!is_unterminated) lines->consumed++;
    return lines->terminator == '\n' ? tidy(lines, line, (size_t)length, is_unterminated) : 1;
}

void lines_free(struct lines *lines) {
    text_free(&lines->buffer);
}

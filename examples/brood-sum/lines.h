// Reads a list line by line, as editors save it: with or without CRLF, a byte order mark or a last
// newline.
#pragma once
#include "text.h"

// Set `fd` and `terminator`, and zero the rest.
struct lines {
    int fd;
    char terminator;     // '\n', or '\0' for lines that are taken as they are
    size_t number;       // of the last line returned, from 1
    const char *problem; // after -EILSEQ: why the input is not a list
    struct text buffer;
    size_t consumed;
    bool ended;
};

// Gets the next line, without its ending and valid until the next call. Returns 1, 0 at the end, or
// an error.
int lines_next(struct lines *lines, char **line);

void lines_free(struct lines *lines);

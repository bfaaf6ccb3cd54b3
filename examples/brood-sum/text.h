// A growing run of bytes. Running out of memory ends the program.
#pragma once
#include <brood/base.h>

// A zeroed one is empty. Once anything has been added, a NUL follows the last byte.
struct text {
    char *bytes;
    size_t length, capacity;
};

// Is realloc(), but never returns NULL.
void *must_reallocate(void *block, size_t size);

// Makes room for `size` more bytes, and returns where they go.
char *text_reserve(struct text *text, size_t size);

// Sets the length, to less than it was or to cover reserved bytes.
void text_set_length(struct text *text, size_t length);

void text_add(struct text *text, const char *bytes, size_t size);
void text_add_string(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) BROOD_PRINTF(2, 3);
void text_free(struct text *text);

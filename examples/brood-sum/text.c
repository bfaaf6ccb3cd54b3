#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_reallocate(void *block, size_t size) {
    void *moved = realloc(block, size > 0 ? size : 1);
    if (moved != NULL) return moved;
    fputs("brood-sum: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

char *text_reserve(struct text *text, size_t size) {
    const size_t needed = text->length + size + 1;
    if (needed > text->capacity) {
        text->capacity = needed > 2 * text->capacity ? needed : 2 * text->capacity;
        text->bytes = must_reallocate(text->bytes, text->capacity);
    }
    return text->bytes + text->length;
}

void text_set_length(struct text *text, size_t length) {
    text->length = length;
    if (text->bytes != NULL) text->bytes[length] = '\0';
}

void text_add(struct text *text, const char *bytes, size_t size) {
    memcpy(text_reserve(text, size), bytes, size);
    text_set_length(text, text->length + size);
}

void text_add_string(struct text *text, const char *string) {
    text_add(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0) return;

    va_start(arguments, format);
    vsnprintf(text_reserve(text, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

void text_free(struct text *text) {
    free(text->bytes);
    *text = (struct text){0};
}

#include "observe/printer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { ESCAPED_SIZE_MAX = 600 };

static void append(struct printer *printer, const void *bytes, size_t size) {
    if (size >= sizeof printer->line - printer->length) return;
    memcpy(printer->line + printer->length, bytes, size);
    printer->length += size;
}

void brood__print(struct printer *printer, const char *format, ...) {
    const size_t room = sizeof printer->line - printer->length;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(printer->line + printer->length, room, format, arguments);
    va_end(arguments);
    if (length > 0) printer->length += (size_t)length < room ? (size_t)length : room - 1;
}

// Decodes one character of UTF-8. Returns its size, or 0 if it is malformed.
static size_t decode(const unsigned char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = *text;
    if (*text < 0x80) return 1;
    const size_t size = *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    *code &= 0xffU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    const bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

void brood__print_escaped(struct printer *printer, const char *text) {
    const size_t limit = printer->length + ESCAPED_SIZE_MAX;
    for (const unsigned char *at = (const unsigned char *)text; *at && printer->length < limit;) {
        uint32_t code = 0;
        const size_t size = decode(at, &code);
        if (size == 0 || code < ' ' || (code >= 0x7f && code < 0xa0)) {
            brood__print(printer, "\\u%04x", size ? code : 0xfffd);
        } else {
            if (code == '"' || code == '\\') append(printer, "\\", 1);
            append(printer, at, size);
        }
        at += size ? size : 1;
    }
}

void brood__print_string(struct printer *printer, const char *text) {
    if (!text) {
        brood__print(printer, "null");
        return;
    }
    append(printer, "\"", 1);
    brood__print_escaped(printer, text);
    append(printer, "\"", 1);
}

void brood__print_duration(struct printer *printer, brood_time duration) {
    const bool seconds = duration >= BROOD_SEC(1);
    const bool milliseconds = duration >= BROOD_MS(1);
    const brood_time unit = seconds ? BROOD_SEC(1) : milliseconds ? BROOD_MS(1) : BROOD_US(1);
    brood__print(printer, "%" PRId64 ".%" PRId64 " %s", duration / unit,
                 duration % unit * 10 / unit,
                 seconds        ? "s"
                 : milliseconds ? "ms"
                                : "us");
}

void brood__print_seconds(struct printer *printer, brood_time duration) {
    brood__print(printer, "%" PRId64 ".%09" PRId64, duration / BROOD_SEC(1),
                 duration % BROOD_SEC(1));
}

void brood__print_task(struct printer *printer, const char *name, brood_fn function) {
    if (*name) {
        brood__print_string(printer, name);
        append(printer, " ", 1);
    }
    char buffer[128];
    brood__print_escaped(printer, brood__symbols_name(&printer->symbols, (uintptr_t)function,
                                                      buffer, sizeof buffer));
    append(printer, "()", 2);
}

void brood__print_frames(struct printer *printer, int indent, const uintptr_t *frames,
                         size_t depth) {
    for (size_t i = 0; i < depth; i++) {
        const struct place place = brood__symbols_find(&printer->symbols, frames[i]);
        brood__print(printer, "%*sat ", indent, "");
        brood__print_escaped(printer, place.function ? place.function : "?");
        append(printer, " (", 2);
        brood__print_escaped(printer, place.file ? basename(place.file) : "");
        brood__print(printer, "+%#" PRIxPTR ")", place.in_file);
        brood__print_end_line(printer);
    }
}

void brood__print_end_line(struct printer *printer) {
    printer->line[printer->length] = '\0';
    printer->emit(printer->context, printer->line);
    printer->length = 0;
}

// Not fprintf(), which on an unbuffered stream takes half of the smallest task stack.
void brood__print_to_stream(void *context, const char *line) {
    struct stream_sink *const sink = context;
    if (sink->error) return;
    errno = EIO; // a custom stream may fail without saying why
    if (fputs(line, sink->stream) == EOF || fputc('\n', sink->stream) == EOF) sink->error = errno;
}

int brood__stream_sink_finish(struct stream_sink *sink, const char *what) {
    errno = EIO;
    if (fflush(sink->stream) != 0 && !sink->error) sink->error = errno;
    if (!sink->error) return 0;
    return brood_fail(-sink->error, "cannot write %s: %s", what, strerrordesc_np(sink->error));
}

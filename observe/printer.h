// Building lines of output, and making text from outside safe to put in them.
#pragma once
#include "observe/symbols.h"

#include <brood/runtime.h>

#include <stdio.h>

enum { PRINTER_LINE_SIZE = 2048 }; // the rest of a longer line is left out

struct printer {
    brood_log_fn emit; // receives each line
    void *context;
    struct symbols symbols; // the owner frees them
    size_t length;
    char line[PRINTER_LINE_SIZE];
};

void brood__print(struct printer *printer, const char *format, ...) BROOD_PRINTF(2, 3);

// Prints text as the inside of a JSON string, which cannot forge a line or drive a terminal either.
// Bytes that are not UTF-8 become U+FFFD. Very long text is cut, so that a line holds several.
void brood__print_escaped(struct printer *printer, const char *text);

// Is brood__print_escaped() in quotes, or prints `null`.
void brood__print_string(struct printer *printer, const char *text);

// Prints a duration for people, such as "12.5 ms".
void brood__print_duration(struct printer *printer, brood_time duration);

// Prints a duration in seconds, exactly and whatever the locale.
void brood__print_seconds(struct printer *printer, brood_time duration);

// Prints a task's name in quotes, if it has one, and its function's.
void brood__print_task(struct printer *printer, const char *name, brood_fn function);

// Prints a line for each frame.
void brood__print_frames(struct printer *printer, int indent, const uintptr_t *frames,
                         size_t depth);

void brood__print_end_line(struct printer *printer);

// A sink for a printer whose context is a struct stream_sink.
void brood__print_to_stream(void *context, const char *line);

struct stream_sink {
    FILE *stream;
    int error; // the first errno
};

// Flushes the stream. Returns 0, or an error made with brood_fail() that names `what`.
int brood__stream_sink_finish(struct stream_sink *sink, const char *what);

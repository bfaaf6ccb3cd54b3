// Standard output and standard error, written in whole lines, for the tasks of one worker.
//
// Adding a line never waits, so a cancelled task loses none. A flush that is cancelled keeps what
// it has not written for the next.
#pragma once
#include "text.h"

#include <brood/sync.h>

struct channel {
    struct text pending; // add whole lines here
    struct text sending; // the kernel may be reading this
    size_t sent;
    int fd;
    int error; // of a write that failed; nothing is written after it
    char terminator;
    bool is_file;
};

struct console {
    struct channel results, messages;
    brood_mutex flushing;
    bool shows_status;
};

void console_init(struct console *console, char terminator);
void console_free(struct console *console);

// Whether enough is pending to be worth a flush now.
bool console_is_due(const struct console *console);

// Writes the results, then the messages, and leaves `status`, unless that is NULL, on the
// terminal's last line. Returns 0, -ECANCELED, or the error of a failed write of the results.
int console_flush(struct console *console, const char *status);

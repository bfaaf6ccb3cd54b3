#include "console.h"

#include <brood/file.h>

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { FLUSH_SIZE = 64 << 10 };

static const char ERASE_LINE[] = "\r\033[K";

static struct channel open_channel(int fd, char terminator) {
    struct stat status;
    const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return (struct channel){.fd = fd, .terminator = terminator, .is_file = is_file};
}

void console_init(struct console *console, char terminator) {
    *console = (struct console){.results = open_channel(STDOUT_FILENO, terminator),
                                .messages = open_channel(STDERR_FILENO, '\n')};
}

void console_free(struct console *console) {
    text_free(&console->results.pending);
    text_free(&console->results.sending);
    text_free(&console->messages.pending);
    text_free(&console->messages.sending);
}

bool console_is_due(const struct console *console) {
    return console->results.pending.length >= FLUSH_SIZE || console->messages.pending.length > 0;
}

// A pipe takes up to PIPE_BUF bytes whole or not at all, so a reader that stalls has whole lines.
static size_t next_write_size(const struct channel *channel) {
    const char *start = channel->sending.bytes + channel->sent;
    const size_t left = channel->sending.length - channel->sent;
    if (channel->is_file || left <= PIPE_BUF) return left;
    const char *end = memrchr(start, channel->terminator, PIPE_BUF);
    if (end == NULL) end = memchr(start, channel->terminator, left);
    return end != NULL ? (size_t)(end - start) + 1 : left;
}

static bool has_unsent(const struct channel *channel) {
    return channel->sent < channel->sending.length || channel->pending.length > 0;
}

static int send_some(struct channel *channel) {
    if (channel->sent == channel->sending.length) {
        const struct text spare = channel->sending;
        channel->sending = channel->pending;
        channel->pending = spare;
        text_set_length(&channel->pending, 0);
        channel->sent = 0;
    }
    size_t written = 0;
    const int result = brood_write_all(channel->fd, channel->sending.bytes + channel->sent,
                                       next_write_size(channel), &written);
    channel->sent += written;
    return result;
}

// Returns 0 or -ECANCELED.
static int drain(struct channel *channel) {
    while (channel->error == 0 && has_unsent(channel)) {
        const int result = send_some(channel);
        if (result == -ECANCELED) return result;
        channel->error = result;
    }
    text_set_length(&channel->pending, 0);
    return 0;
}

// The status line is a courtesy: failing to write it is no error.
static void set_status(struct console *console, const char *status) {
    const struct iovec parts[] = {{(void *)ERASE_LINE, strlen(ERASE_LINE)},
                                  {(void *)status, strlen(status)}};
    if (brood_writev_all(STDERR_FILENO, parts, 2, NULL) == 0)
        console->shows_status = *status != '\0';
}

int console_flush(struct console *console, const char *status) {
    int result = brood_mutex_lock(&console->flushing);
    if (result < 0) return result;
    const bool disturbs_status = !console->results.is_file || has_unsent(&console->messages);
    if (console->shows_status && disturbs_status) set_status(console, "");
    result = drain(&console->results);
    if (result == 0) result = drain(&console->messages);
    if (result == 0 && status != NULL && (*status != '\0' || console->shows_status)) {
        set_status(console, status);
    }
    brood_mutex_unlock(&console->flushing);
    return result < 0 ? result : console->results.error;
}

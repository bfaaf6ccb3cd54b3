#include "response.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void format_date(char text[HTTP_DATE_SIZE], time_t time) {
    struct tm parts = {0};
    gmtime_r(&time, &parts);
    strftime(text, HTTP_DATE_SIZE, HTTP_DATE_FORMAT, &parts);
}

// The text is shared by a worker's tasks, and changes only to a later time.
static const char *current_date(void) {
    static _Thread_local time_t formatted;
    static _Thread_local char text[HTTP_DATE_SIZE];
    const time_t now = time(NULL);
    if (now != formatted) format_date(text, now);
    formatted = now;
    return text;
}

static const char *connection_field(const struct exchange *exchange) {
    if (!exchange->keep_alive) return "Connection: close\r\n";
    return exchange->request->is_http_1_0 ? "Connection: keep-alive\r\n" : "";
}

int send_head(const struct exchange *exchange, enum http_status status, const char *fields,
              int64_t length) {
    char length_field[48] = "";
    if (length >= 0)
        snprintf(length_field, sizeof length_field, "Content-Length: %" PRId64 "\r\n", length);
    brood_scope sending;
    brood_scope_enter(&sending, exchange->server->options.send_timeout);
    const int result = brood_stream_printf(
        exchange->stream, "HTTP/1.1 %d %s\r\nDate: %s\r\n%s%s%s\r\n", status,
        http_status_str(status), current_date(), fields, length_field, connection_field(exchange));
    return brood_scope_exit(&sending, result);
}

int send_content(const struct exchange *exchange, enum http_status status, const char *fields,
                 const char *body, size_t size) {
    const int result = send_head(exchange, status, fields, (int64_t)size);
    if (result < 0 || exchange->request->method == HTTP_HEAD) return result;
    brood_scope sending;
    brood_scope_enter(&sending, exchange->server->options.send_timeout);
    return brood_scope_exit(&sending, brood_stream_write(exchange->stream, body, size, NULL));
}

int send_status(const struct exchange *exchange, enum http_status status, const char *fields) {
    char *all_fields = NULL;
    if (asprintf(&all_fields, "Content-Type: text/plain\r\n%s", fields) < 0) return -ENOMEM;
    char body[64];
    snprintf(body, sizeof body, "%d %s\n", status, http_status_str(status));
    const int result = send_content(exchange, status, all_fields, body, strlen(body));
    free(all_fields);
    return result;
}

int send_file_body(const struct exchange *exchange, int fd, off_t offset, size_t size) {
    if (exchange->request->method == HTTP_HEAD) return 0;
    for (;;) {
        size_t taken = 0;
        brood_scope sending;
        brood_scope_enter(&sending, exchange->server->options.send_timeout);
        int result = brood_stream_write_file(exchange->stream, fd, offset, size, &taken);
        result = brood_scope_exit(&sending, result);
        if (!brood_scope_expired(&sending) || taken == 0) return result;
        offset += (off_t)taken; // a slow client, but a live one
        size -= taken;
    }
}

int send_buffered(const struct server *server, brood_stream *stream) {
    brood_scope sending;
    brood_scope_enter(&sending, server->options.send_timeout);
    return brood_scope_exit(&sending, brood_stream_flush(stream));
}

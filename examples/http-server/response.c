#include "response.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void format_date(char text[HTTP_DATE_SIZE], time_t time) {
    struct tm parts = {0};
    gmtime_r(&time, &parts);
    strftime(text, HTTP_DATE_SIZE, "%a, %d %b %Y %H:%M:%S GMT", &parts);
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

static int write_head(const struct exchange *exchange, enum http_status status, const char *fields,
                      size_t size) {
    if (status == HTTP_STATUS_NOT_MODIFIED) // a length would have to be the file's
        return brood_stream_printf(exchange->stream,
                                   "HTTP/1.1 304 Not Modified\r\nDate: %s\r\n%s%s\r\n",
                                   current_date(), fields, connection_field(exchange));
    return brood_stream_printf(
        exchange->stream, "HTTP/1.1 %d %s\r\nDate: %s\r\n%sContent-Length: %zu\r\n%s\r\n", status,
        http_status_str(status), current_date(), fields, size, connection_field(exchange));
}

int send_content(const struct exchange *exchange, enum http_status status, const char *fields,
                 const char *body, size_t size) {
    brood_scope sending;
    brood_scope_enter(&sending, exchange->server->options.send_timeout);
    int result = write_head(exchange, status, fields, size);
    if (result == 0 && body != NULL && exchange->request->method != HTTP_HEAD)
        result = brood_stream_write(exchange->stream, body, size, NULL);
    return brood_scope_exit(&sending, result);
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

int send_file_content(const struct exchange *exchange, enum http_status status, const char *fields,
                      int fd, off_t offset, size_t size) {
    int result = send_content(exchange, status, fields, NULL, size);
    if (result < 0 || exchange->request->method == HTTP_HEAD) return result;
    for (;;) {
        size_t taken = 0;
        brood_scope sending;
        brood_scope_enter(&sending, exchange->server->options.send_timeout);
        result = brood_stream_write_file(exchange->stream, fd, offset, size, &taken);
        result = brood_scope_exit(&sending, result);
        if (!brood_scope_expired(&sending) || taken == 0) return result;
        offset += (off_t)taken; // a slow client, but a live one
        size -= taken;
    }
}

int send_buffered(const struct server *server, brood_stream *stream) {
    return BROOD_WITHIN(server->options.send_timeout, brood_stream_flush(stream));
}

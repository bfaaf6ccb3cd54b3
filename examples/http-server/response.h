// Writing a response. Each call gives up on a client that takes nothing for the send timeout.
#pragma once
#include "request.h"
#include "server.h"
#include <time.h>

// One request and the means to answer it.
struct exchange {
    const struct server *server;
    brood_stream *stream;
    const struct request *request;
    bool keep_alive;
};

#define HTTP_DATE_FORMAT "%a, %d %b %Y %H:%M:%S GMT"
enum { HTTP_DATE_SIZE = 40 };

void format_date(char text[HTTP_DATE_SIZE], time_t time);

// Writes the status line and the header. `fields` are whole lines, each ending in CRLF. `length` is
// the body's, or negative for a status that has none.
int send_head(const struct exchange *exchange, enum http_status status, const char *fields,
              int64_t length);

// Writes a whole response with this body.
int send_content(const struct exchange *exchange, enum http_status status, const char *fields,
                 const char *body, size_t size);

// Writes a whole response whose body only names its status.
int send_status(const struct exchange *exchange, enum http_status status, const char *fields);

// Writes part of a file as the body, after send_head().
int send_file_body(const struct exchange *exchange, int fd, off_t offset, size_t size);

// Sends all the responses that are still buffered.
int send_buffered(const struct server *server, brood_stream *stream);

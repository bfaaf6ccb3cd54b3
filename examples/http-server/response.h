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

enum { HTTP_DATE_SIZE = 40 };

void format_date(char text[HTTP_DATE_SIZE], time_t time);

// Writes a response with this body. `fields` are whole header lines, each ending in CRLF.
int send_content(const struct exchange *exchange, enum http_status status, const char *fields,
                 const char *body, size_t size);

// Is send_content() with part of a file as the body.
int send_file_content(const struct exchange *exchange, enum http_status status, const char *fields,
                      int fd, off_t offset, size_t size);

// Writes a response whose body only names its status.
int send_status(const struct exchange *exchange, enum http_status status, const char *fields);

// Sends all the responses that are still buffered.
int send_buffered(const struct server *server, brood_stream *stream);

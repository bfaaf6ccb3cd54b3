// Reading a request's head.
#pragma once
#include <brood/brood.h>
#include <http_parser.h>

enum {
    TARGET_MAX = 8 * 1024,
    HEAD_MAX = 32 * 1024,
    FIELD_MAX = 255, // of a field's name or value that is kept
};

// The header fields that the server acts on.
enum field { HOST, TRANSFER_ENCODING, RANGE, IF_RANGE, IF_NONE_MATCH, IF_MODIFIED_SINCE, FIELDS };

struct request {
    enum http_status refusal; // the answer to a request that cannot be served, or 0
    enum http_method method;
    bool keep_alive;
    bool is_http_1_0;
    const char *path;           // decoded; it begins with '/'
    const char *query;          // without its '?', or NULL
    const char *fields[FIELDS]; // NULL if absent; "" if repeated or too long to keep
    brood_time arrived;         // when all of it had been received, or later

    char target[TARGET_MAX + 1];
    char values[FIELDS][FIELD_MAX + 1];
};

// Reads a head, flushing earlier responses before any wait. Returns 0, perhaps with a `refusal`,
// or the stream's error. Bodies are refused, so the next request starts where this one's head ends.
// `received` is when the stream last got bytes, or later, and is kept so.
int read_request(brood_stream *stream, brood_time *received, struct request *request);

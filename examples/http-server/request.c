#include "request.h"
#include "path.h"
#include <limits.h>
#include <string.h>
#include <strings.h>

// The parser hands over text in pieces, split wherever the reads were.
struct reading {
    struct request *request;
    size_t target_length;
    size_t name_length;
    size_t value_length;
    bool in_value;
    enum field field; // whose value is coming, or FIELDS if it is of no interest
    bool complete;
    char name[FIELD_MAX + 1];
};

static const char *const field_names[FIELDS] = {
    [HOST] = "host",
    [TRANSFER_ENCODING] = "transfer-encoding",
    [RANGE] = "range",
    [IF_RANGE] = "if-range",
    [IF_NONE_MATCH] = "if-none-match",
    [IF_MODIFIED_SINCE] = "if-modified-since",
};

// Adds a piece to a string of at most `most` bytes. One that outgrows that becomes empty.
static bool append(char *text, size_t *length, size_t most, const char *piece, size_t size) {
    const bool fits = *length + size <= most;
    if (fits) memcpy(text + *length, piece, size);
    *length += size;
    text[fits ? *length : 0] = '\0';
    return fits;
}

static int refuse(struct request *request, enum http_status status) {
    request->refusal = status;
    return -1; // stops the parser
}

static int on_target(http_parser *parser, const char *piece, size_t size) {
    struct reading *reading = parser->data;
    if (append(reading->request->target, &reading->target_length, TARGET_MAX, piece, size))
        return 0;
    return refuse(reading->request, HTTP_STATUS_URI_TOO_LONG);
}

static int on_name(http_parser *parser, const char *piece, size_t size) {
    struct reading *reading = parser->data;
    // The parser allows "Content-Length : 5", which a proxy in front may have read differently.
    if (memchr(piece, ' ', size) != NULL) return refuse(reading->request, HTTP_STATUS_BAD_REQUEST);
    if (reading->in_value) reading->name_length = 0;
    reading->in_value = false;
    append(reading->name, &reading->name_length, FIELD_MAX, piece, size);
    return 0;
}

static enum field find_field(const char *name) {
    enum field field = 0;
    while (field < FIELDS && strcasecmp(name, field_names[field]) != 0) field++;
    return field;
}

static int on_value(http_parser *parser, const char *piece, size_t size) {
    struct reading *reading = parser->data;
    struct request *request = reading->request;
    const bool begins = !reading->in_value;
    reading->in_value = true;
    if (begins) reading->field = find_field(reading->name);
    const enum field field = reading->field;
    if (field == FIELDS) return 0;

    if (begins) {
        const bool repeated = request->fields[field] != NULL;
        if (repeated && field == HOST) return refuse(request, HTTP_STATUS_BAD_REQUEST);
        request->fields[field] = request->values[field];
        reading->value_length = repeated ? FIELD_MAX + 1 : 0;
    }
    append(request->values[field], &reading->value_length, FIELD_MAX, piece, size);
    return 0;
}

static enum http_status split_target(struct request *request, size_t length) {
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(request->target, length, false, &url) != 0)
        return HTTP_STATUS_BAD_REQUEST;
    if ((url.field_set & (1U << UF_QUERY)) != 0) {
        char *query = request->target + url.field_data[UF_QUERY].off;
        query[url.field_data[UF_QUERY].len] = '\0';
        request->query = query;
    }
    request->path = "/";
    if ((url.field_set & (1U << UF_PATH)) == 0) return 0;
    char *path = request->target + url.field_data[UF_PATH].off;
    request->path = path;
    return decode_path(path, url.field_data[UF_PATH].len) ? 0 : HTTP_STATUS_BAD_REQUEST;
}

static enum http_status judge(const http_parser *parser, const struct reading *reading) {
    struct request *request = reading->request;
    const bool has_length = parser->content_length != 0 && parser->content_length != ULLONG_MAX;
    if (parser->http_major != 1) return HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED;
    if (request->fields[HOST] == NULL && !request->is_http_1_0) return HTTP_STATUS_BAD_REQUEST;
    if (request->method != HTTP_GET && request->method != HTTP_HEAD)
        return HTTP_STATUS_METHOD_NOT_ALLOWED;
    if (has_length || request->fields[TRANSFER_ENCODING] != NULL)
        return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    return split_target(request, reading->target_length);
}

static int on_head(http_parser *parser) {
    struct reading *reading = parser->data;
    struct request *request = reading->request;
    request->method = parser->method;
    request->is_http_1_0 = parser->http_minor == 0;
    request->keep_alive = http_should_keep_alive(parser) != 0;
    request->refusal = judge(parser, reading);
    reading->complete = true;
    return 2; // expect no body, and stop here
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
};

// Returns as brood_stream_peek().
static int peek_more(brood_stream *stream, brood_time *received, const char **data) {
    if (brood_stream_buffered(stream) > 0) return brood_stream_peek(stream, data);
    int result = brood_stream_flush(stream);
    if (result == 0) result = brood_stream_peek(stream, data);
    *received = brood_now();
    return result;
}

int read_request(brood_stream *stream, brood_time *received, struct request *request) {
    memset(request, 0, offsetof(struct request, target));
    request->method = HTTP_GET;
    struct reading reading = {.request = request};
    http_parser parser = {.data = &reading};
    http_parser_init(&parser, HTTP_REQUEST);

    for (size_t allowed = HEAD_MAX; !reading.complete && request->refusal == 0;) {
        const char *data = NULL;
        const int size = peek_more(stream, received, &data);
        if (size < 0) return size;

        const size_t offered = (size_t)size < allowed ? (size_t)size : allowed;
        const size_t parsed =
            size > 0 ? http_parser_execute(&parser, &callbacks, data, offered) : 0;
        brood_stream_consume(stream, parsed);
        allowed -= parsed;
        if (request->refusal != 0) break;
        if (size == 0 || HTTP_PARSER_ERRNO(&parser) != HPE_OK)
            request->refusal = HTTP_STATUS_BAD_REQUEST;
        else if (allowed == 0 && !reading.complete)
            request->refusal = HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
    }
    request->arrived = *received;
    return 0;
}

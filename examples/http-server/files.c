// Static files.
#include "files.h"
#include "conditions.h"
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INDEX_NAME "index.html"

static int send_failure(const struct exchange *exchange, int error) {
    switch (-error) {
    case ECANCELED:
        return error;
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
        return send_status(exchange, HTTP_STATUS_NOT_FOUND, "");
    case EACCES:
    case EPERM:
    case ELOOP:
    case EXDEV:
    case ENXIO:
    case EISDIR:
        return send_status(exchange, HTTP_STATUS_FORBIDDEN, "");
    case EAGAIN:
    case ENODATA: // the file is being rewritten
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return send_status(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "Retry-After: 1\r\n");
    default:
        brood_log("cannot open a file: %s", strerrordesc_np(-error));
        return send_status(exchange, HTTP_STATUS_INTERNAL_SERVER_ERROR, "");
    }
}

static void put_encoded(FILE *out, const char *text, const char *plain_punctuation) {
    for (; *text != '\0'; text++) {
        const unsigned char byte = (unsigned char)*text;
        if (isalnum(byte) || strchr(plain_punctuation, byte) != NULL)
            fputc(byte, out);
        else
            fprintf(out, "%%%02X", byte);
    }
}

// Adds the slash that a directory's relative links need. The location is relative itself, so it
// holds behind a proxy and cannot name another host.
static int redirect_to_directory(const struct exchange *exchange) {
    const struct request *request = exchange->request;
    char *fields = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&fields, &size);
    if (out == NULL) return -ENOMEM;
    fputs("Location: ./", out);
    put_encoded(out, strrchr(request->path, '/') + 1, "-._~");
    fputs(request->query != NULL ? "/?" : "/", out);
    if (request->query != NULL) put_encoded(out, request->query, "-._~%&=+,;:/?@");
    fputs("\r\n", out);
    const int result =
        fclose(out) == 0 ? send_status(exchange, HTTP_STATUS_MOVED_PERMANENTLY, fields) : -ENOMEM;
    free(fields);
    return result;
}

static int send_part(const struct exchange *exchange, enum http_status status, const char *fields,
                     const struct file *file, struct part part) {
    if (file->bytes != NULL)
        return send_content(exchange, status, fields, file->bytes + part.offset, part.size);
    return send_file_content(exchange, status, fields, file->fd, (off_t)part.offset, part.size);
}

static int send_file(const struct exchange *exchange, const struct file *file) {
    struct part part;
    const enum http_status status = choose_part(exchange->request, file, &part);
    if (status == HTTP_STATUS_OK) return send_part(exchange, status, file->fields, file, part);
    if (status == HTTP_STATUS_NOT_MODIFIED)
        return send_content(exchange, status, file->fields, NULL, 0);

    char fields[sizeof file->fields + 96];
    if (status == HTTP_STATUS_RANGE_NOT_SATISFIABLE) {
        snprintf(fields, sizeof fields, "Content-Range: bytes */%" PRIu64 "\r\n", file->size);
        return send_status(exchange, status, fields);
    }
    snprintf(fields, sizeof fields,
             "%sContent-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n", file->fields,
             part.offset, part.offset + part.size - 1, file->size);
    return send_part(exchange, status, fields, file, part);
}

static int serve_path(const struct exchange *exchange, const char *path, bool may_be_directory) {
    const brood_time since = exchange->request->arrived - exchange->server->options.cache_time;
    struct file *file = NULL;
    int result = file_get(exchange->server, path, since, &file);
    if (result == -EISDIR && may_be_directory) return redirect_to_directory(exchange);
    if (result < 0) return send_failure(exchange, result);
    result = send_file(exchange, file);
    file_release(file);
    return result;
}

int serve_file(const struct exchange *exchange) {
    const char *path = exchange->request->path;
    if (path[strlen(path) - 1] != '/') return serve_path(exchange, path, true);
    char *index = malloc(strlen(path) + sizeof INDEX_NAME);
    if (index == NULL) return send_failure(exchange, -ENOMEM);
    memcpy(stpcpy(index, path), INDEX_NAME, sizeof INDEX_NAME);
    const int result = serve_path(exchange, index, false);
    free(index);
    return result;
}

// Static files.
#include "files.h"
#include "conditions.h"
#include "media_type.h"
#include "path.h"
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
        return send_status(exchange, HTTP_STATUS_FORBIDDEN, "");
    case EAGAIN:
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

static int send_regular_file(const struct exchange *exchange, const char *path, int fd,
                             const struct statx *file) {
    char tag[64];
    char modified[HTTP_DATE_SIZE];
    snprintf(tag, sizeof tag, "\"%llx.%x-%llx\"", file->stx_mtime.tv_sec, file->stx_mtime.tv_nsec,
             file->stx_size);
    format_date(modified, file->stx_mtime.tv_sec);
    const struct version version = {tag, modified, file->stx_size};
    struct part part;
    const enum http_status status = choose_part(exchange->request, &version, &part);

    char range[96] = "";
    if (status == HTTP_STATUS_RANGE_NOT_SATISFIABLE) {
        snprintf(range, sizeof range, "Content-Range: bytes */%" PRIu64 "\r\n", version.size);
        return send_status(exchange, status, range);
    }
    if (status == HTTP_STATUS_PARTIAL_CONTENT)
        snprintf(range, sizeof range,
                 "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n", part.offset,
                 part.offset + part.size - 1, version.size);
    char fields[384];
    snprintf(fields, sizeof fields,
             "Content-Type: %s\r\nLast-Modified: %s\r\nETag: %s\r\nAccept-Ranges: bytes\r\n%s",
             media_type(path), modified, tag, range);
    if (status == HTTP_STATUS_NOT_MODIFIED) return send_head(exchange, status, fields, -1);
    const int result = send_head(exchange, status, fields, (int64_t)part.size);
    return result < 0 ? result : send_file_body(exchange, fd, (off_t)part.offset, part.size);
}

static int serve_path(const struct exchange *exchange, const char *path, bool may_be_directory) {
    const int fd = open_beneath(exchange->server->root, path);
    if (fd < 0) return send_failure(exchange, fd);
    struct statx file;
    int result = brood_statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_SIZE | STATX_MTIME, &file);
    if (result < 0)
        result = send_failure(exchange, result);
    else if (S_ISREG(file.stx_mode))
        result = send_regular_file(exchange, path, fd, &file);
    else if (S_ISDIR(file.stx_mode) && may_be_directory)
        result = redirect_to_directory(exchange);
    else
        result = send_status(exchange, HTTP_STATUS_FORBIDDEN, "");
    brood_close(fd);
    return result;
}

int serve_file(const struct exchange *exchange) {
    const char *path = exchange->request->path;
    if (path[strlen(path) - 1] != '/') return serve_path(exchange, path, true);
    char *index = NULL;
    if (asprintf(&index, "%s" INDEX_NAME, path) < 0) return send_failure(exchange, -ENOMEM);
    const int result = serve_path(exchange, index, false);
    free(index);
    return result;
}

// Decides what answers a request.
#include "routes.h"
#include "files.h"
#include <stdlib.h>
#include <string.h>

static int serve_metrics(const struct exchange *exchange) {
    static const char fields[] = "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                                 "Cache-Control: no-store\r\n";
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    bool whole = stream != NULL && brood_runtime_metrics(brood_runtime_current(), stream) == 0;
    if (stream != NULL && fclose(stream) != 0) whole = false;
    const int result = whole ? send_content(exchange, HTTP_STATUS_OK, fields, text, size)
                             : send_status(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "");
    free(text);
    return result;
}

int route(const struct exchange *exchange) {
    const struct request *request = exchange->request;
    if (request->refusal == HTTP_STATUS_METHOD_NOT_ALLOWED)
        return send_status(exchange, request->refusal, "Allow: GET, HEAD\r\n");
    if (request->refusal != 0) return send_status(exchange, request->refusal, "");
    const char *metrics_path = exchange->server->options.metrics_path;
    if (metrics_path != NULL && strcmp(request->path, metrics_path) == 0)
        return serve_metrics(exchange);
    return serve_file(exchange);
}

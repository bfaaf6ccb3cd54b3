// Decides what answers a request.
#include "routes.h"
#include "files.h"

int route(const struct exchange *exchange) {
    const struct request *request = exchange->request;
    if (request->refusal == HTTP_STATUS_METHOD_NOT_ALLOWED)
        return send_status(exchange, request->refusal, "Allow: GET, HEAD\r\n");
    if (request->refusal != 0) return send_status(exchange, request->refusal, "");
    return serve_file(exchange);
}

// The server workloads on libuv. Connections share one read buffer, and try each write at once.
#include "workload.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct connection {
    uv_tcp_t socket; // first, so that a stream is its connection
    uv_timer_t idle;
    uint32_t recent;
    struct trip trip;
};

struct late_write {
    uv_write_t request;
    char bytes[];
};

static bool close_after_reply;

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)handle, (void)suggested;
    static _Thread_local char input[INPUT_SIZE];
    *buffer = uv_buf_init(input, sizeof input);
}

static void free_connection(uv_handle_t *idle) {
    free(idle->data);
}

static void close_timer(uv_handle_t *socket) {
    uv_close((uv_handle_t *)&((struct connection *)socket)->idle, free_connection);
}

static void finish(uv_stream_t *stream) {
    if (!uv_is_closing((uv_handle_t *)stream)) uv_close((uv_handle_t *)stream, close_timer);
}

static void on_idle(uv_timer_t *idle) {
    finish(idle->data);
}

static void on_written(uv_write_t *request, int status) {
    if (status < 0) finish(request->handle);
    free(request);
}

static void write_all(uv_stream_t *stream, const char *bytes, size_t size) {
    uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)size);
    const int result = uv_try_write(stream, &buffer, 1);
    const size_t written = result > 0 ? (size_t)result : 0;
    if (written == size) return;

    struct late_write *const late = workload_allocate(sizeof *late + size - written);
    memcpy(late->bytes, bytes + written, size - written);
    buffer = uv_buf_init(late->bytes, (unsigned)(size - written));
    late->request.handle = stream;
    const int status = uv_write(&late->request, stream, &buffer, 1, on_written);
    if (status < 0) on_written(&late->request, status);
}

static void on_requests(uv_stream_t *stream, ssize_t size, const uv_buf_t *input) {
    struct connection *const connection = (struct connection *)stream;
    if (size < 0) return finish(stream);
    uv_timer_start(&connection->idle, on_idle, IDLE_SECONDS * 1000, 0);
    const struct replies replies = workload_answer(&connection->recent, input->base, (size_t)size);
    if (replies.size == 0) return;
    write_all(stream, replies.bytes, replies.size);
    if (close_after_reply) finish(stream);
}

static void on_echo_request(uv_stream_t *stream, ssize_t size, const uv_buf_t *input) {
    if (size < 0) finish(stream);
    if (size > 0) write_all(stream, input->base, (size_t)size);
}

static void start_trip(struct connection *client) {
    if (workload_start_trip(&client->trip))
        write_all((uv_stream_t *)client, client->trip.message, ECHO_SIZE);
    else
        finish((uv_stream_t *)client);
}

static void on_echo_reply(uv_stream_t *stream, ssize_t size, const uv_buf_t *input) {
    struct connection *const client = (struct connection *)stream;
    if (size != 0 && workload_check_trip(&client->trip, input->base, (int)size)) start_trip(client);
}

static struct connection *create_connection(uv_loop_t *loop) {
    struct connection *const connection = workload_allocate(sizeof *connection);
    *connection = (struct connection){.idle.data = connection};
    workload_need(uv_tcp_init(loop, &connection->socket), "uv_tcp_init");
    workload_need(uv_timer_init(loop, &connection->idle), "uv_timer_init");
    return connection;
}

static void on_connection(uv_stream_t *listener, int status) {
    workload_need(status, "accept");
    struct connection *const connection = create_connection(listener->loop);
    workload_need(uv_accept(listener, (uv_stream_t *)connection), "uv_accept");
    uv_timer_start(&connection->idle, on_idle, IDLE_SECONDS * 1000, 0);
    uv_read_start((uv_stream_t *)connection, lend_buffer, on_requests);
}

static struct connection *adopt(uv_loop_t *loop, int fd, uv_read_cb on_read) {
    struct connection *const connection = create_connection(loop);
    workload_need(uv_tcp_open(&connection->socket, fd), "uv_tcp_open");
    uv_read_start((uv_stream_t *)connection, lend_buffer, on_read);
    return connection;
}

static void echo(const struct pair *pairs, size_t count) {
    uv_loop_t loop;
    workload_need(uv_loop_init(&loop), "uv_loop_init");
    for (size_t i = 0; i < count; i++) {
        adopt(&loop, pairs[i].server, on_echo_request);
        start_trip(adopt(&loop, pairs[i].client, on_echo_reply));
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    workload_need(uv_loop_close(&loop), "uv_loop_close");
}

int main(int argc, char **argv) {
    const struct workload workload = workload_parse(argc, argv);
    signal(SIGPIPE, SIG_IGN);
    if (workload.mode == MODE_ECHO) {
        workload_time_echo_loops(workload.threads, echo);
        return 0;
    }
    close_after_reply = workload.mode == MODE_HTTP_CLOSE;
    uv_tcp_t listener;
    workload_need(uv_tcp_init(uv_default_loop(), &listener), "uv_tcp_init");
    workload_need(uv_tcp_open(&listener, workload_listen()), "uv_tcp_open");
    workload_need(uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection), "uv_listen");
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

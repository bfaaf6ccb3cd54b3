// The server workloads on a bare io_uring loop, with no tasks and no deadlines. The kernel does
// nearly all of its work, so it shows the limit for any runtime. Like Brood's program, it makes one
// receive for each HTTP request, and for the echo uses multishot receives into shared buffers.
#include "workload.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>

struct loop {
    struct io_uring ring;
    void (*complete)(struct loop *loop, const struct io_uring_cqe *event);
    size_t open; // sockets; the loop ends with the last
};

static void open_ring(struct loop *loop) {
    struct io_uring_params parameters = {
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
        .cq_entries = 4096,
    };
    workload_need(io_uring_queue_init_params(1024, &loop->ring, &parameters), "io_uring_setup");
    workload_need(io_uring_register_ring_fd(&loop->ring), "io_uring_register");
}

static struct io_uring_sqe *next_entry(struct loop *loop) {
    if (io_uring_sq_space_left(&loop->ring) == 0)
        workload_need(io_uring_submit(&loop->ring), "submit");
    return io_uring_get_sqe(&loop->ring);
}

// The loop hears of this entry only if it fails, and then exits.
static void expect_success(struct io_uring_sqe *entry) {
    io_uring_sqe_set_data(entry, NULL);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
}

static void close_socket(struct loop *loop, int fd) {
    struct io_uring_sqe *const entry = next_entry(loop);
    io_uring_prep_close(entry, fd);
    expect_success(entry);
    loop->open--;
}

static void run(struct loop *loop) {
    while (loop->open > 0) {
        const int result = io_uring_submit_and_wait(&loop->ring, 1);
        if (result != -EINTR) workload_need(result, "io_uring_enter");
        unsigned head;
        unsigned seen = 0;
        struct io_uring_cqe *event;
        io_uring_for_each_cqe(&loop->ring, head, event) {
            if (event->user_data == 0) workload_need(event->res < 0 ? event->res : -EIO, "entry");
            loop->complete(loop, event);
            seen++;
        }
        io_uring_cq_advance(&loop->ring, seen);
    }
    workload_need(io_uring_submit(&loop->ring), "submit");
    io_uring_queue_exit(&loop->ring);
}

// HTTP. Each connection has one entry in flight: a send if `output` is not empty, else a receive.

struct connection {
    int fd;
    uint32_t recent;
    struct replies output;
    char input[INPUT_SIZE];
};

static int listener;
static bool close_after_reply;

static void send_or_receive(struct loop *loop, struct connection *connection) {
    struct io_uring_sqe *const entry = next_entry(loop);
    const struct replies *const output = &connection->output;
    if (output->size > 0) {
        io_uring_prep_send(entry, connection->fd, output->bytes, output->size, MSG_NOSIGNAL);
    } else {
        io_uring_prep_recv(entry, connection->fd, connection->input, INPUT_SIZE, 0);
        // Just after a send there is nothing to receive yet, so trying first would be wasted.
        if (output->bytes != NULL) entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    }
    io_uring_sqe_set_data(entry, connection);
}

// Returns whether the connection goes on.
static bool advance(struct connection *connection, size_t size) {
    if (connection->output.size == 0) {
        connection->output = workload_answer(&connection->recent, connection->input, size);
        return true;
    }
    connection->output.bytes += size;
    connection->output.size -= size;
    return connection->output.size > 0 || !close_after_reply;
}

static void accept_many(struct loop *loop) {
    struct io_uring_sqe *const entry = next_entry(loop);
    io_uring_prep_multishot_accept(entry, listener, NULL, NULL, 0);
    io_uring_sqe_set_data(entry, &listener);
}

static void on_accept(struct loop *loop, const struct io_uring_cqe *event) {
    struct connection *const connection = workload_allocate(sizeof *connection);
    memset(connection, 0, offsetof(struct connection, input));
    connection->fd = workload_need(event->res, "accept");
    loop->open++;
    send_or_receive(loop, connection);
    if ((event->flags & IORING_CQE_F_MORE) == 0) accept_many(loop);
}

static void on_http_event(struct loop *loop, const struct io_uring_cqe *event) {
    if (io_uring_cqe_get_data(event) == &listener) return on_accept(loop, event);
    struct connection *const connection = io_uring_cqe_get_data(event);
    if (event->res > 0 && advance(connection, (size_t)event->res))
        return send_or_receive(loop, connection);
    close_socket(loop, connection->fd);
    free(connection);
}

static void serve(void) {
    struct loop loop = {.complete = on_http_event, .open = 1};
    open_ring(&loop);
    listener = workload_listen();
    accept_many(&loop);
    run(&loop);
}

// The echo. A pair has one message in flight, so its buffers and its `message` are never contended.

enum { BUFFER_COUNT = 1024, PAGE = 4096 };

struct end {
    int fd;
    bool is_client;
    struct trip trip; // a server keeps what it is sending back in `trip.message`
};

static _Thread_local struct {
    _Alignas(PAGE) struct io_uring_buf slots[BUFFER_COUNT];
    char buffers[BUFFER_COUNT][ECHO_SIZE];
    struct end ends[2 * ECHO_PAIRS];
} echo_state;

static void give_buffer(unsigned index) {
    struct io_uring_buf_ring *const slots = (void *)echo_state.slots;
    io_uring_buf_ring_add(slots, echo_state.buffers[index], ECHO_SIZE, (unsigned short)index,
                          BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(slots, 1);
}

static void receive_many(struct loop *loop, struct end *end) {
    struct io_uring_sqe *const entry = next_entry(loop);
    io_uring_prep_recv_multishot(entry, end->fd, NULL, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = 0;
    io_uring_sqe_set_data(entry, end);
}

static void send_message(struct loop *loop, const struct end *end, size_t size) {
    struct io_uring_sqe *const entry = next_entry(loop);
    io_uring_prep_send(entry, end->fd, end->trip.message, size, MSG_NOSIGNAL | MSG_WAITALL);
    expect_success(entry);
}

// A client ends by shutting down, which ends the receives of both sides.
static void start_trip(struct loop *loop, struct end *client) {
    if (workload_start_trip(&client->trip))
        send_message(loop, client, ECHO_SIZE);
    else
        shutdown(client->fd, SHUT_RDWR);
}

static void on_echo_event(struct loop *loop, const struct io_uring_cqe *event) {
    struct end *const end = io_uring_cqe_get_data(event);
    if (workload_need(event->res, "receive") == 0) {
        workload_need(end->is_client && end->trip.started <= ECHO_TRIPS ? -EPIPE : 0, "echo");
        return close_socket(loop, end->fd);
    }
    const unsigned index = event->flags >> IORING_CQE_BUFFER_SHIFT;
    if (!end->is_client) {
        memcpy(end->trip.message, echo_state.buffers[index], (size_t)event->res);
        send_message(loop, end, (size_t)event->res);
    } else if (workload_check_trip(&end->trip, echo_state.buffers[index], event->res)) {
        start_trip(loop, end);
    }
    give_buffer(index);
    if ((event->flags & IORING_CQE_F_MORE) == 0) receive_many(loop, end);
}

static void echo(const struct pair *pairs, size_t count) {
    struct loop loop = {.complete = on_echo_event, .open = 2 * count};
    open_ring(&loop);
    struct io_uring_buf_reg slots = {.ring_addr = (uintptr_t)echo_state.slots,
                                     .ring_entries = BUFFER_COUNT};
    workload_need(io_uring_register_buf_ring(&loop.ring, &slots, 0), "io_uring_register");
    for (unsigned index = 0; index < BUFFER_COUNT; index++) give_buffer(index);
    for (size_t i = 0; i < 2 * count; i++) {
        struct end *const end = &echo_state.ends[i];
        end->is_client = i % 2 == 1;
        end->fd = end->is_client ? pairs[i / 2].client : pairs[i / 2].server;
        receive_many(&loop, end);
        if (end->is_client) start_trip(&loop, end);
    }
    run(&loop);
}

int main(int argc, char **argv) {
    const struct workload workload = workload_parse(argc, argv);
    close_after_reply = workload.mode == MODE_HTTP_CLOSE;
    if (workload.mode == MODE_ECHO)
        workload_time_echo_loops(workload.threads, echo);
    else
        serve();
}

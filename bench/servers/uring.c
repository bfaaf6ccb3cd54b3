// The server workloads on a bare io_uring loop, with no tasks and no deadlines. The kernel does
// nearly all of its work, so it shows the limit for any runtime.
#include "workload.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>

enum role { ROLE_HTTP, ROLE_HTTP_CLOSE, ROLE_ECHO_SERVER, ROLE_ECHO_CLIENT };

// Each connection has one operation in flight: a send if `output` is not empty, else a receive.
struct connection {
    int fd;
    enum role role;
    struct replies output;
    uint32_t recent;
    unsigned trips;
    size_t held;
    char input[INPUT_SIZE];
};

struct loop {
    struct io_uring ring;
    int listener;
    enum role accepted_role;
    size_t open; // connections and listeners
};

// The user_data of operations that belong to no connection.
enum { TAG_ACCEPT = 1, TAG_CLOSE };

static struct io_uring_sqe *next_entry(struct loop *loop, uint64_t user_data) {
    if (io_uring_sq_space_left(&loop->ring) == 0)
        workload_need(io_uring_submit(&loop->ring), "submit");
    struct io_uring_sqe *const entry = io_uring_get_sqe(&loop->ring);
    entry->user_data = user_data;
    return entry;
}

static void send_output(struct loop *loop, struct connection *connection) {
    io_uring_prep_send(next_entry(loop, (uintptr_t)connection), connection->fd,
                       connection->output.bytes, connection->output.size, MSG_NOSIGNAL);
}

static void receive(struct loop *loop, struct connection *connection) {
    struct io_uring_sqe *const entry = next_entry(loop, (uintptr_t)connection);
    io_uring_prep_recv(entry, connection->fd, connection->input + connection->held,
                       INPUT_SIZE - connection->held, 0);
    // Just after a send there is nothing to receive yet, so trying first would be wasted.
    if (connection->output.bytes != NULL) entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
}

static void finish(struct loop *loop, struct connection *connection) {
    struct io_uring_sqe *const entry = next_entry(loop, TAG_CLOSE);
    io_uring_prep_close(entry, connection->fd);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    free(connection);
    loop->open--;
}

static void start_trip(struct connection *client) {
    workload_fill(client->input, client->trips);
    client->output = (struct replies){client->input, ECHO_SIZE};
    client->held = 0;
}

static void start(struct loop *loop, int fd, enum role role) {
    struct connection *const connection = malloc(sizeof *connection);
    workload_need(connection ? 0 : -ENOMEM, "connection");
    memset(connection, 0, offsetof(struct connection, input));
    connection->fd = fd;
    connection->role = role;
    loop->open++;
    if (role != ROLE_ECHO_CLIENT) return receive(loop, connection);
    start_trip(connection);
    send_output(loop, connection);
}

// These two return whether the connection goes on.
static bool after_receive(struct connection *connection, size_t size) {
    if (connection->role == ROLE_ECHO_SERVER) {
        connection->output = (struct replies){connection->input, size};
    } else if (connection->role != ROLE_ECHO_CLIENT) {
        connection->output = workload_answer(&connection->recent, connection->input, size);
    } else if ((connection->held += size) == ECHO_SIZE) {
        workload_check(connection->input, connection->trips);
        if (++connection->trips == ECHO_TRIPS) return false;
        start_trip(connection);
    }
    return true;
}

static bool after_send(struct connection *connection, size_t size) {
    connection->output.bytes += size;
    connection->output.size -= size;
    return connection->output.size > 0 || connection->role != ROLE_HTTP_CLOSE;
}

static void advance(struct loop *loop, struct connection *connection, int result) {
    if (connection->role == ROLE_ECHO_CLIENT) workload_need(result ? result : -EPIPE, "echo");
    const bool goes_on =
        result > 0 && (connection->output.size > 0 ? after_send(connection, (size_t)result)
                                                   : after_receive(connection, (size_t)result));
    if (!goes_on)
        finish(loop, connection);
    else if (connection->output.size > 0)
        send_output(loop, connection);
    else
        receive(loop, connection);
}

static void accept_many(struct loop *loop) {
    io_uring_prep_multishot_accept(next_entry(loop, TAG_ACCEPT), loop->listener, NULL, NULL, 0);
}

static void complete(struct loop *loop, const struct io_uring_cqe *event) {
    if (event->user_data == TAG_ACCEPT) {
        start(loop, workload_need(event->res, "accept"), loop->accepted_role);
        if ((event->flags & IORING_CQE_F_MORE) == 0) accept_many(loop);
    } else if (event->user_data != TAG_CLOSE) {
        advance(loop, io_uring_cqe_get_data(event), event->res);
    }
}

static void open_ring(struct loop *loop) {
    struct io_uring_params parameters = {
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
        .cq_entries = 4096,
    };
    workload_need(io_uring_queue_init_params(1024, &loop->ring, &parameters), "io_uring_setup");
    workload_need(io_uring_register_ring_fd(&loop->ring), "io_uring_register");
}

static void run(struct loop *loop) {
    while (loop->open > 0) {
        const int result = io_uring_submit_and_wait(&loop->ring, 1);
        if (result != -EINTR) workload_need(result, "io_uring_enter");
        unsigned head;
        unsigned seen = 0;
        struct io_uring_cqe *event;
        io_uring_for_each_cqe(&loop->ring, head, event) {
            complete(loop, event);
            seen++;
        }
        io_uring_cq_advance(&loop->ring, seen);
    }
    workload_need(io_uring_submit(&loop->ring), "submit");
    io_uring_queue_exit(&loop->ring);
}

static void echo(const struct pair *pairs, size_t count) {
    struct loop loop = {0};
    open_ring(&loop);
    for (size_t i = 0; i < count; i++) {
        start(&loop, pairs[i].server, ROLE_ECHO_SERVER);
        start(&loop, pairs[i].client, ROLE_ECHO_CLIENT);
    }
    run(&loop);
}

int main(int argc, char **argv) {
    const struct workload workload = workload_parse(argc, argv);
    if (workload.mode == MODE_ECHO) {
        workload_time_echo_loops(workload.threads, echo);
        return 0;
    }
    struct loop loop = {.open = 1};
    open_ring(&loop);
    loop.listener = workload_listen();
    loop.accepted_role = workload.mode == MODE_HTTP_CLOSE ? ROLE_HTTP_CLOSE : ROLE_HTTP;
    accept_many(&loop);
    run(&loop);
}

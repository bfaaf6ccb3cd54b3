#include "server.h"

static int reply(int fd, char byte) {
    return brood_write_all(fd, &byte, 1, NULL);
}

static int be_busy(brood_connection *connection) {
    struct server *const server = connection->context;
    int result = reply(connection->fd, BE_BUSY);
    if (result == 0) result = brood_event_wait(&server->proceed);
    if (result == -ECANCELED) server->cancelled++;
    if (result < 0) return result;
    return reply(connection->fd, brood_connection_stopping(connection) ? 'y' : 'n');
}

static int keep(brood_connection *connection) {
    struct server *const server = connection->context;
    const int fd = connection->fd;
    server->kept = fd;
    connection->fd = -1;
    return reply(fd, KEEP);
}

static int obey(brood_connection *connection) {
    struct server *const server = connection->context;
    server->started++;
    for (;;) {
        char command;
        int result = brood_connection_recv_idle(connection, &command, 1, BROOD_FOREVER);
        if (result <= 0) return result;
        if (command == FAIL) return brood_fail(-EIO, "told to fail");
        if (command == KEEP) return keep(connection);
        result = command == BE_BUSY ? be_busy(connection)
                                    : reply(connection->fd, (char)('0' + brood_worker_index()));
        if (result < 0) return result;
    }
}

static int run(void *arg) {
    struct server *const server = arg;
    return brood_serve(server->listener.fd, server->handler ? server->handler : obey,
                       &server->options);
}

void server_start(struct server *server) {
    server->listener = listen_on(":0", NULL);
    server->options.context = server;
    OPEN(&server->group, .policy = BROOD_COLLECT_ALL);
    SPAWN_WITH(&server->group, run, server, .handle = &server->task);
}

int server_wait(struct server *server) {
    int result = 0;
    CHECK_OK(brood_task_wait(server->task, &result));
    brood_task_release(server->task);
    CHECK_EQ(brood_group_join(&server->group, 0), result == -ECANCELED ? 0 : result);
    CHECK_OK(brood_close(server->listener.fd));
    return result;
}

void server_stop(struct server *server) {
    brood_task_cancel(server->task);
    CHECK_EQ(server_wait(server), -ECANCELED);
}

int ask(int fd, enum command command) {
    const int result = reply(fd, (char)command);
    return result < 0 ? result : next_byte(fd);
}

int served_client(const struct server *server) {
    const int fd = dial(server->listener.endpoint);
    CHECK_GE(ask(fd, ASK_WORKER), '0');
    return fd;
}

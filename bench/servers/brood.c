// The server workloads of README.md on Brood.
#include "workload.h"

#include <brood/brood.h>
#include <err.h>
#include <errno.h>

// Returns whether any request was answered, or an error.
static int reply(int fd, uint32_t *recent, const char *input, int size) {
    if (size <= 0) return size < 0 ? size : -ECONNRESET;
    const struct replies replies = workload_answer(recent, input, (size_t)size);
    const int result = brood_write_all(fd, replies.bytes, replies.size, NULL);
    return result < 0 ? result : replies.size > 0;
}

static int answer(brood_connection *client) {
    const struct workload *const workload = client->context;
    char input[INPUT_SIZE];
    uint32_t recent = 0;
    int result;
    do {
        brood_scope deadline;
        brood_scope_enter(&deadline, BROOD_SEC(IDLE_SECONDS));
        const int size = brood_recv(client->fd, input, sizeof input, 0);
        result = brood_scope_exit(&deadline, reply(client->fd, &recent, input, size));
    } while (result == 0 || (result > 0 && workload->mode != MODE_HTTP_CLOSE));
    return result;
}

static int answer_from_shared_buffers(brood_connection *client) {
    brood_receiver *receiver;
    int result = brood_receiver_open(&receiver, client->fd);
    if (result < 0) return result;
    uint32_t recent = 0;
    while (result >= 0) {
        brood_scope deadline;
        brood_scope_enter(&deadline, BROOD_SEC(IDLE_SECONDS));
        const void *input = NULL;
        int size = brood_receiver_next(receiver, &input);
        if (size > INPUT_SIZE) size = -EMSGSIZE;
        result = brood_scope_exit(&deadline, reply(client->fd, &recent, input, size));
    }
    brood_receiver_close(receiver);
    return result;
}

static int serve(void *arg) {
    const struct workload *const workload = arg;
    const bool shared = workload->mode == MODE_HTTP_SHARED;
    return brood_serve(workload_listen(), shared ? answer_from_shared_buffers : answer,
                       &(brood_serve_options){.context = arg});
}

static int echo_server(void *arg) {
    const int fd = ((const struct pair *)arg)->server;
    brood_receiver *receiver;
    workload_need(brood_receiver_open(&receiver, fd), "receiver");
    const void *input;
    int size;
    while ((size = workload_need(brood_receiver_next(receiver, &input), "receive")) > 0)
        workload_need(brood_write_all(fd, input, (size_t)size, NULL), "write");
    brood_receiver_close(receiver);
    return brood_close(fd);
}

static int echo_client(void *arg) {
    const int fd = ((const struct pair *)arg)->client;
    brood_receiver *receiver;
    workload_need(brood_receiver_open(&receiver, fd), "receiver");
    struct trip trip = {0};
    while (workload_start_trip(&trip)) {
        workload_need(brood_write_all(fd, trip.message, ECHO_SIZE, NULL), "write");
        const void *input = NULL;
        int size;
        do {
            size = brood_receiver_next(receiver, &input);
        } while (!workload_check_trip(&trip, input, size));
    }
    brood_receiver_close(receiver);
    return brood_close(fd);
}

static void run_pairs(const struct pair *pairs, void *unused) {
    (void)unused;
    brood_group group;
    brood_group_open(&group, NULL);
    for (size_t i = 0; i < ECHO_PAIRS; i++) {
        workload_need(brood_spawn(&group, echo_server, (void *)&pairs[i]), "spawn");
        workload_need(brood_spawn(&group, echo_client, (void *)&pairs[i]), "spawn");
    }
    workload_need(brood_group_join(&group, 0), "join");
}

static int echo(void *unused) {
    workload_time_echo(run_pairs, unused);
    return 0;
}

int main(int argc, char **argv) {
    struct workload workload = workload_parse(argc, argv);
    const brood_config config = {.workers = workload.threads};
    const int result = brood_run(&config, workload.mode == MODE_ECHO ? echo : serve, &workload);
    if (result < 0) errx(1, "%s", brood_error_message(result));
    return 0;
}

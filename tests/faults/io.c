// Shortages in servers, streams, lookups and subprocesses.
#include "sweep.h"

#include <stdio.h>
#include <string.h>

enum { CLIENTS = 3, LINES = 3, LINE_SIZE = 3000 };

static int echo(brood_connection *client) {
    brood_receiver *receiver = NULL;
    const void *data = NULL;
    int result = brood_receiver_open(&receiver, client->fd);
    while (result >= 0 && (result = brood_receiver_next(receiver, &data)) > 0)
        result = brood_write_all(client->fd, data, (size_t)result, NULL);
    brood_receiver_close(receiver);
    return result;
}

static int serve_echo(void *listener) {
    return brood_serve(AS_INT(listener), echo, NULL);
}

static int call_echo(void *endpoint) {
    const int fd = brood_dial(endpoint, NULL);
    if (fd < 0) return fd;
    char reply[6] = "";
    int result = brood_write_all(fd, "hello", 5, NULL);
    if (result == 0) result = brood_read_exact(fd, reply, 5, NULL);
    if (result == 0) CHECK_STR(reply, "hello");
    CHECK_OK(brood_close(fd));
    // A handler that runs short drops its client.
    const bool dropped = result == -ENODATA || result == -ECONNRESET || result == -EPIPE;
    return dropped && injected() ? -ENOMEM : result;
}

// A server waits for a shortage to pass, so its clients must give up on one that will not.
static int give_up_in_a_shortage(void *unused) {
    (void)unused;
    int result = 0;
    while (result == 0 && !injected()) result = brood_sleep(BROOD_MS(5));
    return result < 0 ? result : -ENOMEM;
}

static int call_server(int listener) {
    brood_address address;
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_local(&address, listener));
    brood_address_format(&address, endpoint);
    brood_call calls[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) calls[i] = (brood_call){.fn = call_echo, .arg = endpoint};
    return brood_gather(calls, CLIENTS, NULL);
}

SCENARIO(echo_server_answers_clients) {
    const int listener = brood_listen("127.0.0.1:0", NULL);
    if (listener < 0) return listener;
    brood_group group;
    brood_group_open(&group, NULL);
    int result = brood_spawn(&group, serve_echo, AS_ARG(listener));
    if (result == 0 && fault_is_lasting())
        result = brood_spawn(&group, give_up_in_a_shortage, NULL);
    if (result == 0) result = call_server(listener);
    brood_group_cancel(&group);
    result = brood_group_join(&group, result);
    CHECK_OK(brood_close(listener));
    return result;
}

SCENARIO(name_is_looked_up_and_dialled) {
    const int listener = brood_listen("localhost:0", NULL);
    if (listener < 0) return listener;
    brood_address address;
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_local(&address, listener));
    snprintf(endpoint, sizeof endpoint, "localhost:%d", brood_address_port(&address));
    const int fd = brood_dial(endpoint, &(brood_dial_options){.family = address.any.sa_family});
    if (fd >= 0) CHECK_OK(brood_close(fd));
    CHECK_OK(brood_close(listener));
    return fd < 0 ? fd : 0;
}

static int write_lines(void *fd) {
    brood_stream *stream = NULL;
    int result =
        brood_stream_open(&stream, AS_INT(fd), &(brood_stream_options){.buffer_size = 2048});
    for (int line = 0; line < LINES && result == 0; line++) {
        result = brood_stream_printf(stream, "%*d\n", LINE_SIZE - 1, line);
        if (result == 0) result = brood_stream_flush(stream);
    }
    if (result == 0) result = brood_stream_shutdown(stream);
    return brood_stream_close(stream, result);
}

static int read_lines(void *fd) {
    brood_stream *stream = NULL;
    const char *text = NULL;
    int lines = 0;
    int result = brood_stream_open(&stream, AS_INT(fd), NULL);
    while (result >= 0 && (result = brood_stream_read_until(stream, "\n", 1 << 20, &text)) > 0) {
        if (CHECK_EQ(result, LINE_SIZE)) CHECK_EQ(text[LINE_SIZE - 2], '0' + lines++);
    }
    if (result == 0) CHECK_EQ(lines, LINES);
    return brood_stream_close(stream, result);
}

SCENARIO(streams_carry_lines_longer_than_their_buffers) {
    int ends[2];
    int result = brood_socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (result < 0) return result;
    brood_call calls[] = {{.fn = write_lines, .arg = AS_ARG(ends[0])},
                          {.fn = read_lines, .arg = AS_ARG(ends[1])}};
    result = brood_gather(calls, TEST_LENGTH(calls), NULL);
    CHECK_OK(brood_close(ends[0]) | brood_close(ends[1]));
    return result;
}

SCENARIO(subprocess_is_fed_captured_and_reaped) {
    static char input[20000];
    brood_capture capture = {.input = memset(input, 'x', sizeof input), .input_size = sizeof input};
    const int result = brood_process_run((const char *const[]){"cat", NULL}, NULL, &capture);
    if (result == 0 && CHECK_EQ(capture.output.size, sizeof input))
        CHECK_OK(memcmp(capture.output.data, input, sizeof input));
    brood_capture_release(&capture);
    return result;
}

static int nap(void *unused) {
    (void)unused;
    return brood_sleep(BROOD_US(50));
}

SCENARIO(signals_are_watched) {
    return brood_until_signal(nap, NULL, NULL);
}

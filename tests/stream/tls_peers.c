// Against the openssl program's client and server, on loopback.
#include "certificates.h"
#include <signal.h>
#include <stdio.h>

static const char *const versions[] = {"-tls1_2", "-tls1_3"};
static const char *const protocols[] = {"echo", NULL};

// Reads s_server's output up to the address that it listens on.
static void read_endpoint(int fd, char endpoint[BROOD_ADDRESS_TEXT_SIZE]) {
    brood_stream *output = NULL;
    const char *text = NULL;
    REQUIRE_OK(brood_stream_open(&output, fd, NULL));
    REQUIRE(brood_stream_read_until(output, "ACCEPT ", 1000, &text) > 0);
    const int length = brood_stream_read_until(output, "\n", BROOD_ADDRESS_TEXT_SIZE, &text);
    REQUIRE(length > 0);
    snprintf(endpoint, BROOD_ADDRESS_TEXT_SIZE, "%.*s", length - 1, text);
    CHECK_OK(brood_stream_close(output, 0));
}

static void talk_to_s_server(const struct parties *parties, const char *version, bool kill_it) {
    const char *const command[] = {"openssl",     "s_server", "-accept",
                                   "127.0.0.1:0", "-naccept", "1",
                                   "-rev",        "-alpn",    "echo",
                                   version,       "-cert",    parties->identity.certificate_file,
                                   NULL};
    const brood_process_options options = {
        .input = BROOD_STDIO_PIPE, .output = BROOD_STDIO_PIPE, .errors = BROOD_STDIO_NULL};
    brood_process *server = NULL;
    REQUIRE_OK(brood_process_spawn(&server, command, &options));
    const int output = brood_process_take_pipe(server, 1);
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
    read_endpoint(output, endpoint);

    brood_stream *stream = NULL;
    REQUIRE_OK(brood_tls_dial(&stream, parties->client, endpoint));
    CHECK_STR(brood_tls_protocol(stream), "echo");
    send_text(stream, "stressed\n");
    expect_text(stream, "desserts\n");
    if (kill_it)
        CHECK_OK(brood_process_signal(server, SIGKILL));
    else
        CHECK_OK(brood_stream_shutdown(stream));
    const int ending = brood_stream_read(stream, (char[1]){0}, 1);
    CHECK_EQ(brood_stream_close(stream, ending), kill_it ? -ECONNABORTED : 0);
    CHECK_EQ(brood_process_join(server, 0), kill_it ? BROOD_KILLED_BY(SIGKILL) : 0);
    brood_close(output);
}

TASK_TEST(a_client_talks_to_s_server, .workers = 2) {
    struct parties parties = make_parties();
    set_client(&parties,
               (brood_tls_options){.trust_file = parties.authority, .protocols = protocols});
    for (size_t i = 0; i < TEST_LENGTH(versions); i++)
        talk_to_s_server(&parties, versions[i], false);
    talk_to_s_server(&parties, "-tls1_3", true);
    free_parties(&parties);
}

// Speaks SMTP as far as STARTTLS, then answers one line over TLS.
static int serve_starttls(brood_connection *connection) {
    brood_stream *stream = NULL;
    const char *line = NULL;
    REQUIRE_OK(brood_stream_open(&stream, connection->fd, NULL));
    send_text(stream, "220 ready\r\n");
    CHECK_GE(brood_stream_read_until(stream, "\r\n", 100, &line), 1);
    send_text(stream, "250 STARTTLS\r\n");
    expect_text(stream, "STARTTLS\r\n");
    CHECK_OK(brood_stream_printf(stream, "220 go on\r\n"));
    REQUIRE_OK(brood_tls_accept(&stream, connection->context));
    expect_text(stream, "who?\n");
    CHECK_OK(brood_stream_printf(stream, "%s %s here\n", brood_tls_server_name(stream),
                                 brood_tls_protocol(stream)));
    CHECK_OK(brood_stream_close(stream, 0));
    return 0;
}

struct serving {
    int listener;
    brood_serve_options options;
};

static int run_server(void *arg) {
    const struct serving *serving = arg;
    return brood_serve(serving->listener, serve_starttls, &serving->options);
}

TASK_TEST(s_client_talks_to_a_server_after_starttls, .workers = 2) {
    struct parties parties = make_parties();
    set_server(&parties, (brood_tls_options){.protocols = protocols});
    struct serving serving = {brood_listen("127.0.0.1:0", NULL), {.context = parties.server}};
    brood_address address;
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_local(&address, serving.listener));
    brood_address_format(&address, endpoint);
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN(&group, run_server, &serving);

    for (size_t i = 0; i < TEST_LENGTH(versions); i++) {
        const char *const command[] = {
            "openssl", "s_client",        "-connect",  endpoint, "-quiet", "-starttls",
            "smtp",    "-servername",     "localhost", "-alpn",  "echo",   "-verify_return_error",
            "-CAfile", parties.authority, versions[i], NULL};
        brood_capture capture = {.input = "who?\n", .input_size = 5};
        CHECK_OK(brood_process_run(command, NULL, &capture)); // it fails without a close_notify
        CHECK_STR(capture.output.data, "localhost echo here\n");
        brood_capture_release(&capture);
    }
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    brood_close(serving.listener);
    free_parties(&parties);
}

// TLS streams once they are open.
#include "certificates.h"
#include <openssl/err.h>
#include <openssl/ssl.h>

TASK_TEST(one_task_reads_while_another_writes) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    exchange_patterns(&pair, TEST_ROUNDS(2000000), false);
    CHECK_OK(brood_stream_close(pair.left, brood_stream_close(pair.right, 0)));
    free_parties(&parties);
}

TASK_TEST(a_storm_of_cancels_loses_no_byte) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    CHECK_GE(exchange_patterns(&pair, TEST_ROUNDS(2000000), true), 4);
    drop_pair(&pair);
    free_parties(&parties);
}

TASK_TEST(a_stalled_writer_does_not_hold_up_the_reader) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    struct traffic endless = {.stream = pair.left, .size = SIZE_MAX};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, write_pattern, &endless);
    CHECK_GE(brood_poll(pair.right_fd, POLLIN), POLLIN);
    for (int i = 0; i < 100; i++) {
        // The reply to a key update has to wait behind the stalled records, too.
        SSL_key_update(brood_tls_openssl_connection(pair.right), SSL_KEY_UPDATE_REQUESTED);
        send_text(pair.right, "still heard");
        expect_text(pair.left, "still heard");
    }
    brood_group_cancel(&group);
    CHECK_OK(brood_group_join(&group, 0));
    drop_pair(&pair);
    free_parties(&parties);
}

// OpenSSL answers a key update while it reads the next one, so the answers fill the socket.
TASK_TEST(a_reader_goes_on_when_its_answers_find_no_room, .workers = 2) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    for (int i = 0; i < 300; i++) {
        SSL_key_update(brood_tls_openssl_connection(pair.right), SSL_KEY_UPDATE_REQUESTED);
        send_text(pair.right, "still heard");
        expect_text(pair.left, "still heard");
    }
    exchange_patterns(&pair, 50000, false); // the answers that were held back come first
    drop_pair(&pair);
    free_parties(&parties);
}

// Opens a pair whose session tickets span records, and lets only the first record through.
// Returns how many bytes are held back in `rest`.
static size_t open_inside_a_ticket(struct parties *parties, struct pair *pair, char rest[4096]) {
    const brood_tls_identity member = {make_certificate("member", "DNS:m", parties->authority, 1),
                                       NULL}; // a ticket holds the client's certificate
    set_client(parties, (brood_tls_options){.trust_file = parties->authority,
                                            .identities = &member,
                                            .identity_count = 1});
    set_server(parties, (brood_tls_options){.trust_file = parties->authority});
    SSL_CTX_set_max_send_fragment(brood_tls_openssl_context(parties->server), 512);
    *pair = open_tls_pair(parties);

    unsigned char record[1024];
    REQUIRE_OK(brood_read_exact(pair->left_fd, record, 5, NULL));
    const size_t size = (size_t)record[3] << 8 | record[4];
    REQUIRE(size > 512 && size < sizeof record - 5);
    REQUIRE_OK(brood_read_exact(pair->left_fd, record + 5, size, NULL));
    const int held = brood_read(pair->left_fd, rest, 4096);
    REQUIRE(held > 0);
    REQUIRE_OK(brood_write_all(pair->right_fd, record, 5 + size, NULL));
    return (size_t)held;
}

static int expect_greeting(void *stream) {
    expect_text(stream, "hello");
    return 0;
}

static int read_a_byte(void *stream) {
    return brood_stream_read(stream, (char[1]){0}, 1);
}

static int send_greeting(void *stream) {
    send_text(stream, "hello");
    return 0;
}

static int shut_down(void *stream) {
    return brood_stream_shutdown(stream);
}

// OpenSSL writes nothing while it has half of a handshake message.
TASK_TEST(a_writer_waits_for_the_rest_of_a_split_ticket, .workers = 2) {
    struct parties parties = make_parties();
    for (int round = 0; round < 4; round++) {
        const bool has_reader = round & 1;
        const bool shuts_down = round & 2;
        struct pair pair;
        char rest[4096];
        const size_t held = open_inside_a_ticket(&parties, &pair, rest);
        while (!SSL_in_init(brood_tls_openssl_connection(pair.left)))
            CHECK_EQ(brood_wait_for(BROOD_MS(1), read_a_byte, pair.left), -ETIMEDOUT);

        brood_group group;
        OPEN(&group, .same_worker = true);
        if (has_reader) SPAWN(&group, expect_greeting, pair.left);
        settle();
        SPAWN(&group, shuts_down ? shut_down : send_greeting, pair.left);
        settle();
        CHECK_OK(brood_write_all(pair.right_fd, rest, held, NULL));
        if (shuts_down)
            CHECK_EQ(read_a_byte(pair.right), 0);
        else
            expect_text(pair.right, "hello");
        send_text(pair.right, "hello");
        CHECK_OK(brood_group_join(&group, 0));
        if (!has_reader) expect_text(pair.left, "hello");
        drop_pair(&pair);
    }
    free_parties(&parties);
}

TASK_TEST(a_clean_close_is_the_end_of_the_stream) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    CHECK_OK(brood_stream_printf(pair.left, "last words"));
    CHECK_OK(brood_stream_close(pair.left, 0));
    expect_text(pair.right, "last words");
    CHECK_EQ(brood_stream_read(pair.right, (char[1]){0}, 1), 0);
    CHECK_EQ(brood_stream_read(pair.right, (char[1]){0}, 1), 0);
    CHECK_OK(brood_stream_close(pair.right, 0)); // though nobody is left to hear it
    free_parties(&parties);
}

TASK_TEST(a_reply_can_follow_a_shutdown) {
    const struct parties parties = make_parties();
    struct pair pair = open_tls_pair(&parties);
    CHECK_OK(brood_stream_shutdown(pair.left));
    CHECK_EQ(brood_stream_read(pair.right, (char[1]){0}, 1), 0);
    send_text(pair.right, "reply");
    expect_text(pair.left, "reply");
    drop_pair(&pair);
    free_parties(&parties);
}

TASK_TEST(truncation_is_an_error) {
    const struct parties parties = make_parties();
    for (int inside_a_record = 0; inside_a_record <= 1; inside_a_record++) {
        struct pair pair = open_tls_pair(&parties);
        send_text(pair.right, "so far");
        if (inside_a_record)
            CHECK_OK(brood_write_all(pair.right_fd, "\x17\x03\x03\x01\x01x", 6, NULL));
        CHECK_EQ(brood_stream_close(pair.right, -EIO), -EIO);
        expect_text(pair.left, "so far");
        for (int again = 0; again < 2; again++) {
            CHECK_EQ(brood_stream_read(pair.left, (char[1]){0}, 1), -ECONNABORTED);
            CHECK_CONTAINS(brood_error_message(-ECONNABORTED), "close_notify");
        }
        CHECK_EQ(brood_stream_close(pair.left, 0), -ECONNABORTED);
    }
    free_parties(&parties);
}

TASK_TEST(tasks_of_one_worker_do_not_see_each_others_errors) {
    const struct parties parties = make_parties();
    struct pair healthy = open_tls_pair(&parties);
    struct pair damaged = open_tls_pair(&parties);
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, expect_greeting, healthy.left);
    settle();

    static const char forged[] = "\x17\x03\x03\x00\x15twenty-one false bytes";
    CHECK_OK(brood_write_all(damaged.left_fd, forged, sizeof forged, NULL));
    CHECK_EQ(brood_stream_read(damaged.right, (char[1]){0}, 1), -EPROTO);
    CHECK_CONTAINS(brood_error_message(-EPROTO), "bad record mac");
    CHECK_EQ(ERR_peek_error(), 0);
    CHECK_EQ(brood_stream_read(damaged.left, (char[1]){0}, 1), -EPROTO);
    CHECK_CONTAINS(brood_error_message(-EPROTO), "alert");

    // Other code's leftovers would make SSL_get_error() call a wait for input fatal.
    for (const char *letter = "hello"; *letter != '\0'; letter++) {
        send_text(healthy.right, (const char[]){*letter, '\0'});
        ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
        CHECK_OK(brood_sleep(BROOD_US(200)));
    }
    CHECK_OK(brood_group_join(&group, 0));
    ERR_clear_error();
    drop_pair(&healthy);
    drop_pair(&damaged);
    free_parties(&parties);
}

struct listening {
    int listener;
    const brood_tls *server;
    size_t size;
};

static int receive_upload(void *arg) {
    const struct listening *listening = arg;
    struct traffic upload = {.size = listening->size};
    const int fd = brood_accept(listening->listener, NULL, NULL);
    REQUIRE_OK(
        brood_stream_open(&upload.stream, fd, &(brood_stream_options){.close_descriptor = true}));
    REQUIRE_OK(brood_tls_accept(&upload.stream, listening->server));
    return brood_stream_close(upload.stream, read_pattern(&upload));
}

TASK_TEST(a_client_that_only_writes_loses_nothing_at_its_close) {
    const struct parties parties = make_parties();
    struct listening listening = {brood_listen("127.0.0.1:0", NULL), parties.server, 1000000};
    const int room = 32 * 1024; // so that much of the upload is still unsent at the close
    REQUIRE_OK(setsockopt(listening.listener, SOL_SOCKET, SO_RCVBUF, &room, sizeof room));
    brood_address address;
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
    REQUIRE_OK(brood_address_local(&address, listening.listener));
    brood_group group;
    OPEN(&group, .same_worker = true);
    SPAWN(&group, receive_upload, &listening);

    struct traffic upload = {.size = listening.size};
    REQUIRE_OK(
        brood_tls_dial(&upload.stream, parties.client, brood_address_format(&address, endpoint)));
    while (!brood_stream_has_input(upload.stream)) CHECK_OK(brood_yield()); // the session tickets
    CHECK_OK(brood_group_join(&group, brood_stream_close(upload.stream, write_pattern(&upload))));

    brood_close(listening.listener);
    free_parties(&parties);
}

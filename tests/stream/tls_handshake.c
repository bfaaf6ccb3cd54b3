// Who is let through a handshake, and what is agreed in it.
#include "certificates.h"
#include <openssl/pem.h>
#include <openssl/ssl.h>

static void expect_handshake(const struct parties *parties, const char *host, int result,
                             const char *message) {
    struct handshake handshake = shake_hands(parties, host);
    CHECK_EQ(handshake.client_result, result);
    CHECK_CONTAINS(handshake.client_message, message);
    CHECK_EQ(handshake.server_result == 0, result == 0);
    drop_pair(&handshake.pair);
}

static void present(struct parties *parties, const char *certificate) {
    parties->identity.certificate_file = certificate;
    set_server(parties, (brood_tls_options){0});
}

TASK_TEST(a_client_verifies_the_host_name, .workers = 2) {
    struct parties parties = make_parties();
    expect_handshake(&parties, "localhost", 0, "");
    expect_handshake(&parties, "LocalHost.", 0, "");
    expect_handshake(&parties, "127.0.0.1", 0, "");
    expect_handshake(&parties, "other.test", -EKEYREJECTED, "hostname mismatch");
    expect_handshake(&parties, "127.0.0.2", -EKEYREJECTED, "IP address mismatch");
    expect_handshake(&parties, "", -EINVAL, "not a host");
    expect_handshake(&parties, NULL, -EINVAL, "not a host");
    present(&parties, make_certificate("wild", "DNS:*.site.test", parties.authority, 1));
    expect_handshake(&parties, "www.site.test", 0, "");
    expect_handshake(&parties, "a.b.site.test", -EKEYREJECTED, "hostname mismatch");
    expect_handshake(&parties, ".site.test", -EINVAL, "not a host");
    free_parties(&parties);
}

TASK_TEST(a_client_verifies_the_chain, .workers = 2) {
    struct parties parties = make_parties();
    const char *middle = make_certificate("middle", NULL, parties.authority, 1);
    present(&parties, make_certificate("chained", "DNS:localhost", middle, 1));
    expect_handshake(&parties, "localhost", 0, "");
    present(&parties, make_certificate("old", "DNS:localhost", parties.authority, -1));
    expect_handshake(&parties, "localhost", -EKEYREJECTED, "expired");
    present(&parties, make_certificate("own", "DNS:localhost", NULL, 1));
    expect_handshake(&parties, "localhost", -EKEYREJECTED, "self-signed");
    set_client(&parties, (brood_tls_options){0});
    expect_handshake(&parties, "localhost", -EKEYREJECTED, "self-signed");
    set_client(&parties, (brood_tls_options){.insecure_skip_verify = true});
    expect_handshake(&parties, "other.test", 0, "");
    free_parties(&parties);
}

TASK_TEST(a_server_presents_the_certificate_for_the_name_asked_for, .workers = 2) {
    struct parties parties = make_parties();
    const char *middle = make_certificate("middle", NULL, parties.authority, 1);
    const brood_tls_identity identities[] = {
        parties.identity, {make_certificate("second", "DNS:second.test", middle, 1), NULL}};
    set_server(&parties, (brood_tls_options){.identities = identities, .identity_count = 2});
    expect_handshake(&parties, "localhost", 0, "");
    expect_handshake(&parties, "third.test", -EKEYREJECTED, "hostname mismatch");

    struct handshake named = shake_hands(&parties, "second.test");
    REQUIRE_OK(named.client_result);
    CHECK_STR(brood_tls_server_name(named.pair.right), "second.test");
    struct handshake numeric = shake_hands(&parties, "127.0.0.1");
    CHECK_OK(numeric.client_result);
    CHECK(brood_tls_server_name(numeric.pair.right) == NULL);
    drop_pair(&named.pair);
    drop_pair(&numeric.pair);
    free_parties(&parties);
}

#define PROTOCOLS(...) ((const char *const[]){__VA_ARGS__, NULL})

TASK_TEST(the_server_chooses_among_the_clients_protocols, .workers = 2) {
    struct parties parties = make_parties();
    brood_tls_options client = {.trust_file = parties.authority};
    set_server(&parties, (brood_tls_options){.protocols = PROTOCOLS("best", "good")});
    struct pair pair = open_tls_pair(&parties);
    CHECK(brood_tls_protocol(pair.left) == NULL);
    drop_pair(&pair);

    client.protocols = PROTOCOLS("other", "good", "best");
    set_client(&parties, client);
    pair = open_tls_pair(&parties);
    CHECK_STR(brood_tls_protocol(pair.left), "best");
    CHECK_STR(brood_tls_protocol(pair.right), "best");
    drop_pair(&pair);

    client.protocols = PROTOCOLS("other");
    set_client(&parties, client);
    expect_handshake(&parties, "localhost", -EPROTO, "no application protocol");
    free_parties(&parties);
}

static int server_verdict(struct parties *parties, const char *certificate) {
    set_client(parties, (brood_tls_options){.trust_file = parties->authority,
                                            .identities = &(brood_tls_identity){certificate, NULL},
                                            .identity_count = certificate != NULL});
    struct handshake handshake = shake_hands(parties, "localhost");
    drop_pair(&handshake.pair);
    return handshake.server_result;
}

TASK_TEST(a_server_with_a_trust_file_requires_a_certificate, .workers = 2) {
    struct parties parties = make_parties();
    set_server(&parties, (brood_tls_options){.trust_file = parties.authority});
    CHECK_OK(server_verdict(&parties, make_certificate("member", "DNS:m", parties.authority, 1)));
    CHECK_EQ(server_verdict(&parties, make_certificate("stranger", "DNS:s", NULL, 1)),
             -EKEYREJECTED);
    CHECK_EQ(server_verdict(&parties, NULL), -EPROTO);
    free_parties(&parties);
}

TASK_TEST(a_server_names_the_authorities_that_it_trusts, .workers = 2) {
    struct parties parties = make_parties();
    set_server(&parties, (brood_tls_options){.trust_file = parties.authority});
    CHECK_OK(server_verdict(&parties, parties.identity.certificate_file));
    struct pair pair = open_tls_pair(&parties);
    CHECK_EQ(sk_X509_NAME_num(SSL_get0_peer_CA_list(brood_tls_openssl_connection(pair.left))), 1);
    drop_pair(&pair);
    free_parties(&parties);
}

TASK_TEST(versions_start_at_1_2, .workers = 2) {
    const struct parties parties = make_parties();
    SSL_CTX *client = brood_tls_openssl_context(parties.client);
    CHECK_GE(SSL_CTX_get_min_proto_version(client), TLS1_2_VERSION);
    SSL_CTX_set_max_proto_version(client, TLS1_2_VERSION);
    struct pair pair = open_tls_pair(&parties);
    CHECK_STR(SSL_get_version(brood_tls_openssl_connection(pair.right)), "TLSv1.2");
    exchange_patterns(&pair, 200000, false);
    drop_pair(&pair);
    free_parties(&parties);
}

TASK_TEST(a_handshake_with_no_tls_peer_fails, .workers = 2) {
    const struct parties parties = make_parties();
    struct pair pair = open_pair();
    CHECK(brood_tls_protocol(pair.left) == NULL);
    CHECK_EQ(brood_tls_accept(&pair.left, parties.client), -EINVAL);
    CHECK_EQ(brood_tls_connect(&pair.left, parties.server, "localhost"), -EINVAL);
    send_text(pair.left, "GET / HTTP/1.1\r\n\r\n");
    CHECK_EQ(brood_tls_accept(&pair.right, parties.server), -EPROTO);
    CHECK_CONTAINS(brood_error_message(-EPROTO), "http request");
    drop_pair(&pair);

    pair = open_pair();
    brood_scope scope;
    brood_scope_enter(&scope, BROOD_MS(5));
    const int result = brood_tls_connect(&pair.left, parties.client, "localhost");
    CHECK_EQ(brood_scope_exit(&scope, result), -ETIMEDOUT);
    CHECK_OK(brood_shutdown(pair.left_fd, SHUT_WR));
    CHECK_EQ(brood_tls_accept(&pair.right, parties.server), -ECONNABORTED);
    drop_pair(&pair);
    free_parties(&parties);
}

static void expect_refusal(brood_tls_options options, int code, const char *message) {
    brood_tls *server = AS_ARG(1);
    options.identity_count = options.identities != NULL;
    CHECK_EQ(brood_tls_server_create(&server, &options), code);
    CHECK(server == NULL);
    CHECK_CONTAINS(brood_error_message(code), message);
    brood_errors_clear();
}

#define IDENTITY(certificate, key) (&(brood_tls_identity){certificate, key})

static const char *make_locked_key(void) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    BIO *out = BIO_new_file(test_path("locked.pem"), "w");
    CHECK(PEM_write_bio_PrivateKey(out, key, EVP_aes_128_cbc(), (const unsigned char *)"secret", 6,
                                   NULL, NULL) == 1);
    BIO_free(out);
    EVP_PKEY_free(key);
    return test_path("locked.pem");
}

PLAIN_TEST(bad_settings_name_their_cause) {
    const char *good = make_certificate("good", "DNS:a", NULL, 1);
    const char *other = make_certificate("other", "DNS:a", NULL, 1);
    const char *junk = test_write_file("junk.pem", "junk", 4);
    expect_refusal((brood_tls_options){0}, -EINVAL, "needs an identity");
    expect_refusal((brood_tls_options){.identities = IDENTITY(test_path("absent.pem"), good)},
                   -ENOENT, "absent.pem");
    expect_refusal((brood_tls_options){.identities = IDENTITY(junk, good)}, -EINVAL, "junk.pem");
    expect_refusal((brood_tls_options){.identities = IDENTITY(good, other)}, -EINVAL,
                   "does not match");
    expect_refusal((brood_tls_options){.identities = IDENTITY(good, make_locked_key())}, -EINVAL,
                   "passphrase");
    expect_refusal((brood_tls_options){.identities = IDENTITY(good, NULL), .trust_file = junk},
                   -EINVAL, "junk.pem");
    expect_refusal(
        (brood_tls_options){.identities = IDENTITY(good, NULL), .protocols = PROTOCOLS("")},
        -EINVAL, "ALPN");
}

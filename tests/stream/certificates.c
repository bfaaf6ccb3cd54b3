#include "certificates.h"
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

enum { DAY = 24 * 60 * 60 };

static void add_extension(X509 *certificate, int kind, const char *value) {
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    REQUIRE(extension != NULL && X509_add_ext(certificate, extension, -1) == 1);
    X509_EXTENSION_free(extension);
}

static X509 *describe(const char *name, const char *names, int days, EVP_PKEY *key) {
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -30L * DAY);
    X509_gmtime_adj(X509_getm_notAfter(certificate), (long)days * DAY);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const unsigned char *)name, -1, -1, 0);
    X509_set_pubkey(certificate, key);
    if (names != NULL)
        add_extension(certificate, NID_subject_alt_name, names);
    else
        add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
    return certificate;
}

const char *make_certificate(const char *name, const char *names, const char *issuer, int days) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = describe(name, names, days, key);
    BIO *in = issuer != NULL ? BIO_new_file(issuer, "r") : NULL;
    EVP_PKEY *issuer_key = in != NULL ? PEM_read_bio_PrivateKey(in, NULL, NULL, NULL) : NULL;
    X509 *above = in != NULL ? PEM_read_bio_X509(in, NULL, NULL, NULL) : NULL;
    X509_set_issuer_name(certificate, X509_get_subject_name(above != NULL ? above : certificate));
    REQUIRE(X509_sign(certificate, in != NULL ? issuer_key : key, EVP_sha256()) > 0);

    char file_name[64];
    snprintf(file_name, sizeof file_name, "%s.pem", name);
    const char *path = test_path(file_name);
    BIO *out = BIO_new_file(path, "w");
    REQUIRE(PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL) == 1);
    REQUIRE(PEM_write_bio_X509(out, certificate) == 1);
    if (above != NULL) REQUIRE(PEM_write_bio_X509(out, above) == 1);
    BIO_free(out);
    BIO_free(in);
    X509_free(above);
    X509_free(certificate);
    EVP_PKEY_free(issuer_key);
    EVP_PKEY_free(key);
    return path;
}

void set_client(struct parties *parties, brood_tls_options options) {
    brood_tls_destroy(parties->client);
    REQUIRE_OK(brood_tls_client_create(&parties->client, &options));
}

void set_server(struct parties *parties, brood_tls_options options) {
    if (options.identities == NULL) {
        options.identities = &parties->identity;
        options.identity_count = 1;
    }
    brood_tls_destroy(parties->server);
    REQUIRE_OK(brood_tls_server_create(&parties->server, &options));
}

struct parties make_parties(void) {
    struct parties parties = {.authority = make_certificate("authority", NULL, NULL, 1)};
    parties.identity.certificate_file =
        make_certificate("server", "DNS:localhost,IP:127.0.0.1", parties.authority, 1);
    set_client(&parties, (brood_tls_options){.trust_file = parties.authority});
    set_server(&parties, (brood_tls_options){0});
    return parties;
}

void free_parties(const struct parties *parties) {
    brood_tls_destroy(parties->client);
    brood_tls_destroy(parties->server);
}

struct accepting {
    const brood_tls *server;
    struct handshake *handshake;
};

static int accept_client(void *arg) {
    const struct accepting *accepting = arg;
    struct handshake *handshake = accepting->handshake;
    handshake->server_result = brood_tls_accept(&handshake->pair.right, accepting->server);
    return 0;
}

struct handshake shake_hands(const struct parties *parties, const char *host) {
    struct handshake handshake = {.pair = open_pair()};
    struct accepting accepting = {parties->server, &handshake};
    brood_group group;
    brood_group_open(&group, NULL);
    SPAWN_ON(1, &group, accept_client, &accepting);
    handshake.client_result = brood_tls_connect(&handshake.pair.left, parties->client, host);
    if (handshake.client_result < 0) {
        snprintf(handshake.client_message, sizeof handshake.client_message, "%s",
                 brood_error_message(handshake.client_result));
        CHECK_OK(brood_shutdown(handshake.pair.left_fd, SHUT_WR));
    }
    CHECK_OK(brood_group_join(&group, 0));
    return handshake;
}

struct pair open_tls_pair(const struct parties *parties) {
    const struct handshake handshake = shake_hands(parties, "localhost");
    REQUIRE_OK(handshake.client_result);
    REQUIRE_OK(handshake.server_result);
    return handshake.pair;
}

// Turns a stream into a TLS stream, and tells what was agreed.
#include "io/tls/session.h"
#include <arpa/inet.h>
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/memory.h>
#include <brood/net.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

// Says which name or address the certificate must be for, and asks for a name by SNI.
static int expect_host(SSL *ssl, const char *host) {
    // Certificates hold neither an IPv6 zone nor a name's final dot.
    size_t length = strchr(host, ':') != NULL ? strcspn(host, "%") : strlen(host);
    if (length > 0 && host[length - 1] == '.') length--;
    // To OpenSSL no name means any name, and a leading dot any name below it.
    if (length == 0 || length >= BROOD_HOST_SIZE || host[0] == '.')
        return brood_fail(-EINVAL, "TLS: \"%.64s\" is not a host to verify", host);
    char name[BROOD_HOST_SIZE];
    memcpy(name, host, length);
    name[length] = '\0';

    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    struct in6_addr address;
    bool accepted = false;
    if (inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1) {
        accepted = X509_VERIFY_PARAM_set1_ip_asc(expected, name) == 1;
    } else {
        X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        accepted = X509_VERIFY_PARAM_set1_host(expected, name, length) == 1 &&
                   SSL_set_tlsext_host_name(ssl, name) == 1;
    }
    if (accepted) return 0;
    return brood_fail(-ENOMEM, "TLS: cannot set the host name: %s", brood__tls_take_reason());
}

static int copy_text(char **copy, const char *text, size_t most) {
    if (text == NULL || most == 0) return 0;
    const size_t length = strnlen(text, most);
    *copy = brood_allocate(length + 1);
    if (*copy == NULL) return brood_fail(-ENOMEM, "out of memory for a TLS session");
    *(char *)mempcpy(*copy, text, length) = '\0';
    return 0;
}

// Copies out the names, so that asking for them later needs no lock.
static int keep_names(struct session *session) {
    const unsigned char *protocol = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(session->ssl, &protocol, &size);
    const int result = copy_text(&session->protocol, (const char *)protocol, size);
    const char *name = SSL_get_servername(session->ssl, TLSEXT_NAMETYPE_host_name);
    return result < 0 ? result : copy_text(&session->server_name, name, BROOD_HOST_SIZE);
}

static int secure(brood_stream **stream, const brood_tls *tls, const char *host) {
    struct session *session = NULL;
    int result = brood__tls_session_create(&session, tls, *stream);
    if (result != 0) return result;
    if (tls->is_server) {
        SSL_set_accept_state(session->ssl);
    } else {
        SSL_set_connect_state(session->ssl);
        result = expect_host(session->ssl, host);
    }
    if (result == 0) result = brood_stream_flush(*stream); // such as the answer to a STARTTLS
    if (result == 0) result = brood__tls_session_shake_hands(session);
    if (result == 0) result = keep_names(session);
    if (result == 0) result = brood_stream_create(stream, &brood__tls_transport, session, NULL);
    if (result != 0) brood__tls_session_destroy(session);
    return result;
}

int brood_tls_connect(brood_stream **stream, const brood_tls *client, const char *host) {
    if (client->is_server) return brood_fail(-EINVAL, "TLS: connecting needs a client's settings");
    return secure(stream, client, host != NULL ? host : "");
}

int brood_tls_accept(brood_stream **stream, const brood_tls *server) {
    if (!server->is_server) return brood_fail(-EINVAL, "TLS: accepting needs a server's settings");
    return secure(stream, server, NULL);
}

int brood_tls_dial(brood_stream **stream, const brood_tls *client, const char *endpoint) {
    *stream = NULL;
    char host[BROOD_HOST_SIZE];
    int result = brood_endpoint_host(endpoint, host);
    if (result < 0) return result;
    const int fd = brood_dial(endpoint, NULL);
    if (fd < 0) return fd;

    brood_stream *dialled = NULL;
    result = brood_stream_open(&dialled, fd, &(brood_stream_options){.close_descriptor = true});
    if (result < 0) brood_close(fd);
    if (result == 0) result = brood_tls_connect(&dialled, client, host[0] ? host : "localhost");
    if (result < 0) return brood_errors_wrap(brood_stream_close(dialled, result), "%s", endpoint);
    *stream = dialled;
    return 0;
}

const char *brood_tls_protocol(const brood_stream *stream) {
    const struct session *session = brood_stream_context(stream, &brood__tls_transport);
    return session != NULL ? session->protocol : NULL;
}

const char *brood_tls_server_name(const brood_stream *stream) {
    const struct session *session = brood_stream_context(stream, &brood__tls_transport);
    return session != NULL ? session->server_name : NULL;
}

struct ssl_st *brood_tls_openssl_connection(const brood_stream *stream) {
    const struct session *session = brood_stream_context(stream, &brood__tls_transport);
    return session != NULL ? session->ssl : NULL;
}

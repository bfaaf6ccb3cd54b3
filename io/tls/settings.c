// A client's or a server's settings: certificates, trust, SNI and ALPN.
#include "io/tls/internal.h"
#include <brood/errors.h>
#include <brood/memory.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

enum { PROTOCOL_NAME_MAX = 255, PROTOCOL_LIST_MAX = 16 * 1024 };

const char *brood__tls_take_reason(void) {
    const unsigned long error = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error))
                                                 : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason != NULL ? reason : "OpenSSL gives no reason";
}

static int fail_to_load(const char *what, const char *path) {
    const unsigned long error = ERR_peek_error();
    const int code = ERR_SYSTEM_ERROR(error) ? -ERR_GET_REASON(error) : -EINVAL;
    return brood_fail(code, "cannot load %s from %s: %s%s", what, path, brood__tls_take_reason(),
                      code == -EINVAL ? " (it must be PEM, without a passphrase)" : "");
}

static int fail_to_set_up(void) {
    return brood_fail(-ENOMEM, "cannot set up TLS: %s", brood__tls_take_reason());
}

// OpenSSL would otherwise ask for a passphrase on the terminal.
static int give_no_passphrase(char *buffer, int size, int writing, void *context) {
    (void)writing, (void)context;
    memset(buffer, 0, (size_t)size);
    return -1;
}

static int load_identity(SSL_CTX *context, const brood_tls_identity *identity) {
    const char *certificate = identity->certificate_file;
    if (certificate == NULL) return brood_fail(-EINVAL, "a TLS identity has no certificate file");
    const char *key = identity->key_file != NULL ? identity->key_file : certificate;

    SSL_CTX_set_default_passwd_cb(context, give_no_passphrase);
    // With the key first, a mismatch is left for the last check, whatever the keys' types.
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1)
        return fail_to_load("a private key", key);
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        return fail_to_load("a certificate", certificate);
    if (SSL_CTX_check_private_key(context) == 1) return 0;
    ERR_clear_error();
    return brood_fail(-EINVAL, "the key in %s does not match the certificate in %s", key,
                      certificate);
}

static bool present(SSL *ssl, SSL_CTX *identity) {
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(identity, &chain);
    SSL_certs_clear(ssl);
    return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(identity),
                                SSL_CTX_get0_privatekey(identity), chain, 1) == 1;
}

static int choose_identity(SSL *ssl, int *alert, void *arg) {
    const brood_tls *server = arg;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    for (size_t i = 0; name != NULL && i < server->identity_count; i++) {
        SSL_CTX *identity = server->identities[i];
        if (X509_check_host(SSL_CTX_get0_certificate(identity), name, 0, 0, NULL) != 1) continue;
        if (present(ssl, identity)) break;
        *alert = SSL_AD_INTERNAL_ERROR;
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    return SSL_TLSEXT_ERR_OK;
}

static int set_identities(brood_tls *tls, const brood_tls_options *options) {
    const size_t count = options->identities != NULL ? options->identity_count : 0;
    if (tls->is_server && count == 0)
        return brood_fail(-EINVAL, "a TLS server needs an identity: a certificate and its key");
    if (!tls->is_server && count > 1)
        return brood_fail(-EINVAL, "a TLS client has at most one identity, not %zu", count);
    int result = count > 0 ? load_identity(tls->context, &options->identities[0]) : 0;
    if (tls->is_server) {
        SSL_CTX_set_tlsext_servername_callback(tls->context, choose_identity);
        SSL_CTX_set_tlsext_servername_arg(tls->context, tls);
    }
    if (result < 0 || count < 2) return result;

    tls->identities = brood_allocate(count * sizeof *tls->identities);
    if (tls->identities == NULL) return brood_fail(-ENOMEM, "out of memory for TLS identities");
    memset(tls->identities, 0, count * sizeof *tls->identities);
    tls->identity_count = count;
    for (size_t i = 0; result == 0 && i < count; i++) {
        tls->identities[i] = SSL_CTX_new(TLS_server_method());
        if (tls->identities[i] == NULL) return fail_to_set_up();
        result = load_identity(tls->identities[i], &options->identities[i]);
    }
    return result;
}

// A client with several certificates chooses by these names, which OpenSSL does not send by itself.
static int name_authorities(SSL_CTX *context) {
    const STACK_OF(X509_OBJECT) *trusted = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    for (int i = 0; i < sk_X509_OBJECT_num(trusted); i++) {
        X509 *authority = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(trusted, i));
        if (authority != NULL && SSL_CTX_add_client_CA(context, authority) != 1)
            return fail_to_set_up();
    }
    return 0;
}

static int set_trust(const brood_tls *tls, const brood_tls_options *options) {
    if (options->insecure_skip_verify && tls->is_server)
        return brood_fail(-EINVAL, "insecure_skip_verify is for TLS clients only");
    if (options->insecure_skip_verify || (tls->is_server && options->trust_file == NULL)) return 0;

    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (options->trust_file == NULL)
        return SSL_CTX_set_default_verify_paths(tls->context) == 1 ? 0 : fail_to_set_up();
    if (SSL_CTX_load_verify_file(tls->context, options->trust_file) != 1)
        return fail_to_load("trusted certificates", options->trust_file);
    return tls->is_server ? name_authorities(tls->context) : 0;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *arg) {
    (void)ssl;
    const brood_tls *server = arg;
    unsigned char *match = NULL;
    if (SSL_select_next_proto(&match, chosen_size, server->protocols,
                              (unsigned)server->protocols_size, offered,
                              offered_size) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

static int set_protocols(brood_tls *tls, const char *const *names) {
    size_t size = 0;
    for (const char *const *name = names; name != NULL && *name != NULL; name++) {
        const size_t length = strlen(*name);
        size += 1 + length;
        if (length == 0 || length > PROTOCOL_NAME_MAX || size > PROTOCOL_LIST_MAX)
            return brood_fail(-EINVAL, "ALPN names have 1 to 255 bytes each, and 16 KiB in all");
    }
    if (size == 0) return 0;

    unsigned char *next = tls->protocols = brood_allocate(size);
    if (next == NULL) return brood_fail(-ENOMEM, "out of memory for ALPN names");
    tls->protocols_size = size;
    for (; *names != NULL; names++) {
        *next = (unsigned char)strlen(*names);
        next = mempcpy(next + 1, *names, *next);
    }
    if (tls->is_server)
        SSL_CTX_set_alpn_select_cb(tls->context, choose_protocol, tls);
    else if (SSL_CTX_set_alpn_protos(tls->context, tls->protocols, (unsigned)size) != 0)
        return fail_to_set_up();
    return 0;
}

static int open_context(brood_tls *tls) {
    static const unsigned char session_name[] = "brood";
    SSL_CTX *context = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());
    if (context == NULL) return fail_to_set_up();
    tls->context = context;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) // the system may ask for more
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    // A renegotiation would make the writer wait on the reader, and could change the peer's name.
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_clear_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    // Clients resume with tickets, so a server keeps nothing for them.
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_id_context(context, session_name, sizeof session_name);
    return 0;
}

static int create(brood_tls **created, bool is_server, const brood_tls_options *options) {
    static const brood_tls_options defaults;
    *created = NULL;
    if (options == NULL) options = &defaults;
    brood_tls *tls = brood_allocate(sizeof *tls);
    if (tls == NULL) return brood_fail(-ENOMEM, "out of memory for TLS settings");
    *tls = (brood_tls){.is_server = is_server};

    ERR_clear_error();
    int result = open_context(tls);
    if (result == 0) result = set_identities(tls, options);
    if (result == 0) result = set_trust(tls, options);
    if (result == 0) result = set_protocols(tls, options->protocols);
    if (result == 0)
        *created = tls;
    else
        brood_tls_destroy(tls);
    return result;
}

int brood_tls_client_create(brood_tls **client, const brood_tls_options *options) {
    return create(client, false, options);
}

int brood_tls_server_create(brood_tls **server, const brood_tls_options *options) {
    return create(server, true, options);
}

void brood_tls_destroy(brood_tls *tls) {
    if (tls == NULL) return;
    SSL_CTX_free(tls->context);
    for (size_t i = 0; i < tls->identity_count; i++) SSL_CTX_free(tls->identities[i]);
    brood_release(tls->identities, tls->identity_count * sizeof *tls->identities);
    brood_release(tls->protocols, tls->protocols_size);
    brood_release(tls, sizeof *tls);
}

struct ssl_ctx_st *brood_tls_openssl_context(const brood_tls *tls) {
    return tls->context;
}

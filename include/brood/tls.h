/// @file
/// TLS 1.2 and 1.3 for streams, with OpenSSL. It is a library of its own: `pkg-config brood-tls`.
///
/// Calls on a TLS stream have two errors more, which brood_error_message() explains: -EPROTO if the
/// peer breaks the protocol or sends an alert, and -ECONNABORTED if the connection ends without the
/// peer's saying so in TLS, since data may then be missing. Both are final.
#pragma once
#include <brood/stream.h>

BROOD_BEGIN_DECLS

struct ssl_st;
struct ssl_ctx_st;

/// The settings and certificates of a client or a server. Any number of tasks may share one.
typedef struct brood_tls brood_tls;

/// A certificate and its key, in PEM files.
typedef struct {
    const char *certificate_file; ///< The certificate, then any intermediate ones.
    const char *key_file;         ///< Without a passphrase. Default: `certificate_file`.
} brood_tls_identity;

/// Options for brood_tls_client_create() and brood_tls_server_create().
typedef struct {
    /// A server presents the first that is valid for the name that the client asks for (SNI), or
    /// else the very first. A client may have one, for servers that ask.
    const brood_tls_identity *identities;
    size_t identity_count; ///< How many `identities` there are.
    /// A PEM file of the authorities to trust. Default for a client: the system's. A server that
    /// has one requires every client to present a certificate that they signed.
    const char *trust_file;
    /// Application protocols (ALPN), best first, ending in NULL. A server refuses a client that
    /// offers only others. Default: none.
    const char *const *protocols;
    bool insecure_skip_verify; ///< A client accepts any certificate, and so any impostor.
    uint64_t reserved[8];
} brood_tls_options;

/// Creates a client's settings, which by default verify the server's chain and name. Returns 0,
/// -ENOMEM, -EINVAL, or why a file could not be opened; brood_errors() names the file and the
/// cause. Any thread, which it holds while it reads the files: create one, and share it.
BROOD_API BROOD_MUST_USE int brood_tls_client_create(brood_tls **client,
                                                     const brood_tls_options *options);

/// Is brood_tls_client_create() for a server, which needs at least one identity.
BROOD_API BROOD_MUST_USE int brood_tls_server_create(brood_tls **server,
                                                     const brood_tls_options *options);

/// Frees the settings, once every stream made with them is closed. NULL is ignored. Any thread.
BROOD_API void brood_tls_destroy(brood_tls *tls);

/// Shakes hands as a client of `host`, a name or an IP address, over `*stream`, and replaces that
/// with a TLS stream that owns it.
///
/// Returns 0; -EKEYREJECTED if the server's certificate is not trusted or not for `host`; -EPROTO;
/// -ECONNABORTED; -EINVAL; or an error of the stream, -ECANCELED included. After an error `*stream`
/// is the one passed in, and only good for closing. Tasks only.
BROOD_API BROOD_MUST_USE int brood_tls_connect(brood_stream **stream, const brood_tls *client,
                                               const char *host);

/// Is brood_tls_connect() for the server's side. -EKEYREJECTED is about the client's certificate.
BROOD_API BROOD_MUST_USE int brood_tls_accept(brood_stream **stream, const brood_tls *server);

/// Dials a `host:port` endpoint and shakes hands as a client of that host. The stream owns its
/// socket. Returns 0, or an error of brood_dial() or brood_tls_connect() with nothing left open.
/// Tasks only.
BROOD_API BROOD_MUST_USE int brood_tls_dial(brood_stream **stream, const brood_tls *client,
                                            const char *endpoint);

/// Returns the application protocol that was agreed, or NULL if none was or this is not a TLS
/// stream. It lasts as long as the stream. Any thread.
BROOD_API const char *brood_tls_protocol(const brood_stream *stream);

/// Returns the name that the client asked for (SNI), or NULL if it gave none or this is not a TLS
/// stream. It lasts as long as the stream. Any thread.
BROOD_API const char *brood_tls_server_name(const brood_stream *stream);

/// Returns OpenSSL's `SSL` for a TLS stream, to ask about the peer or the cipher, or else NULL.
/// Use it only while no call on the stream is running. Any thread.
BROOD_API struct ssl_st *brood_tls_openssl_connection(const brood_stream *stream);

/// Returns OpenSSL's `SSL_CTX`, for settings that the options lack. Change it only before its first
/// handshake, and give it no callback that waits. Any thread.
BROOD_API struct ssl_ctx_st *brood_tls_openssl_context(const brood_tls *tls);

BROOD_END_DECLS

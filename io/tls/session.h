// One TLS connection, as the transport of a stream.
//
// Its reader and its writer may be on different workers, and OpenSSL allows one call at a time.
//   - `state_lock` guards `ssl`, `wire` and `failure`. It is never held while waiting for the peer,
//     so a stalled writer cannot hold up the reader, nor the other way round.
//   - `send_lock` guards `sending` and the writing side of `beneath`. Its holder moves records from
//     the wire to the peer, in order. It is taken before `state_lock`, or else only tried.
//   - `read_lock` guards the reading side of `beneath`, once the handshake is over. The writer only
//     ever tries it, when OpenSSL cannot write without more input.
//
// OpenSSL's error queue belongs to the thread, and so to all of a worker's tasks. Each call into
// OpenSSL starts with it empty and leaves it empty, with no switch in between.
#pragma once
#include "io/tls/internal.h"
#include <brood/sync.h>

struct session {
    brood_stream *beneath;
    char *protocol;    // agreed by ALPN, or NULL
    char *server_name; // asked for by SNI, or NULL

    brood_mutex state_lock;
    SSL *ssl;
    struct wire wire;
    int failure;        // once set, OpenSSL is not called again
    const char *reason; // of the failure

    brood_mutex read_lock;

    brood_mutex send_lock;
    struct records sending;
};

extern const brood_transport brood__tls_transport;

// Creates a session over `beneath`, which it does not own yet.
int brood__tls_session_create(struct session **created, const brood_tls *tls,
                              brood_stream *beneath);

// Frees the session, but not the stream beneath.
void brood__tls_session_destroy(struct session *session);

// Runs the handshake to its end.
int brood__tls_session_shake_hands(struct session *session);

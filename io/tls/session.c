// Moves bytes through a TLS session. session.h has the protocol.
#include "io/tls/session.h"
#include <brood/errors.h>
#include <brood/memory.h>
#include <brood/scope.h>
#include <errno.h>
#include <openssl/err.h>
#include <string.h>

enum {
    WRITE_MAX = 64 * 1024,   // encrypted at a time, which bounds the memory and the lock's hold
    DISCARD_MAX = 64 * 1024, // of unread input, at a close
    NEEDS_INPUT = -EAGAIN,
};

// How long a reader waits for room for what it has to say.
#define ANSWER_PATIENCE BROOD_MS(250)

enum operation { HANDSHAKE, READ, WRITE, SHUTDOWN };

static int report_failure(const struct session *session) {
    const char *kind =
        session->failure == -EKEYREJECTED ? "the peer's certificate is rejected: " : "";
    return brood_fail(session->failure, "TLS: %s%s", kind, session->reason);
}

static int set_failure(struct session *session, int code, const char *reason) {
    session->failure = code;
    session->reason = reason;
    return report_failure(session);
}

static int explain_failure(struct session *session) {
    const bool rejected = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    const char *reason = brood__tls_take_reason();
    if (session->wire.error < 0)
        return set_failure(session, session->wire.error, "no room for the records to send");
    if (!rejected) return set_failure(session, -EPROTO, reason);
    return set_failure(session, -EKEYREJECTED,
                       X509_verify_cert_error_string(SSL_get_verify_result(session->ssl)));
}

static int call_openssl(SSL *ssl, enum operation operation, void *bytes, int size) {
    // SSL_write() would finish a handshake message by itself, but SSL_shutdown() would fail.
    if (operation == SHUTDOWN && SSL_in_init(ssl) && SSL_do_handshake(ssl) <= 0) return -1;
    switch (operation) {
    case HANDSHAKE:
        return SSL_do_handshake(ssl);
    case READ:
        return SSL_read(ssl, bytes, size);
    case WRITE:
        return SSL_write(ssl, bytes, size);
    case SHUTDOWN:
        // A second call would go on to read. 0 only says that the peer has not finished yet.
        return (SSL_get_shutdown(ssl) & SSL_SENT_SHUTDOWN) != 0 || SSL_shutdown(ssl) >= 0 ? 1 : -1;
    }
    __builtin_unreachable();
}

// Makes one call, under `state_lock`. Returns its positive result, 0 if the peer has finished,
// NEEDS_INPUT, or the session's failure.
static int step(struct session *session, enum operation operation, void *bytes, size_t size) {
    if (session->failure != 0) return report_failure(session);
    const bool reading = operation == HANDSHAKE || operation == READ;
    session->wire.input = reading ? session->beneath : NULL;
    if (ERR_peek_error() != 0) ERR_clear_error();

    const int result = call_openssl(session->ssl, operation, bytes, (int)size);
    if (result > 0) return result;
    const int error = SSL_get_error(session->ssl, result);
    if (error == SSL_ERROR_WANT_READ) return NEEDS_INPUT;
    if (operation == READ && error == SSL_ERROR_ZERO_RETURN) return 0;
    return explain_failure(session);
}

static int send_records(struct session *session) {
    struct records *records = &session->sending;
    if (records->size == 0) return 0;
    size_t taken = 0;
    int result = brood_stream_write(session->beneath, records->data + records->sent,
                                    records->size - records->sent, &taken);
    records->sent += taken;
    if (result == 0) result = brood_stream_flush(session->beneath);
    if (result == 0) brood__tls_records_release(records);
    return result;
}

// Sends all that OpenSSL has written, and releases `send_lock`, which the caller holds.
static int send_and_unlock(struct session *session) {
    int result = 0;
    while ((result = send_records(session)) == 0 &&
           (result = brood_mutex_lock(&session->state_lock)) == 0) {
        session->sending = session->wire.output;
        session->wire.output = (struct records){0};
        const bool done = session->sending.size == 0;
        // In this order, a reader that adds a record either has it seen here, or can take the lock.
        if (done) brood_mutex_unlock(&session->send_lock);
        brood_mutex_unlock(&session->state_lock);
        if (done) return 0;
    }
    brood_mutex_unlock(&session->send_lock);
    return result;
}

static int session_flush(void *context) {
    struct session *session = context;
    const int result = brood_mutex_lock(&session->send_lock);
    return result < 0 ? result : send_and_unlock(session);
}

// Waits until the stream beneath has bytes for OpenSSL.
static int await_input(struct session *session) {
    const char *data = NULL;
    int result = brood_stream_peek(session->beneath, &data);
    if (result != 0) return result;
    result = brood_mutex_lock(&session->state_lock);
    if (result < 0) return result;
    result = set_failure(session, -ECONNABORTED,
                         SSL_is_init_finished(session->ssl)
                             ? "the connection ended without close_notify, so data may be missing"
                             : "the connection ended during the handshake");
    brood_mutex_unlock(&session->state_lock);
    return result;
}

// Sends what a read had to say, such as an alert or the answer to a key update, and releases
// `send_lock`. The peer may read nothing until it has been read from, so what finds no room soon is
// left for the next write or flush, as is any error.
static void answer_and_unlock(struct session *session) {
    if (session->sending.size > 0) { // earlier records found none
        brood_mutex_unlock(&session->send_lock);
        return;
    }
    brood_scope patience;
    brood_scope_enter(&patience, ANSWER_PATIENCE);
    const int sent = brood_scope_exit(&patience, send_and_unlock(session));
    (void)sent;
}

// Repeats a handshake or read step until it has had enough input. What a step
// has to say is sent, unless the writer is at work and will send it.
static int pull(struct session *session, enum operation operation, void *buffer, size_t size) {
    for (;;) {
        int result = brood_mutex_lock(&session->state_lock);
        if (result < 0) return result;
        const size_t unsent = session->wire.output.size;
        result = step(session, operation, buffer, size);
        const bool must_send =
            session->wire.output.size > unsent && brood_mutex_try_lock(&session->send_lock) == 0;
        brood_mutex_unlock(&session->state_lock);

        int sent = 0;
        if (must_send && operation == HANDSHAKE) sent = send_and_unlock(session);
        if (must_send && operation == READ) answer_and_unlock(session);
        if (operation == HANDSHAKE && result > 0) return sent;
        if (result != NEEDS_INPUT) return result;
        result = sent < 0 ? sent : await_input(session);
        if (result < 0) return result;
    }
}

int brood__tls_session_shake_hands(struct session *session) {
    return pull(session, HANDSHAKE, NULL, 0);
}

static int session_read(void *context, void *buffer, size_t size) {
    struct session *session = context;
    int result = brood_mutex_lock(&session->read_lock);
    if (result < 0) return result;
    result = pull(session, READ, buffer, size);
    brood_mutex_unlock(&session->read_lock);
    return result;
}

// A read has left OpenSSL inside a handshake message, such as a ticket that spans records, and it
// writes nothing until it has the rest. Reads that, or gives a reader at work a moment to.
static int await_rest_of_message(struct session *session) {
    if (brood_mutex_try_lock(&session->read_lock) < 0) return brood_sleep(BROOD_MS(1));
    const int result = pull(session, HANDSHAKE, NULL, 0);
    brood_mutex_unlock(&session->read_lock);
    return result;
}

static int step_as_writer(struct session *session, enum operation operation, const void *data,
                          size_t size) {
    for (;;) {
        int result = brood_mutex_lock(&session->state_lock);
        if (result < 0) return result;
        result = step(session, operation, (void *)data, size);
        brood_mutex_unlock(&session->state_lock);
        if (result != NEEDS_INPUT) return result;
        result = await_rest_of_message(session);
        if (result < 0) return result;
    }
}

// Makes a write or shutdown step, once earlier records have gone, and sends what it wrote. If the
// sending is cancelled or fails, a write still counts: the next write or flush tries again.
static int push(struct session *session, enum operation operation, const void *data, size_t size) {
    int result = brood_mutex_lock(&session->send_lock);
    if (result < 0) return result;
    result = send_records(session);
    if (result == 0) result = step_as_writer(session, operation, data, size);
    if (result < 0) {
        brood_mutex_unlock(&session->send_lock);
        return result;
    }
    const int sent = send_and_unlock(session);
    return operation == WRITE ? result : sent;
}

static int session_write(void *context, const void *data, size_t size) {
    return push(context, WRITE, data, size < WRITE_MAX ? size : WRITE_MAX);
}

static int session_shutdown(void *context) {
    return push(context, SHUTDOWN, NULL, 0);
}

static bool session_has_input(void *context) {
    struct session *session = context;
    if (brood_mutex_try_lock(&session->read_lock) < 0) return false; // the writer awaits input
    bool has_input = false;
    if (brood_mutex_lock(&session->state_lock) == 0) {
        has_input = SSL_pending(session->ssl) > 0;
        brood_mutex_unlock(&session->state_lock);
    }
    has_input = has_input || brood_stream_has_input(session->beneath);
    brood_mutex_unlock(&session->read_lock);
    return has_input;
}

// Closing a TCP socket with unread input resets it, which drops what is still unsent. A client that
// only writes has never read the server's session tickets.
static void discard_arrived_input(brood_stream *stream) {
    for (size_t total = 0; total < DISCARD_MAX && brood_stream_has_input(stream);) {
        const char *data = NULL;
        const int count = brood_stream_peek(stream, &data);
        if (count <= 0) return;
        brood_stream_consume(stream, (size_t)count);
        total += (size_t)count;
    }
}

static int session_close(void *context, int result) {
    struct session *session = context;
    const int state = SSL_get_shutdown(session->ssl);
    int ending = result;
    if (result >= 0 && (state & SSL_SENT_SHUTDOWN) == 0) ending = session_shutdown(session);
    if (ending >= 0) discard_arrived_input(session->beneath);
    ending = brood_stream_close(session->beneath, ending);
    brood__tls_session_destroy(session);

    // A peer that has said its own goodbye need not stay for ours.
    const bool peer_left =
        (state & SSL_RECEIVED_SHUTDOWN) != 0 && (ending == -EPIPE || ending == -ECONNRESET);
    return ending >= 0 || peer_left ? result : ending;
}

const brood_transport brood__tls_transport = {
    .read = session_read,
    .write = session_write,
    .has_input = session_has_input,
    .flush = session_flush,
    .shutdown = session_shutdown,
    .close = session_close,
};

int brood__tls_session_create(struct session **created, const brood_tls *tls,
                              brood_stream *beneath) {
    struct session *session = brood_allocate(sizeof *session);
    if (session == NULL) return brood_fail(-ENOMEM, "out of memory for a TLS session");
    ERR_clear_error();
    *session = (struct session){.beneath = beneath, .ssl = SSL_new(tls->context)};
    BIO *bio = session->ssl != NULL ? brood__tls_wire_open(&session->wire) : NULL;
    if (bio == NULL) {
        brood__tls_session_destroy(session);
        return brood_fail(-ENOMEM, "cannot start a TLS session: %s", brood__tls_take_reason());
    }
    SSL_set_bio(session->ssl, bio, bio);
    *created = session;
    return 0;
}

static void release_text(char *text) {
    if (text != NULL) brood_release(text, strlen(text) + 1);
}

void brood__tls_session_destroy(struct session *session) {
    SSL_free(session->ssl);
    brood__tls_records_release(&session->wire.output);
    brood__tls_records_release(&session->sending);
    release_text(session->protocol);
    release_text(session->server_name);
    brood_release(session, sizeof *session);
}

// The BIO between OpenSSL and a stream. Every call returns at once, so no task ever switches inside
// OpenSSL, and no buffer outlasts the bytes in it.
#include "io/tls/internal.h"
#include <brood/memory.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

// The writer adds a small part of this at a time. Only a peer that keeps provoking alerts, and
// reads none of them, gets this far.
enum { OUTPUT_MAX = 4 * 1024 * 1024 };

void brood__tls_records_release(struct records *records) {
    brood_release(records->data, records->capacity);
    *records = (struct records){0};
}

static int grow(struct records *records, size_t needed) {
    if (needed > OUTPUT_MAX) return -ENOBUFS;
    // The first record is often the only one. After that, leave room for more.
    const size_t capacity = records->size == 0 ? needed : 2 * needed;
    char *data = brood_allocate(capacity);
    if (data == NULL) return -ENOMEM;
    if (records->size > 0) memcpy(data, records->data, records->size);
    brood_release(records->data, records->capacity);
    records->data = data;
    records->capacity = capacity;
    return 0;
}

static int wire_write(BIO *bio, const char *data, size_t size, size_t *written) {
    struct wire *wire = BIO_get_data(bio);
    struct records *output = &wire->output;
    BIO_clear_retry_flags(bio);
    if (output->size + size > output->capacity) wire->error = grow(output, output->size + size);
    if (wire->error < 0) return 0;
    memcpy(output->data + output->size, data, size);
    output->size += size;
    *written = size;
    return 1;
}

static int wire_read(BIO *bio, char *buffer, size_t size, size_t *received) {
    const struct wire *wire = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    const bool has_bytes = wire->input != NULL && brood_stream_buffered(wire->input) > 0;
    const int count = has_bytes ? brood_stream_read(wire->input, buffer, size) : 0;
    if (count <= 0) { // a cancel too: the wait that follows reports it
        BIO_set_retry_read(bio);
        return 0;
    }
    *received = (size_t)count;
    return 1;
}

static long wire_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *method; // lasts as long as the process
static pthread_mutex_t method_lock = PTHREAD_MUTEX_INITIALIZER;

static const BIO_METHOD *get_method(void) {
    pthread_mutex_lock(&method_lock);
    if (method == NULL && (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK,
                                                 "brood stream")) != NULL) {
        BIO_meth_set_read_ex(method, wire_read);
        BIO_meth_set_write_ex(method, wire_write);
        BIO_meth_set_ctrl(method, wire_control);
    }
    const BIO_METHOD *result = method;
    pthread_mutex_unlock(&method_lock);
    return result;
}

BIO *brood__tls_wire_open(struct wire *wire) {
    const BIO_METHOD *wire_method = get_method();
    BIO *bio = wire_method != NULL ? BIO_new(wire_method) : NULL;
    if (bio == NULL) return NULL;
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    return bio;
}

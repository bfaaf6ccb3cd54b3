// What the files of libbrood-tls share.
#pragma once
#include <brood/tls.h>
#include <openssl/ssl.h>

struct brood_tls {
    SSL_CTX *context;
    bool is_server;
    SSL_CTX **identities; // each only holds a chain and its key, for SNI to choose from
    size_t identity_count;
    unsigned char *protocols; // as ALPN sends them: a length, then a name
    size_t protocols_size;
};

// Encrypted bytes on their way out. Those from `sent` on have yet to go.
struct records {
    char *data;
    size_t capacity;
    size_t size;
    size_t sent;
};

// Where OpenSSL reads and writes in place of a socket. It never waits.
struct wire {
    brood_stream *input;   // whose buffered bytes OpenSSL may take; NULL in the writer's calls
    struct records output; // what OpenSSL has written
    int error;             // why a write was refused
};

// Returns a BIO over `wire`, or NULL.
BIO *brood__tls_wire_open(struct wire *wire);

void brood__tls_records_release(struct records *records);

// Returns the cause at the root of this thread's OpenSSL errors, and empties the queue. The queue
// is shared by all of a worker's tasks, so there must be no wait between the failed call and this.
const char *brood__tls_take_reason(void);

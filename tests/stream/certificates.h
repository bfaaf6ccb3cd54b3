// Certificates made for one case, and TLS pairs that use them.
#pragma once
#include "pair.h"
#include <brood/tls.h>

// Writes NAME.pem, a key and its certificate, and returns the path. `names` is in OpenSSL's form,
// such as "DNS:localhost,IP:127.0.0.1", or NULL for an authority. `issuer` is the path of another,
// whose chain follows, or NULL to sign it itself. It expires after `days`, which may be negative.
const char *make_certificate(const char *name, const char *names, const char *issuer, int days);

// A server for localhost and 127.0.0.1, and a client that trusts it.
struct parties {
    const char *authority;
    brood_tls_identity identity;
    brood_tls *client;
    brood_tls *server;
};

struct parties make_parties(void);
void free_parties(const struct parties *parties);
// Replace a side's settings. The server keeps its identity unless the options have others.
void set_client(struct parties *parties, brood_tls_options options);
void set_server(struct parties *parties, brood_tls_options options);

struct handshake {
    struct pair pair; // the client is on the left
    int client_result;
    int server_result;
    char client_message[200];
};

// Runs both sides of a handshake, on different workers.
struct handshake shake_hands(const struct parties *parties, const char *host);
struct pair open_tls_pair(const struct parties *parties);

// A server in a task of its own, whose handler does what each byte from the client says.
#pragma once
#include "sockets.h"

enum command {
    ASK_WORKER = 'w', // replies with '0' plus its worker's index
    FAIL = 'f',       // fails with -EIO
    BE_BUSY = 'b',    // replies BE_BUSY, waits for `proceed`, and replies whether it is stopping
    KEEP = 'k',       // replies KEEP, having taken the socket over and stored it in `kept`
};

struct server {
    brood_serve_options options; // set before the start
    brood_handler_fn handler;    // likewise; by default the one that obeys commands
    struct listener listener;
    brood_group group;
    brood_task *task;
    brood_event proceed;
    atomic_int started;   // handlers
    atomic_int cancelled; // handlers, while they were busy
    atomic_int kept;
};

// Returns with the server's group open, and its first connection already possible.
void server_start(struct server *server);

// Waits for the server's end, closes its listener, and returns what brood_serve() returned.
int server_wait(struct server *server);

// Cancels the server, and checks that this is why it ends.
void server_stop(struct server *server);

// Sends a command, and returns the reply as next_byte() does.
int ask(int fd, enum command command);

// Returns a connection whose handler has answered once, and is now idle.
int served_client(const struct server *server);

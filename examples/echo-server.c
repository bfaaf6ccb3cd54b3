// Sends back what each client sends, until SIGINT or SIGTERM.
// Usage: echo-server [ENDPOINT]
#include <brood/brood.h>
#include <stdio.h>
#include <stdlib.h>

static int echo(brood_connection *client) {
    char buffer[1024]; // small enough for an idle connection to keep one page of stack
    for (;;) {
        int size = brood_connection_recv_idle(client, buffer, sizeof buffer, BROOD_SEC(60));
        if (size <= 0) return size;
        // The deadline is for a client that never reads.
        int result = BROOD_WITHIN(BROOD_SEC(60), brood_write_all(client->fd, buffer, size, NULL));
        if (result < 0) return result;
    }
}

static int serve(void *endpoint) {
    const char *otherwise = getenv("LISTEN_FDS") ? NULL : ":7000"; // NULL: systemd's socket
    return brood_listen_and_serve(endpoint ? endpoint : otherwise, echo, NULL);
}

int main(int argc, char **argv) {
    int result = brood_run_until_signal(NULL, serve, argc > 1 ? argv[1] : NULL, NULL);
    if (result < 0) fprintf(stderr, "echo-server: %s\n", brood_error_message(result));
    return result < 0;
}

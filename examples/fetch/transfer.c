#include "transfer.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { SOCKETS_MAX = 16 }; // one transfer waits on at most five

struct client {
    CURLM *multi;
    struct pollfd sockets[SOCKETS_MAX];
    size_t socket_count;
    brood_time timer; // when libcurl wants a call even if no socket is ready
};

static int on_socket(CURL *transfer, curl_socket_t fd, int wanted, void *context, void *unused) {
    (void)transfer, (void)unused;
    struct client *client = context;
    size_t i = 0;
    while (i < client->socket_count && client->sockets[i].fd != fd) i++;
    if (i < client->socket_count) client->sockets[i] = client->sockets[--client->socket_count];
    if (wanted == CURL_POLL_REMOVE) return 0;
    if (client->socket_count == SOCKETS_MAX) return -1;
    const int events =
        (wanted & CURL_POLL_IN ? POLLIN : 0) | (wanted & CURL_POLL_OUT ? POLLOUT : 0);
    client->sockets[client->socket_count++] = (struct pollfd){.fd = fd, .events = (short)events};
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *context) {
    (void)multi;
    struct client *client = context;
    client->timer = milliseconds < 0 ? BROOD_FOREVER : brood_after(BROOD_MS(milliseconds));
    return 0;
}

struct client *client_create(void) {
    struct client *client = malloc(sizeof *client);
    if (client == NULL) return NULL;
    *client = (struct client){.multi = curl_multi_init(), .timer = BROOD_FOREVER};
    if (client->multi == NULL) {
        free(client);
        return NULL;
    }
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void client_destroy(struct client *client) {
    curl_multi_cleanup(client->multi);
    free(client);
}

static int check(CURLMcode code) {
    return code == CURLM_OK ? 0 : brood_fail(-EIO, "libcurl: %s", curl_multi_strerror(code));
}

static int act(struct client *client, curl_socket_t fd, short events) {
    const int ready = (events & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
                      (events & POLLOUT ? CURL_CSELECT_OUT : 0) |
                      (events & (POLLERR | POLLNVAL) ? CURL_CSELECT_ERR : 0);
    int running = 0;
    return check(curl_multi_socket_action(client->multi, fd, ready, &running));
}

// Waits for a socket or the timer, and lets libcurl act on it.
static int advance(struct client *client) {
    struct pollfd sockets[SOCKETS_MAX]; // a copy, since acting changes the set
    const size_t count = client->socket_count;
    memcpy(sockets, client->sockets, count * sizeof *sockets);
    brood_scope timer;
    brood_scope_enter_until(&timer, client->timer);
    int result = brood_scope_exit(&timer, brood_poll_many(sockets, count));
    if (result == -ETIMEDOUT) {
        result = act(client, CURL_SOCKET_TIMEOUT, 0);
        // libcurl does not set its timer again if, by its own rounding, this call came early.
        long left = -1;
        curl_multi_timeout(client->multi, &left);
        on_timer(client->multi, left, client);
        return result;
    }
    for (size_t i = 0; result >= 0 && i < count; i++)
        if (sockets[i].revents != 0) result = act(client, sockets[i].fd, sockets[i].revents);
    return result;
}

int client_perform(struct client *client, CURL *transfer, CURLcode *code) {
    int result = check(curl_multi_add_handle(client->multi, transfer));
    const CURLMsg *ending = NULL;
    for (int queued = 0; result >= 0 && ending == NULL;) {
        result = advance(client);
        ending = curl_multi_info_read(client->multi, &queued);
    }
    if (ending != NULL) *code = ending->data.result;
    curl_multi_remove_handle(client->multi, transfer);
    return ending != NULL ? 0 : result;
}

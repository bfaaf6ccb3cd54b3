// libcurl's socket interface inside a task: libcurl says what to wait for, and the task waits.
#pragma once
#include <brood/brood.h>
#include <curl/curl.h>

// A multi handle, with the connections that it keeps open. One task at a time may use it.
struct client;

struct client *client_create(void);
void client_destroy(struct client *client);

// Runs one transfer to its end, and stores how it went in `code`. Returns 0, -ECANCELED or another
// error of the waiting itself. The transfer's callbacks run in the calling task, and may wait.
int client_perform(struct client *client, CURL *transfer, CURLcode *code);

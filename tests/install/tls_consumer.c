// A user's program for the TLS library.
#include <brood/brood.h>
#include <brood/tls.h>
#include <stdio.h>

int main(void) {
    brood_tls *client;
    const int result = brood_tls_client_create(&client, NULL);
    if (result < 0) {
        fprintf(stderr, "%s\n", brood_error_message(result));
        return 1;
    }
    brood_tls_destroy(client);
    return 0;
}

// The syntax of endpoints, which <brood/net.h> describes.
#pragma once
#include <brood/net.h>

enum { ENDPOINT_SERVICE_SIZE = 32 };

struct endpoint {
    char host[BROOD_HOST_SIZE];          // without brackets; "" if none, or for a Unix socket
    char service[ENDPOINT_SERVICE_SIZE]; // a port number or a name; "" for a Unix socket
    bool needs_lookup;                   // the host or the service is a name
    brood_address address;               // unless `needs_lookup`; 127.0.0.1 if there is no host
};

// Returns 0, or -EINVAL or -ENAMETOOLONG made with brood_fail().
int brood__endpoint_parse(struct endpoint *endpoint, const char *text);

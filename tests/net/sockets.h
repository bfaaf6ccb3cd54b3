// Steps on loopback sockets that the network tests share.
#pragma once
#include "tasks.h"

struct listener {
    int fd;
    brood_address address;
    char endpoint[BROOD_ADDRESS_TEXT_SIZE];
};

// These two stop the program if they fail.
struct listener listen_on(const char *endpoint, const brood_listen_options *options);
int dial(const char *endpoint);

// Checks that one byte, sent on `from`, arrives at `to`.
void check_carries(int from, int to);

// Returns the next byte, 0 at the end of the stream, or an error.
int next_byte(int fd);

int socket_option(int fd, int level, int option);
bool has_ipv6_loopback(void);

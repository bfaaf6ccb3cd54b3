// Descriptors and steps that the I/O cases share.
#pragma once
#include "tasks.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

// Bytes written to `far` can be read from `near`.
struct channel {
    int near, far;
};

enum channel_kind { UNIX_SOCKET, TCP_SOCKET, PIPE, FIFO, CHANNEL_KINDS };

// Makes a blocking channel with plain system calls, so that Brood knows nothing of it.
struct channel open_channel(enum channel_kind kind);
void close_channel(struct channel channel);

// Listens on a free loopback port, and says which.
int listen_on_loopback(struct sockaddr_in *address);
int connect_plainly(const struct sockaddr_in *address);

// Writes until `fd` takes no more, and returns how much it took.
size_t fill_up(int fd);

// Byte `index` of the pattern depends on its position, so that a gap or a repeat shows.
void write_pattern(void *buffer, size_t size, size_t position);
bool is_pattern(const void *buffer, size_t size, size_t position);

// Makes a file of the pattern and returns its path.
const char *pattern_file(const char *name, size_t size);

// Drops a range of a file from the page cache; a length of 0 means to its end.
void evict(int fd, off_t offset, off_t length);

// Makes room for this many descriptors. Returns whether the hard limit allows it.
bool allow_descriptors(unsigned count);

bool on_ring(void);
brood_stats current_stats(void);

// Tasks whose argument is AS_ARG(fd).
int task_read_byte(void *fd); // returns brood_read() of one byte
int task_expect_closed(void *fd);

// A stretch of the pattern that a task writes to `fd`, or checks that it reads from it.
struct flow {
    int fd;
    size_t size;
};
int task_write_flow(void *arg);
int task_read_flow(void *arg);

#define WITHIN BROOD_WITHIN
#define BRIEFLY(call) WITHIN(BROOD_MS(2), call)

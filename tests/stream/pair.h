// Two connected streams, and traffic whose every byte can be checked.
#pragma once
#include "tasks.h"

struct pair {
    brood_stream *left;
    brood_stream *right;
    int left_fd; // each stream owns its socket
    int right_fd;
};

// Over a Unix socket pair with small buffers, so that writers soon have to wait.
struct pair open_pair(void);
// Closes both without a goodbye.
void drop_pair(struct pair *pair);

void send_text(brood_stream *stream, const char *text);
void expect_text(brood_stream *stream, const char *text);

char pattern_byte(size_t position);
void fill_pattern(char *bytes, size_t size, size_t position);

struct traffic {
    brood_stream *stream;
    size_t size;
    bool impatient; // every call gets a very short deadline, and is made again until it succeeds
    unsigned cancels;
};

// Task bodies, for a `struct traffic`: write the pattern in pieces of many sizes and shut down;
// read and check it.
int write_pattern(void *arg);
int read_pattern(void *arg);

// Sends the pattern both ways at once, with a task on another worker for each of the four ends.
// Returns how many calls were cancelled.
unsigned exchange_patterns(const struct pair *pair, size_t size, bool impatient);

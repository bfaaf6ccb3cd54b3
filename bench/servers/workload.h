// What the C servers share. README.md describes the workloads.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    INPUT_SIZE = 4096,
    IDLE_SECONDS = 30,
    ECHO_PAIRS = 1000,
    ECHO_TRIPS = 100,
    ECHO_SIZE = 64,
};

enum mode { MODE_HTTP, MODE_HTTP_CLOSE, MODE_HTTP_SHARED, MODE_ECHO };

struct workload {
    enum mode mode;
    unsigned threads;
};

struct replies {
    const char *bytes;
    size_t size;
};

// Reads the command line, or exits.
struct workload workload_parse(int argc, char **argv);

// Returns the replies to the requests that end in `input`, which has at most INPUT_SIZE bytes.
// `recent` starts at 0 and carries a connection's last four bytes from call to call.
struct replies workload_answer(uint32_t *recent, const char *input, size_t size);

// An echo client's progress, which starts zeroed.
struct trip {
    unsigned started;
    size_t returned;
    char message[ECHO_SIZE];
};

// Makes the next message. Returns false if there are no more.
bool workload_start_trip(struct trip *trip);

// Takes a receive's result, and exits unless it is more of the message. Returns whether that is
// all.
bool workload_check_trip(struct trip *trip, const char *input, int size);

// Is malloc(), but exits on failure.
void *workload_allocate(size_t size);

// Returns `result`, or exits if that is a negative errno.
int workload_need(int result, const char *what);

// Returns a socket that listens on loopback, having printed its port.
int workload_listen(void);

struct pair {
    int client;
    int server;
};

// Connects ECHO_PAIRS pairs, times `run(pairs, arg)`, and prints the cost of a round trip.
void workload_time_echo(void (*run)(const struct pair *pairs, void *arg), void *arg);

// Is workload_time_echo() with the pairs divided among threads, each of which calls `loop`.
void workload_time_echo_loops(unsigned threads, void (*loop)(const struct pair *, size_t count));

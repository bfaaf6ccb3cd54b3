#include "workload.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define REPLY(header)                                                                              \
    "HTTP/1.1 200 OK\r\nContent-Length: 13\r\nContent-Type: text/plain\r\n" header                 \
    "\r\nHello, World!"

// Blank lines overlap, so a request can end at every second byte.
enum { MOST_REQUESTS = INPUT_SIZE / 2, MOST_THREADS = 64 };

static char replies[MOST_REQUESTS * sizeof REPLY("Connection: close\r\n")];
static size_t reply_size;

struct workload workload_parse(int argc, char **argv) {
    static const char *const names[] = {"http", "http-close", "http-shared", "echo"};
    struct workload workload = {.threads = argc == 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0};
    if (workload.threads < 1 || workload.threads > MOST_THREADS) errx(2, "usage: WORKLOAD THREADS");
    while (strcmp(argv[1], names[workload.mode]) != 0)
        if (workload.mode++ == MODE_ECHO) errx(2, "unknown workload %s", argv[1]);

    const char *const reply =
        workload.mode == MODE_HTTP_CLOSE ? REPLY("Connection: close\r\n") : REPLY("");
    reply_size = strlen(reply);
    for (size_t i = 0; i < MOST_REQUESTS; i++) memcpy(replies + i * reply_size, reply, reply_size);
    return workload;
}

struct replies workload_answer(uint32_t *recent, const char *input, size_t size) {
    uint32_t last = *recent;
    size_t requests = 0;
    for (size_t i = 0; i < size; i++) {
        last = last << 8 | (unsigned char)input[i];
        requests += last == 0x0d0a0d0a;
    }
    *recent = last;
    return (struct replies){replies, requests * reply_size};
}

bool workload_start_trip(struct trip *trip) {
    memset(trip->message, (int)trip->started, ECHO_SIZE);
    trip->returned = 0;
    return trip->started++ < ECHO_TRIPS;
}

bool workload_check_trip(struct trip *trip, const char *input, int size) {
    const size_t count = (size_t)workload_need(size ? size : -EPIPE, "echo");
    if (count > ECHO_SIZE - trip->returned ||
        memcmp(trip->message + trip->returned, input, count) != 0)
        errx(1, "trip %u came back changed", trip->started);
    trip->returned += count;
    return trip->returned == ECHO_SIZE;
}

void *workload_allocate(size_t size) {
    void *const block = malloc(size);
    if (block == NULL) errx(1, "out of memory");
    return block;
}

int workload_need(int result, const char *what) {
    if (result < 0) errx(1, "%s: %s", what, strerror(-result));
    return result;
}

static int need_call(int result, const char *what) {
    return workload_need(result < 0 ? -errno : result, what);
}

// Accepted sockets inherit TCP_NODELAY.
static int open_socket(void) {
    const int fd = need_call(socket(AF_INET, SOCK_STREAM, 0), "socket");
    need_call(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
    return fd;
}

static int open_listener(struct sockaddr_in *address) {
    const int fd = open_socket();
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof *address;
    need_call(bind(fd, (struct sockaddr *)address, length), "bind");
    need_call(listen(fd, SOMAXCONN), "listen");
    need_call(getsockname(fd, (struct sockaddr *)address, &length), "getsockname");
    return fd;
}

int workload_listen(void) {
    struct sockaddr_in address;
    const int fd = open_listener(&address);
    printf("%u\n", ntohs(address.sin_port));
    fflush(stdout);
    return fd;
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void workload_time_echo(void (*run)(const struct pair *pairs, void *arg), void *arg) {
    static struct pair pairs[ECHO_PAIRS];
    struct sockaddr_in address;
    const int listener = open_listener(&address);
    for (size_t i = 0; i < ECHO_PAIRS; i++) {
        pairs[i].client = open_socket();
        need_call(connect(pairs[i].client, (struct sockaddr *)&address, sizeof address), "connect");
        pairs[i].server = need_call(accept(listener, NULL, NULL), "accept");
    }
    close(listener);
    const double began = nanoseconds();
    run(pairs, arg);
    printf("%.1f\n", (nanoseconds() - began) / (ECHO_PAIRS * ECHO_TRIPS));
}

struct share {
    void (*loop)(const struct pair *, size_t count);
    const struct pair *pairs;
    size_t count;
    unsigned threads;
    pthread_t thread;
};

static void *run_share(void *arg) {
    const struct share *const share = arg;
    share->loop(share->pairs, share->count);
    return NULL;
}

static void run_shares(const struct pair *pairs, void *arg) {
    const struct share *const whole = arg;
    struct share shares[MOST_THREADS];
    for (size_t i = 0; i < whole->threads; i++) {
        const size_t first = i * ECHO_PAIRS / whole->threads;
        const size_t end = (i + 1) * ECHO_PAIRS / whole->threads;
        shares[i] =
            (struct share){.loop = whole->loop, .pairs = pairs + first, .count = end - first};
        workload_need(-pthread_create(&shares[i].thread, NULL, run_share, &shares[i]), "thread");
    }
    for (size_t i = 0; i < whole->threads; i++) pthread_join(shares[i].thread, NULL);
}

void workload_time_echo_loops(unsigned threads, void (*loop)(const struct pair *, size_t count)) {
    workload_time_echo(run_shares, &(struct share){.loop = loop, .threads = threads});
}

#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int listen_on_loopback(struct sockaddr_in *address) {
    *address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE_OK(bind(fd, (struct sockaddr *)address, sizeof *address));
    REQUIRE_OK(listen(fd, 512));
    REQUIRE_OK(getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    return fd;
}

int connect_plainly(const struct sockaddr_in *address) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE_OK(connect(fd, (const struct sockaddr *)address, sizeof *address));
    return fd;
}

static struct channel open_tcp(void) {
    struct sockaddr_in address;
    const int listener = listen_on_loopback(&address);
    const int far = connect_plainly(&address);
    const int near = accept(listener, NULL, NULL);
    close(listener);
    return (struct channel){near, far};
}

static struct channel open_fifo(void) {
    const char *const path = test_path("channel");
    REQUIRE_OK(mkfifo(path, 0600));
    const int near = open(path, O_RDONLY | O_NONBLOCK);
    const int far = open(path, O_WRONLY);
    REQUIRE_OK(fcntl(near, F_SETFL, 0));
    REQUIRE_OK(unlink(path));
    return (struct channel){near, far};
}

struct channel open_channel(enum channel_kind kind) {
    if (kind == TCP_SOCKET) return open_tcp();
    if (kind == FIFO) return open_fifo();
    int ends[2];
    REQUIRE_OK(kind == PIPE ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    return (struct channel){ends[0], ends[1]};
}

void close_channel(struct channel channel) {
    CHECK_OK(close(channel.near));
    CHECK_OK(close(channel.far));
}

size_t fill_up(int fd) {
    static const char zeros[4096];
    const int flags = fcntl(fd, F_GETFL);
    fcntl(fd, F_SETFL, flags | O_NONBLOCK);
    size_t total = 0;
    for (ssize_t count; (count = write(fd, zeros, sizeof zeros)) > 0;) total += (size_t)count;
    fcntl(fd, F_SETFL, flags);
    return total;
}

static unsigned char pattern_at(size_t position) {
    return (unsigned char)(position + position / 251 + position / 65521);
}

void write_pattern(void *buffer, size_t size, size_t position) {
    for (size_t at = 0; at < size; at++) ((unsigned char *)buffer)[at] = pattern_at(position + at);
}

bool is_pattern(const void *buffer, size_t size, size_t position) {
    for (size_t at = 0; at < size; at++) {
        if (((const unsigned char *)buffer)[at] != pattern_at(position + at)) return false;
    }
    return true;
}

const char *pattern_file(const char *name, size_t size) {
    void *const bytes = malloc(size);
    write_pattern(bytes, size, 0);
    const char *const path = test_write_file(name, bytes, size);
    free(bytes);
    return path;
}

void evict(int fd, off_t offset, off_t length) {
    CHECK_OK(fdatasync(fd));
    CHECK_OK(posix_fadvise(fd, offset, length, POSIX_FADV_DONTNEED));
}

bool allow_descriptors(unsigned count) {
    struct rlimit limit;
    REQUIRE_OK(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_cur < count) limit.rlim_cur = count;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

bool on_ring(void) {
    return brood_runtime_driver(brood_runtime_current()) == BROOD_DRIVER_IO_URING;
}

brood_stats current_stats(void) {
    brood_stats stats;
    REQUIRE_OK(brood_runtime_stats(brood_runtime_current(), BROOD_ALL_WORKERS, &stats));
    return stats;
}

int task_read_byte(void *fd) {
    char byte = 0;
    return brood_read(AS_INT(fd), &byte, 1);
}

int task_expect_closed(void *fd) {
    CHECK_EQ(task_read_byte(fd), -EBADF);
    return 0;
}

int task_write_flow(void *arg) {
    const struct flow *const flow = arg;
    void *const bytes = malloc(flow->size);
    write_pattern(bytes, flow->size, 0);
    const int result = brood_write_all(flow->fd, bytes, flow->size, NULL);
    free(bytes);
    return result;
}

int task_read_flow(void *arg) {
    const struct flow *const flow = arg;
    void *const bytes = malloc(flow->size);
    const int result = brood_read_exact(flow->fd, bytes, flow->size, NULL);
    if (result == 0) CHECK(is_pattern(bytes, flow->size, 0));
    free(bytes);
    return result;
}

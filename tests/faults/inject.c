#include "inject.h"

#include "support.h"
#include <liburing.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GUARD_INSTALL = 102, // MADV_GUARD_INSTALL
    // The library retries these for as long as they fail, as the kernel asks.
    MOST_REFUSED_ENTERS = 50,
};

static _Atomic enum resource resource;
static atomic_uint nth, requests, refusals;
static atomic_bool lasting;
static atomic_long blocks, bytes, mapped_bytes, threads;

void inject(struct fault fault) {
    nth = 0;
    resource = fault.resource;
    lasting = fault.lasting;
    requests = refusals = 0;
    nth = fault.nth;
}

bool injected(void) {
    return refusals > 0;
}

bool fault_is_lasting(void) {
    return lasting;
}

struct holdings holdings(void) {
    return (struct holdings){blocks, bytes, mapped_bytes, threads};
}

static bool refuses(enum resource wanted) {
    if (nth == 0 || wanted != resource) return false;
    const unsigned request = ++requests;
    if (request < nth || (request > nth && !lasting)) return false;
    refusals++;
    return true;
}

static void *allocate(void *context, size_t size) {
    (void)context;
    if (refuses(ALLOCATION)) return NULL;
    blocks++;
    bytes += (long)size;
    return malloc(size);
}

static void release(void *context, void *block, size_t size) {
    (void)context;
    free(block);
    bytes -= (long)size;
    blocks--;
}

void inject_install(void) {
    brood_set_allocator(&(brood_allocator){.allocate = allocate, .release = release});
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static int with_errno(int error) {
    errno = error;
    return -1;
}

WRAP(void *, mmap64, void *at, size_t size, int protection, int flags, int fd, off64_t offset) {
    if (refuses(MAPPING)) return with_errno(ENOMEM), MAP_FAILED;
    void *const memory = __real_mmap64(at, size, protection, flags, fd, offset);
    if (memory != MAP_FAILED) mapped_bytes += (long)size;
    return memory;
}

WRAP(int, munmap, void *memory, size_t size) {
    mapped_bytes -= (long)size;
    return __real_munmap(memory, size);
}

WRAP(int, mprotect, void *memory, size_t size, int protection) {
    return refuses(MAPPING) ? with_errno(ENOMEM) : __real_mprotect(memory, size, protection);
}

WRAP(int, madvise, void *memory, size_t size, int advice) {
    if (advice == GUARD_INSTALL && refuses(MAPPING)) return with_errno(ENOMEM);
    return __real_madvise(memory, size, advice);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *arg) {
    if (refuses(THREAD)) return EAGAIN;
    const int error = __real_pthread_create(thread, attributes, body, arg);
    threads += error == 0;
    return error;
}

WRAP(int, pthread_join, pthread_t thread, void **result) {
    threads--;
    return __real_pthread_join(thread, result);
}

WRAP(int, pthread_detach, pthread_t thread) {
    threads--;
    return __real_pthread_detach(thread);
}

WRAP(int, io_uring_queue_init_params, unsigned entries, struct io_uring *ring,
     struct io_uring_params *parameters) {
    return refuses(RING) ? -ENOMEM : __real_io_uring_queue_init_params(entries, ring, parameters);
}

WRAP(int, io_uring_register_ring_fd, struct io_uring *ring) {
    return refuses(RING) ? -ENOMEM : __real_io_uring_register_ring_fd(ring);
}

WRAP(int, io_uring_register_buf_ring, struct io_uring *ring, struct io_uring_buf_reg *buffers,
     unsigned flags) {
    return refuses(RING) ? -ENOMEM : __real_io_uring_register_buf_ring(ring, buffers, flags);
}

WRAP(int, io_uring_register_iowq_max_workers, struct io_uring *ring, unsigned *most) {
    return refuses(RING) ? -ENOMEM : __real_io_uring_register_iowq_max_workers(ring, most);
}

WRAP(int, io_uring_enter2, unsigned fd, unsigned entries, unsigned wanted, unsigned flags,
     sigset_t *argument, size_t size) {
    static const int errors[] = {-EAGAIN, -ENOMEM, -EBUSY, -EINTR};
    if (refusals < MOST_REFUSED_ENTERS && refuses(RING))
        return errors[requests % TEST_LENGTH(errors)];
    return __real_io_uring_enter2(fd, entries, wanted, flags, argument, size);
}

WRAP(int, epoll_ctl, int epoll, int operation, int fd, struct epoll_event *event) {
    if (operation == EPOLL_CTL_ADD && refuses(RING)) return with_errno(ENOMEM);
    return __real_epoll_ctl(epoll, operation, fd, event);
}

WRAP(int, eventfd, unsigned count, int flags) {
    return refuses(DESCRIPTOR) ? with_errno(EMFILE) : __real_eventfd(count, flags);
}

WRAP(int, epoll_create1, int flags) {
    return refuses(DESCRIPTOR) ? with_errno(EMFILE) : __real_epoll_create1(flags);
}

WRAP(int, pipe2, int ends[2], int flags) {
    return refuses(DESCRIPTOR) ? with_errno(EMFILE) : __real_pipe2(ends, flags);
}

WRAP(int, socket, int domain, int type, int protocol) {
    return refuses(DESCRIPTOR) ? with_errno(EMFILE) : __real_socket(domain, type, protocol);
}

WRAP(int, socketpair, int domain, int type, int protocol, int ends[2]) {
    return refuses(DESCRIPTOR) ? with_errno(EMFILE)
                               : __real_socketpair(domain, type, protocol, ends);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

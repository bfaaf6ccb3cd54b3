#include "io/descriptor.h"

#include "io/operation.h"
#include "io/simulation.h"

#include <brood/errors.h>
#include <brood/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

_Atomic(struct descriptor *) brood__descriptor_segments[DESCRIPTOR_SEGMENTS];

// Segments are backed only where touched, and last as long as the process.
static bool map_segment(unsigned segment) {
    _Atomic(struct descriptor *) *const slot = &brood__descriptor_segments[segment];
    if (load_acquire(slot)) return true;
    const size_t size = segment_start(segment ? segment : 1) * sizeof(struct descriptor);
    struct descriptor *const entries = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (entries == MAP_FAILED) return false;
    madvise(entries, size, MADV_WIPEONFORK);
    struct descriptor *absent = NULL;
    if (!compare_swap(slot, &absent, entries)) munmap(entries, size);
    return true;
}

static int fail_to_map(void) {
    return brood_fail(-ENOMEM, "cannot map the descriptor table: out of memory or address space "
                               "(RLIMIT_AS, vm.max_map_count)");
}

static bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

int brood__descriptors_init(void) {
    return map_segment(0) ? 0 : fail_to_map();
}

void brood__descriptor_await_lock(struct descriptor *descriptor) {
    unsigned spins = 0;
    while (load_relaxed(&descriptor->locked) || exchange(&descriptor->locked, true)) {
        await_other_thread(&spins);
    }
}

int brood__hold_take_slowly(struct hold *hold) {
    if (!hold->descriptor) {
        if (!is_open(hold->fd)) return -EBADF;
        if (!map_segment(segment_of(hold->fd))) return fail_to_map();
        hold->descriptor = descriptor_find(hold->fd);
    }
    for (unsigned spins = 0;; await_other_thread(&spins)) {
        const enum descriptor_phase phase = hold_try(hold);
        if (phase != DESCRIPTOR_CLOSING) return phase == DESCRIPTOR_OPEN ? 0 : -EBADF;
    }
}

// Under the lock. Returns the new generation.
static uint32_t begin_generation(struct descriptor *descriptor, enum descriptor_phase phase,
                                 enum descriptor_kind kind) {
    const uint32_t generation = load_relaxed(&descriptor->generation) + 1;
    store_relaxed(&descriptor->generation, generation);
    store_relaxed(&descriptor->phase, phase);
    store_relaxed(&descriptor->kind, kind);
    store_relaxed(&descriptor->cached_reads, 0);
    store_relaxed(&descriptor->drained, false);
    return generation;
}

static int close_number(int fd) {
    struct simulation *const simulation = this_simulation();
    if (simulation) brood__simulation_closing(simulation, fd);
    // Linux has released the number even when close(2) is interrupted.
    return close(fd) == 0 || errno == EINTR ? 0 : -errno;
}

// Closes an entry that has no holds, and drops its lock.
static int close_and_unlock(struct descriptor *descriptor, int fd) {
    const uint32_t generation = begin_generation(descriptor, DESCRIPTOR_CLOSING, KIND_UNKNOWN);
    descriptor_unlock(descriptor);
    const int result = close_number(fd);
    descriptor_lock(descriptor);
    if (load_relaxed(&descriptor->generation) == generation) {
        store_relaxed(&descriptor->phase, DESCRIPTOR_OPEN);
    }
    descriptor_unlock(descriptor);
    return result;
}

// Called with the lock held, and the hold already off the list.
void brood__hold_drop_closed(struct hold *hold) {
    struct descriptor *const descriptor = hold->descriptor;
    if (!descriptor->holds && load_relaxed(&descriptor->phase) == DESCRIPTOR_MARKED) {
        close_and_unlock(descriptor, hold->fd);
    } else {
        descriptor_unlock(descriptor);
    }
    // The message lives in the hold, and the closer is a few instructions from sending it.
    for (unsigned spins = 0; !hold->closed; await_other_thread(&spins)) {
        brood__read_mail(hold->operation->worker);
    }
}

static void hear_of_close(struct message *message) {
    struct hold *const hold = container_of(message, struct hold, message);
    hold->closed = true;
    brood__operation_interrupt(hold->operation);
}

// Marks an entry that has holds, drops its lock and tells the holders.
static void mark_and_unlock(struct descriptor *descriptor) {
    struct message *news = NULL;
    store_relaxed(&descriptor->phase, DESCRIPTOR_MARKED);
    for (struct link *link = descriptor->holds; link; link = link->next) {
        struct hold *const hold = container_of(link, struct hold, link);
        if (hold->notified) continue;
        hold->notified = true;
        hold->message = (struct message){.next = news, .handle = hear_of_close};
        news = &hold->message;
    }
    descriptor_unlock(descriptor);

    while (news) {
        struct message *const message = news;
        news = message->next;
        struct worker *const worker =
            container_of(message, struct hold, message)->operation->worker;
        if (worker == this_worker()) {
            hear_of_close(message);
        } else {
            brood__post(worker, message);
        }
    }
}

int brood_close(int fd) {
    // Without an entry to lock, it would miss a call that maps the segment just now.
    if (unlikely(!descriptor_find(fd)) && is_open(fd)) map_segment(segment_of(fd));
    struct descriptor *const descriptor = descriptor_find(fd);
    if (!descriptor) return close_number(fd);
    for (unsigned spins = 0;; await_other_thread(&spins)) {
        descriptor_lock(descriptor);
        const enum descriptor_phase phase = load_relaxed(&descriptor->phase);
        if (phase == DESCRIPTOR_OPEN) break;
        descriptor_unlock(descriptor);
        if (phase == DESCRIPTOR_MARKED) return -EBADF;
    }
    if (!descriptor->holds) return close_and_unlock(descriptor, fd);
    mark_and_unlock(descriptor);
    return 0;
}

COLD static int name_limit(int code) {
    if (code == -ENFILE) return brood_fail(code, "the system is out of descriptors (fs.file-max)");
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return brood_fail(code, "too many open files: RLIMIT_NOFILE is %llu",
                      (unsigned long long)limit.rlim_cur);
}

int brood__descriptor_created(int fd, enum descriptor_kind kind) {
    if (fd == -EMFILE || fd == -ENFILE) return name_limit(fd);
    struct descriptor *const descriptor = descriptor_find(fd);
    if (descriptor) {
        descriptor_lock(descriptor);
        begin_generation(descriptor, DESCRIPTOR_OPEN, kind);
        descriptor_unlock(descriptor);
    }
    return fd;
}

int brood__descriptor_classify(int fd) {
    struct statx status;
    // A file's type never changes, so a network file system need not ask its server.
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0) return -errno;
    switch (status.stx_mode & S_IFMT) {
    case S_IFSOCK:
        return KIND_SOCKET;
    case S_IFIFO:
        return KIND_PIPE;
    case S_IFREG:
    case S_IFBLK:
    case S_IFDIR:
        return KIND_FILE;
    default:
        return KIND_DEVICE;
    }
}

// Tasks that wait for readiness, and the registrations that they rely on.
#include "core/memory.h"
#include "core/runtime.h"
#include "io/epoll/poller.h"
#include "io/pool.h"

#include <brood/errors.h>
#include <netinet/in.h>
#include <sys/epoll.h>

enum { CONFIRMATIONS_FOR_TRUST = 3, FEWEST_REGISTRATIONS = 256 };

struct vigil {
    struct task *task;
    bool over;
};

struct watch {
    struct link link;       // in its registration
    struct link audit_link; // in `unaudited`, if on trust
    struct vigil *vigil;
    int fd;
    unsigned short events;
    bool on_trust;
};

static bool grow(struct poller *poller, size_t least) {
    size_t capacity = FEWEST_REGISTRATIONS;
    while (capacity < least) capacity *= 2;
    struct registration *const larger = brood__allocate_zeroed(capacity * sizeof *larger);
    if (!larger) return false;
    for (size_t fd = 0; fd < poller->capacity; fd++) {
        larger[fd] = poller->registrations[fd];
        if (larger[fd].watches) larger[fd].watches->referrer = &larger[fd].watches;
    }
    brood_release(poller->registrations, poller->capacity * sizeof *larger);
    poller->registrations = larger;
    poller->capacity = capacity;
    return true;
}

// Returns NULL beyond the table. The pointer is good until the task next waits.
static struct registration *registration_of(const struct poller *poller, int fd) {
    if ((size_t)fd >= poller->capacity) return NULL;
    struct registration *const registration = &poller->registrations[fd];
    const struct descriptor *const descriptor = descriptor_find(fd);
    const uint32_t generation = descriptor ? load_relaxed(&descriptor->generation) : 0;
    if (registration->generation != generation) {
        *registration =
            (struct registration){.watches = registration->watches, .generation = generation};
    }
    return registration;
}

static bool is_trusted(const struct registration *registration) {
    return registration->confirmations == CONFIRMATIONS_FOR_TRUST;
}

static void distrust(struct registration *registration) {
    *registration = (struct registration){
        .watches = registration->watches, .generation = registration->generation, .wary = true};
}

static int control(const struct poller *poller, int action, int fd) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDHUP | EPOLLRDNORM |
                                          EPOLLWRNORM | EPOLLET,
                                .data.fd = fd};
    return result_of(epoll_ctl(poller->epoll, action, fd, &event));
}

static void confirm(const struct poller *poller, struct registration *registration, int fd) {
    // A host would not wake for the audit, and a simulation must not depend on real time.
    if (poller->worker->simulation) return;
    if (registration->wary || is_trusted(registration) || poller->worker->runtime->config.hosted)
        return;
    if (++registration->confirmations < CONFIRMATIONS_FOR_TRUST) return;
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    registration->is_tcp = protocol == IPPROTO_TCP;
}

static int enroll(const struct poller *poller, struct registration *registration, int fd) {
    const int result = control(poller, EPOLL_CTL_ADD, fd);
    if (result == -EEXIST) confirm(poller, registration, fd);
    if (result == 0 && registration->confirmations > 0) distrust(registration);
    if (result == -ENOSPC) return brood_fail(result, "epoll is full (fs.epoll.max_user_watches)");
    // -EPERM: a file without poll support, whose readiness never changes.
    return result == -EEXIST || result == -EPERM ? 0 : result;
}

static int begin_watch(struct poller *poller, struct watch *watch, bool may_trust) {
    if ((size_t)watch->fd >= poller->capacity && !grow(poller, (size_t)watch->fd + 1)) {
        brood_fail(-ENOMEM, "out of memory for watching descriptor %d", watch->fd);
        return -ENOMEM;
    }
    struct registration *const registration = registration_of(poller, watch->fd);
    watch->on_trust = may_trust && is_trusted(registration);
    if (watch->on_trust) {
        if (!poller_has_unaudited(poller)) poller->audit_at = poller->worker->now + AUDIT_PERIOD;
        list_add(&poller->unaudited[poller->period], &watch->audit_link);
    } else {
        const int result = enroll(poller, registration, watch->fd);
        if (result != 0) return result;
    }
    list_add(&registration->watches, &watch->link);
    return 0;
}

static void end_trust(struct watch *watch) {
    if (watch->on_trust) list_remove(&watch->audit_link);
    watch->on_trust = false;
}

static void end_vigil(struct vigil *vigil) {
    if (!vigil->over) wake_local(vigil->task);
    vigil->over = true;
}

static bool abandon_vigil(void *arg) {
    ((struct vigil *)arg)->over = true;
    return true;
}

void brood__poller_announce(struct poller *poller, int fd, uint32_t events) {
    struct registration *const registration = &poller->registrations[fd];
    if (events & ~(uint32_t)(EPOLLOUT | EPOLLWRNORM)) registration->drained = false;
    // Behind the last bytes there is now an end or an error, which no further edge will announce.
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) registration->is_tcp = false;
    for (struct link *link = registration->watches; link; link = link->next) {
        const struct watch *const watch = container_of(link, struct watch, link);
        if (events & (watch->events | EPOLLERR | EPOLLHUP)) end_vigil(watch->vigil);
    }
}

void brood__poller_audit(struct poller *poller) {
    poller->period ^= 1;
    poller->audit_at = clock_monotonic() + AUDIT_PERIOD;
    while (poller->unaudited[poller->period]) {
        struct watch *const watch =
            container_of(poller->unaudited[poller->period], struct watch, audit_link);
        end_trust(watch);
        // A modification also announces again whatever the descriptor is ready for.
        if (control(poller, EPOLL_CTL_MOD, watch->fd) == 0) continue;
        distrust(&poller->registrations[watch->fd]);
        end_vigil(watch->vigil);
    }
}

static int keep_vigil(struct operation *operation, struct watch *watches, const struct pollfd *set,
                      size_t count) {
    struct poller *const poller = poller_of(operation->worker);
    struct vigil vigil = {.task = operation->task};
    // The libraries whose descriptors are polled also close them.
    const bool may_trust = operation->code != OPERATION_POLL;
    size_t begun = 0;
    int result = 0;
    for (size_t index = 0; index < count && result == 0; index++) {
        if (set[index].fd < 0) continue;
        watches[begun] = (struct watch){
            .vigil = &vigil, .fd = set[index].fd, .events = (unsigned short)set[index].events};
        result = begin_watch(poller, &watches[begun], may_trust);
        begun += result == 0;
    }
    if (result == 0) {
        count_up(&operation->worker->counters.submissions, 1);
        poller->waiting++;
        result = brood__operation_park(operation, abandon_vigil, &vigil);
        poller->waiting--;
    }
    for (size_t index = 0; index < begun; index++) {
        list_remove(&watches[index].link);
        end_trust(&watches[index]);
    }
    return result == 0 && operation->closed ? -EBADF : result;
}

int brood__poller_await(struct operation *operation, const struct pollfd *set, size_t count) {
    struct watch only;
    struct watch *const watches = count <= 1 ? &only : brood_allocate(count * sizeof only);
    if (!watches) return brood_fail(-ENOMEM, "out of memory for watching %zu descriptors", count);
    const int result = keep_vigil(operation, watches, set, count);
    if (count > 1) brood_release(watches, count * sizeof only);
    return result;
}

// A short receive empties a TCP socket, so the next need not try before it hears of more.
static int receive_unless_drained(struct operation *operation) {
    struct registration *const registration =
        registration_of(poller_of(operation->worker), operation->fd);
    if (!registration) return brood__system_call(operation);
    if (registration->drained) {
        registration->drained = false;
        return -EAGAIN;
    }
    const int result = brood__system_call(operation);
    registration->drained = registration->is_tcp && operation->flags == 0 && result > 0 &&
                            (size_t)result < operation->bytes.size;
    return result;
}

int brood__poller_execute(struct operation *operation) {
    switch (operation->code) {
    case OPERATION_RECV:
    case OPERATION_RECV_ALLOCATED:
        return brood__native_retry(operation, receive_unless_drained);
    case OPERATION_ACCEPT:
        return brood__native_retry(operation, brood__accept_without_waiting);
    case OPERATION_RECVMSG:
    case OPERATION_SEND:
    case OPERATION_SEND_ZERO_COPY:
    case OPERATION_SENDMSG:
        return brood__native_retry(operation, brood__system_call);
    default:
        return brood__pool_execute(operation);
    }
}

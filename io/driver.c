// Chooses a runtime's driver.
#include "core/runtime.h"
#include "io/native/native.h"
#include "io/simulation.h"

#include <brood/errors.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Returns a brood_driver or an error.
static int requested_driver(const brood_config *config) {
    if (config->driver != BROOD_DRIVER_AUTO) return (int)config->driver;
    const char *const name = secure_getenv("BROOD_DRIVER");
    if (!name || !*name || strcasecmp(name, "auto") == 0) return BROOD_DRIVER_AUTO;
    if (strcasecmp(name, "io_uring") == 0) return BROOD_DRIVER_IO_URING;
    if (strcasecmp(name, "epoll") == 0) return BROOD_DRIVER_EPOLL;
    return brood_fail(-EINVAL, "BROOD_DRIVER is \"%s\", but must be io_uring, epoll or auto", name);
}

static int open_best(struct worker *worker) {
    // Valgrind sees neither what a ring writes nor that waiting on one blocks.
    if (!running_on_valgrind()) {
        const int result = brood__uring_methods.open(worker);
        if (result == 0) {
            native_driver_of(worker)->may_fall_back = true;
            return 0;
        }
        brood_errors_drop(result);
    }
    return brood__epoll_methods.open(worker);
}

static int open_requested(struct worker *worker) {
    const int driver = requested_driver(&worker->runtime->config);
    switch (driver) {
    case BROOD_DRIVER_AUTO:
        return open_best(worker);
    case BROOD_DRIVER_IO_URING:
        return brood__uring_methods.open(worker);
    case BROOD_DRIVER_EPOLL:
        return brood__epoll_methods.open(worker);
    case BROOD_DRIVER_SIMULATED:
        return brood__simulation_open(worker);
    default:
        return driver < 0 ? driver : brood_fail(-EINVAL, "there is no driver %d", driver);
    }
}

int brood__driver_open_first(struct worker *worker) {
    const int result = brood__descriptors_init();
    return result < 0 ? result : open_requested(worker);
}

int brood__driver_fail(const char *step, int code) {
    if (code == -EMFILE || code == -ENFILE) {
        return brood_errors_wrap(brood__descriptor_created(code, KIND_UNKNOWN), "%s", step);
    }
    return brood_fail(code, "%s: %s", step, strerrordesc_np(-code));
}

void brood__io_driver_check_idle(const struct io_driver *driver) {
    if (driver->feeds > 0) brood__panic("a receiver or an acceptor was left open");
}

/// @file
/// Waiting until descriptors are ready, for libraries that do their own reads and writes.
#pragma once
#include <brood/base.h>
#include <poll.h>

BROOD_BEGIN_DECLS

/// Waits until `fd` has one of `events`, such as POLLIN or POLLOUT. Returns the events it has,
/// which may include POLLERR and POLLHUP; -EBADF; or -ECANCELED. Tasks only.
BROOD_API int brood_poll(int fd, short events);

/// Waits until any of several descriptors is ready, as poll(2) with no timeout. Tasks only.
///
/// Sets every `revents` and returns how many are not zero, or -ECANCELED, -EINVAL or -ENOMEM.
/// A negative descriptor is skipped, and with none left the call waits to be cancelled. One that is
/// not open, or that brood_close() closes meanwhile, reports POLLNVAL.
BROOD_API int brood_poll_many(struct pollfd *descriptors, size_t count);

BROOD_END_DECLS

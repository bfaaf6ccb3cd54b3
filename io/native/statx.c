// Describing files. A ring hands every statx to a thread, which costs many times the call itself,
// so a file whose inode is in memory, on a local file system, is described at once.
#include "io/native/native.h"
#include "io/pool.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

// What is known of devices with major number 0, which local and network file systems share:
// (minor + 1) * 2, plus 1 if it is local.
enum { KNOWN_DEVICES = 64 };
static _Atomic uint32_t known_devices[KNOWN_DEVICES];

static int probe_locality(void *arg) {
    struct statfs system;
    if (fstatfs(*(const int *)arg, &system) < 0) return false;
    switch ((uint32_t)system.f_type) {
    case BTRFS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case PIPEFS_MAGIC:
    case PROC_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case SOCKFS_MAGIC:
    case SYSFS_MAGIC:
    case TMPFS_MAGIC:
        return true;
    default:
        return false;
    }
}

// Returns 1, 0 or an error.
static int is_local(struct operation *operation, int fd, uint32_t minor) {
    _Atomic uint32_t *const slot = &known_devices[minor % KNOWN_DEVICES];
    const uint32_t known = load_relaxed(slot);
    if (known / 2 == minor + 1) return (int)(known % 2);
    const int local = brood__pool_run(operation, probe_locality, &fd);
    if (local >= 0) store_relaxed(slot, (minor + 1) * 2 + (uint32_t)local);
    return local;
}

// Returns -EAGAIN if the answer might have to come from a server.
static int describe_at_once(struct operation *operation, int fd) {
    const int flags = operation->flags | AT_EMPTY_PATH;
    const unsigned mask = operation->path.mode;
    struct statx *const status = operation->path.status;
    if (statx(fd, "", flags | AT_STATX_DONT_SYNC, mask, status) < 0) return -EAGAIN;
    if (status->stx_dev_major != 0 || (flags & AT_STATX_DONT_SYNC)) return 0;
    const int local = is_local(operation, fd, status->stx_dev_minor);
    if (local <= 0) return local < 0 ? local : -EAGAIN;
    return result_of(statx(fd, "", flags, mask, status));
}

int brood__native_statx(struct operation *operation) {
    const char *const path = operation->path.name;
    int result = -EAGAIN;
    if ((operation->flags & AT_EMPTY_PATH) && (!path || !*path)) {
        operation->path.name = "";
        if (operation->fd != AT_FDCWD) result = describe_at_once(operation, operation->fd);
    } else {
        const int follow = operation->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0;
        const int fd = brood__open_cached(operation->fd, path, O_PATH | O_CLOEXEC | follow);
        result = fd < 0 ? fd : describe_at_once(operation, fd);
        if (fd >= 0) close(fd);
    }
    return result == -EAGAIN ? native_execute(operation) : result;
}

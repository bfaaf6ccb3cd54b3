#include "path.h"
#include <brood/brood.h>
#include <ctype.h>
#include <errno.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_segment(const char *text, const char *name) {
    const size_t length = strlen(name);
    return strncmp(text, name, length) == 0 && (text[length] == '/' || text[length] == '\0');
}

bool decode_path(char *path, size_t length) {
    char *next = path;
    for (const char *encoded = path, *end = path + length; encoded < end; encoded++) {
        char byte = *encoded;
        if (byte == '%') {
            if (end - encoded < 3 || !isxdigit((unsigned char)encoded[1]) ||
                !isxdigit((unsigned char)encoded[2]))
                return false;
            byte = (char)strtol((const char[]){encoded[1], encoded[2], '\0'}, NULL, 16);
            encoded += 2;
        }
        if (byte == '\0') return false;
        *next++ = byte;
    }
    *next = '\0';
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/'))
        if (slash[0] != '/' || is_segment(slash + 1, "..")) return false;
    return true;
}

static bool is_hidden(const char *path) {
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/'))
        if (slash[1] == '.' && !is_segment(slash + 1, ".") && !is_segment(slash + 1, ".well-known"))
            return true;
    return false;
}

struct opening {
    int root;
    const char *path;
    uint64_t resolve;
};

// The kernel itself refuses any step out of the root, so a link swapped in meanwhile changes
// nothing. O_NONBLOCK keeps a FIFO from waiting for its writer.
static int try_open(void *arg) {
    const struct opening *opening = arg;
    const struct open_how how = {
        .flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS | opening->resolve,
    };
    const long fd = syscall(SYS_openat2, opening->root, opening->path, &how, sizeof how);
    return fd < 0 ? -errno : (int)fd;
}

int open_beneath(int root, const char *path) {
    if (is_hidden(path)) return -ENOENT;
    path += strspn(path, "/");
    struct opening opening = {root, path[0] != '\0' ? path : ".", RESOLVE_CACHED};
    const int fd = try_open(&opening);
    if (fd != -EAGAIN) return fd;
    opening.resolve = 0; // the lookup needs the disk
    return brood_to_thread(try_open, &opening);
}

int open_root(const char *path) {
    const int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) return brood_errors_wrap(-errno, "cannot serve %s", path);
    const int trial = try_open(&(struct opening){root, ".", 0});
    close(trial >= 0 ? trial : root);
    return trial >= 0 ? root : brood_errors_wrap(trial, "cannot serve %s: openat2", path);
}

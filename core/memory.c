#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

// jemalloc's sized calls, which are not NULL if the process has it. The library must not link it:
// Debian's cannot be loaded by dlopen.
extern void *mallocx(size_t size, int flags) __attribute__((weak));
extern void sdallocx(void *block, size_t size, int flags) __attribute__((weak));
enum { JEMALLOC_ZERO = 0x40 };

static brood_allocator host;

void brood_set_allocator(const brood_allocator *allocator) {
    host = allocator ? *allocator : (brood_allocator){0};
}

// jemalloc's own calls do not take a size of zero.
static size_t at_least_one(size_t size) {
    return size ? size : 1;
}

void *brood_allocate(size_t size) {
    if (host.allocate) return host.allocate(host.context, size);
    return mallocx ? mallocx(at_least_one(size), 0) : malloc(at_least_one(size));
}

void *brood__allocate_zeroed(size_t size) {
    if (!host.allocate) return mallocx ? mallocx(size, JEMALLOC_ZERO) : calloc(1, size);
    void *const block = brood_allocate(size);
    return block ? memset(block, 0, size) : NULL;
}

void brood_release(void *block, size_t size) {
    if (!block) return;
    if (host.allocate) {
        host.release(host.context, block, size);
    } else if (mallocx) {
        sdallocx(block, at_least_one(size), 0);
    } else {
        free(block);
    }
}

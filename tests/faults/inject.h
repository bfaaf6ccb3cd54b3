// Makes the library's requests for resources fail on demand, and counts what it holds.
//
// Allocations go through brood_set_allocator(). The rest are caught by the linker's --wrap, which
// is why the program links the static library.
#pragma once
#include <stdbool.h>

enum resource {
    ALLOCATION,
    MAPPING,    // mmap, and the calls that install a guard
    THREAD,     // pthread_create
    RING,       // io_uring's setup, register and enter, and epoll_ctl
    DESCRIPTOR, // eventfd, epoll_create1, pipe2, socket and socketpair
    RESOURCES
};

struct fault {
    enum resource resource;
    unsigned nth; // which request fails, from 1; 0 for none
    bool lasting; // the later ones fail too
};

struct holdings {
    long blocks, bytes, mapped_bytes, threads;
};

// Call while the library holds no memory.
void inject_install(void);

// Starts counting requests afresh.
void inject(struct fault fault);

// Returns whether a request has failed since inject().
bool injected(void);

bool fault_is_lasting(void);

struct holdings holdings(void);

// Reading memory that other threads may be changing, or may have unmapped. The kernel does the
// copy, so a stale pointer gives an error instead of a fault. Safe in a signal handler.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// For one thread at a time.
struct peeker {
    pid_t thread; // names the address space; the process's id stops doing so if main() exits
    bool piped;   // process_vm_readv(2) is refused, as in emulators and some sandboxes
    int pipe[2];
};

// Returns 0, or an error made with brood_fail().
int brood__peeker_open(struct peeker *peeker);
void brood__peeker_close(const struct peeker *peeker);

// Copies at most PIPE_BUF bytes. Returns false if any of them is not mapped.
bool brood__peek(const struct peeker *peeker, void *copy, const void *original, size_t size);

// Copies `*original` to `*copy`.
#define PEEK(peeker, copy, original) brood__peek(peeker, copy, original, sizeof *(copy))

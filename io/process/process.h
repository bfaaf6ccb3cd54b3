// What starting a child and waiting for it share.
#pragma once
#include <brood/process.h>
#include <stdatomic.h>

enum { STANDARD_DESCRIPTORS = 3 };

struct brood_process {
    pid_t id;
    int pidfd;
    bool own_group;
    brood_time grace;
    atomic_int pipes[STANDARD_DESCRIPTORS]; // this process's ends, or -1
};

void brood__process_close_pipes(brood_process *process);

// Fails with -ECHILD, for a child that something else has reaped.
int brood__process_lost(pid_t id);

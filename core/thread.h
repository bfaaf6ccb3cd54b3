// The operating system's threads and CPUs.
#pragma once
#include <pthread.h>
#include <sched.h>

// Starts a named thread that can run on all its runtime's CPUs, with the signals that a host may be
// waiting for blocked. Returns 0 or an error made with brood_fail().
int brood__thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *arg);

// Stores the CPUs that the calling thread may use, or none if the kernel will not say. Returns how
// many it can keep busy, which the cgroup's quota may make fewer.
unsigned brood__cpus_available(cpu_set_t *allowed);

// Binds the calling thread to the `index`th of the allowed CPUs, counting round.
void brood__thread_pin(const cpu_set_t *allowed, unsigned index);

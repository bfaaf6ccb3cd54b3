// Where the I/O layer hands control to the simulator, which sim/ implements. All but the first are
// called only in a simulation.
#pragma once
#include "core/wait.h"

#include <brood/net.h>

// Opens the driver of every worker, given the first. Returns 0 or an error made with brood_fail().
int brood__simulation_open(struct worker *first);

// Stands in for the brood__park() that follows sending a call to the blocking pool.
int brood__simulation_await_pool(struct task *task, abort_hook abort, void *arg);

// Tells of a new socket. Returns it, or -ENOMEM with it closed.
int brood__simulation_add_socket(struct simulation *simulation, int fd, int domain, int type);

// Tells of a new socket pair, or if `type` is 0 a pipe. Returns 0, or -ENOMEM with both closed.
int brood__simulation_add_pair(struct simulation *simulation, const int ends[2], int type);

// Tells of a descriptor that is about to be closed.
void brood__simulation_closing(struct simulation *simulation, int fd);

// These return 0, an error, or NOT_SIMULATED if the kernel must be asked.
enum { NOT_SIMULATED = 1 };
int brood__simulation_listen(struct simulation *simulation, int fd, const struct sockaddr *address,
                             socklen_t length);
int brood__simulation_address(struct simulation *simulation, int fd, bool of_peer,
                              brood_address *address);

// A getaddrinfo() that replaces the system's in a test program, so no query leaves the machine.
//
//     NAME.test   the addresses below, where NAME has a letter for each: 'a' is 127.0.0.1, 'b' is
//                 127.0.0.2, and so on; '6' is ::1
//     hang.test   blocks until resolver_release(), and then is a.test
//     later.test  a temporary failure
//     localhost   is passed to the system, as is no host
//
// Any other name is unknown.
#pragma once
#include <stdatomic.h>

extern atomic_int resolver_calls;
extern atomic_int resolver_hanging;

// Ends every hanging call, and waits until all answers have been freed.
void resolver_release(void);

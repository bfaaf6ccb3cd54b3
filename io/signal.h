// Signal watches for a thread that runs no task. It may open and close one as a task does.
#pragma once
#include <brood/signal.h>

// Returns an eventfd that polls readable when a signal may be pending. Read it, then take one.
int brood__signals_bell(const brood_signals *watch);

// Returns a pending signal, or 0.
int brood__signals_take(brood_signals *watch);

// A batch over the integers from 0 that accounts for every item. A case supplies the work.
#pragma once
#include "tasks.h"

enum { LEDGER_ENDLESS = -1, LEDGER_REMEMBERED = 64 };

struct ledger {
    // Set by the case. Options other than the callbacks and sizes are the case's to set too.
    int count;
    int (*work)(struct ledger *ledger, int item);       // default: succeeds at once
    int (*on_outcome)(struct ledger *ledger, int item); // what the sink returns; default 0
    bool deaf_producer;                                 // it ignores errors from its puts
    brood_batch_options options;
    atomic_int counter; // for `work` to use
    brood_event event;  // likewise

    // Filled in by the run.
    brood_batch_summary summary;
    int produced, sunk, discarded, most_alive;
    atomic_int working, most_working;
    struct {
        brood_outcome outcome; // its pointers are stale
        char message[64];
        int turn; // how many reached the sink before it, or -1 if it was discarded
    } items[LEDGER_REMEMBERED];
    uint64_t unaccounted; // the sum of a hash of each item that has not come back
    unsigned home;
};

// Runs the batch, and checks what must hold of any: each item comes back once, within the bounds,
// with its own result, on the caller's worker, and in order if that was asked.
int ledger_run(struct ledger *ledger);

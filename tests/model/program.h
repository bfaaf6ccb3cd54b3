// Random programs: trees of scopes, groups, queue calls and failures, drawn from a seed.
#pragma once
#include "tasks.h"

enum { MOST_STEPS = 96, QUEUES = 2 };

enum step_kind {
    // Leaves. Each sleeps for `delay`, acts, and sleeps for `rest`.
    STEP_CHECK,
    STEP_FAIL,
    STEP_CANCEL,        // cancels the scope or group that is `choice` levels up
    STEP_MOVE_DEADLINE, // gives that scope or group `timeout` more
    STEP_PUT,           // on queue `choice`, giving up after `timeout`
    STEP_GET,
    // Steps with a body.
    STEP_SEQUENCE,
    STEP_SCOPE,   // with `timeout`, which is a failure if `strict`
    STEP_SHIELD,  // likewise
    STEP_GROUP,   // spawns all but the last of the body, and runs the last
    STEP_TRY,     // swallows a failure
    STEP_FINALLY, // then sleeps for `delay` under a shield, and fails if `strict`
    // Only where the outcome may depend on order.
    STEP_SWALLOW, // swallows cancellation
    STEP_LOCK,    // holds a mutex, giving up on it after `timeout`
    STEP_SELECT,  // a leaf: gets from either queue
    STEP_KINDS
};

struct step {
    enum step_kind kind;
    int id;
    unsigned choice;
    bool strict;
    brood_time delay, rest, timeout;
    brood_group_options group;
    struct step *body, *next;

    // How it went.
    bool ran;
    int result;
    brood_time ended;          // since the program's start
    bool failures[MOST_STEPS]; // by id: the failed steps that the error list named
};

struct program {
    uint64_t seed;
    // Its events fall on different instants of a virtual clock, so order cannot change the outcome,
    // and it uses only what Trio has.
    bool comparable;
    int step_count;
    struct step steps[MOST_STEPS]; // the first is the root
};

void generate_program(struct program *program, uint64_t seed, bool comparable);

// A task that runs the program once, checks the contract at every step and notes the outcomes.
int run_program(void *program);

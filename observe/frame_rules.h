// Finding a frame's caller, from the .eh_frame tables that compilers emit (DWARF 5, section 6.4,
// and the Linux Standard Base, chapter 10). Takes no lock, and is safe in a signal handler.
//
// The C library's backtrace() can only walk the calling thread's stack, and faults on a stack that
// is changing or damaged. These rules let observe/unwind.c walk any stack without touching it.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// DWARF's numbers for the registers that a backtrace needs.
#if defined(__x86_64__)
enum { REGISTER_FRAME = 6, REGISTER_STACK = 7, REGISTER_RETURN = 16 };
#else
enum { REGISTER_FRAME = 29, REGISTER_RETURN = 30, REGISTER_STACK = 31 };
#endif

// Where the caller's value of a register is.
struct register_rule {
    enum {
        RULE_UNCHANGED,
        RULE_AT_CFA,    // in memory, at `offset` from the canonical frame address
        RULE_AT_FRAME,  // in memory, at `offset` from the frame pointer
        RULE_UNDEFINED, // for the return address: this is the outermost frame
        RULE_UNSUPPORTED,
    } kind;
    int32_t offset;
};

struct frame_rules {
    // The canonical frame address, which is the caller's stack pointer, is a register plus an
    // offset, or with `indirect` the word stored there.
    unsigned base;
    int32_t offset;
    bool indirect;
    struct register_rule frame, return_address;
    uintptr_t function; // where the code that the table entry covers begins
};

// Finds the rules in force at an instruction. Returns false if no loaded object has any.
bool brood__frame_rules(uintptr_t address, struct frame_rules *rules);

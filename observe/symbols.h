// Names for code addresses, from the symbol tables of the loaded files. Unlike dladdr(3), it knows
// static functions, and does not take the loader's lock, which a stuck task may hold.
#pragma once
#include <stddef.h>
#include <stdint.h>

// The tables read so far. All zero is empty. For one thread at a time.
struct symbols {
    struct symbol_table *tables;
};

// Its strings last as long as the tables.
struct place {
    const char *function;  // NULL if the file is stripped, unreadable or has been replaced
    const char *file;      // NULL if the address is in none
    uintptr_t in_function; // the offset from the function's start
    uintptr_t in_file;     // what addr2line takes
};

struct place brood__symbols_find(struct symbols *symbols, uintptr_t address);

// Returns the name of the function at `address`, or failing that "FILE+OFFSET" written to `buffer`.
const char *brood__symbols_name(struct symbols *symbols, uintptr_t address, char *buffer,
                                size_t size);

// For whoever keeps tables for long: a plugin is often loaded just where an earlier one was.
void brood__symbols_drop_unloaded(struct symbols *symbols);

void brood__symbols_free(struct symbols *symbols);

// A directory's entries in the file system's order, without "." and "..".
//
// brood_directory_read() never risks holding up a worker, so it asks a pool thread, and that trip
// takes longer than listing a cached directory. This program has no one waiting on its workers, so
// it lists in place for as long as listings are quick.
#pragma once

struct entries;

struct entry {
    const char *name; // valid until the next call
    int type;         // DT_REG, DT_DIR and so on, but never DT_UNKNOWN
};

// Keeps the file that `fd` is open on out of every listing. Call it before the first.
void entries_leave_out(int fd);

// Takes over an open directory.
struct entries *entries_open(int directory);

// Returns 1, 0 at the end, or an error.
int entries_next(struct entries *entries, struct entry *entry);

void entries_close(struct entries *entries);

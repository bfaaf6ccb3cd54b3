// The parser for the lines of a checksum list. It does no I/O and allocates nothing.
#pragma once
#include "algorithm.h"

enum checklist_line { CHECKLIST_ENTRY, CHECKLIST_BLANK, CHECKLIST_MALFORMED };

struct checklist_entry {
    enum algorithm algorithm;
    struct sum sum;
    const char *name;    // inside the line, without escapes, not empty
    const char *problem; // what is wrong with a malformed line
};

// Parses a line without its ending, and may overwrite it. Comments count as blank. The forms are
//
//     HEX  NAME     HEX *NAME     HEX NAME     TAG (NAME) = HEX     TAG(NAME)= HEX
//
// and a backslash before any of them says that NAME holds the escapes \\, \n or \r.
enum checklist_line checklist_parse(char *line, struct checklist_entry *entry);

// What the harness's own files share.
#pragma once
#include "support.h"

// Doubles as the exit status of an isolated case.
enum outcome { PASSED = 0, FAILED = 1, SKIPPED = 77 };

// Returns how the checks since the last call went.
enum outcome take_outcome(void);

// Prints the last test_note(), if there is one.
void print_note(void);

// Removes the running case's directory and frees its paths.
void remove_test_files(void);

// A brood_log_fn that keeps lines for test_logged() until forget_log().
void keep_log_line(void *context, const char *line);
void forget_log(void);

// Stops the program, naming the case, unless watchdog_stop() comes in time.
void watchdog_start(const char *name);
void watchdog_stop(void);

// Returns `body(arg)` as run in a child process; or, given `aborts_with`, whether it died so.
enum outcome run_in_child(enum outcome (*body)(const void *arg), const void *arg,
                          const char *aborts_with);

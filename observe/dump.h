// Task dumps, for the rest of the library.
#pragma once
#include <brood/dump.h>

struct printer;
struct snapshot;

// Passes each line of a dump to `emit`. Any thread, in a task or not. Returns 0 or an error made
// with brood_fail().
int brood__dump(const struct brood_runtime *runtime, brood_dump_format format, brood_log_fn emit,
                void *context);

struct dump {
    const struct snapshot *snapshot;
    struct printer *printer;
};

void brood__dump_text(struct dump *dump);
void brood__dump_json(struct dump *dump);

const char *brood__policy_name(brood_policy policy);

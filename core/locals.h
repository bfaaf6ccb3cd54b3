// Task-local values: an immutable, counted table that a task shares with the tasks it spawns.
#pragma once

struct locals;

// Both ignore NULL.
struct locals *brood__locals_retain(struct locals *locals);
void brood__locals_release(struct locals *locals);

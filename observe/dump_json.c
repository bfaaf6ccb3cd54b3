// A snapshot as one JSON object, in lines short enough for a log. docs/debugging.md has the fields.
#include "observe/dump.h"
#include "observe/printer.h"
#include "observe/snapshot.h"

#include <inttypes.h>

static void print_address(struct printer *printer, const char *key, const void *address) {
    if (address) brood__print(printer, ", \"%s\": \"%p\"", key, address);
}

static void print_seconds(struct printer *printer, const char *key, brood_time duration) {
    brood__print(printer, ", \"%s\": ", key);
    brood__print_seconds(printer, duration);
}

static void print_text(struct printer *printer, const char *key, const char *text) {
    brood__print(printer, ", \"%s\": ", key);
    brood__print_string(printer, text);
}

static void print_flag(struct printer *printer, const char *key, bool flag) {
    brood__print(printer, ", \"%s\": %s", key, flag ? "true" : "false");
}

static void print_limits(const struct dump *dump, const struct limits *limits) {
    if (limits->deadline != BROOD_FOREVER)
        print_seconds(dump->printer, "deadline_in", time_until(dump->snapshot, limits->deadline));
    print_flag(dump->printer, "cancelled", limits->cancelled);
    print_flag(dump->printer, "shielded", limits->shielded);
}

static void print_activity(const struct dump *dump, const struct task_record *task) {
    static const char *const names[] = {
        [ACTIVITY_RUNNING] = "running", [ACTIVITY_READY] = "ready", [ACTIVITY_WAITING] = "waiting"};
    struct printer *const printer = dump->printer;
    print_text(printer, "state", names[task->activity]);
    if (task->activity != ACTIVITY_READY)
        print_seconds(printer, "for", time_since(dump->snapshot, task->since));
    if (task->system_call != NO_SYSTEM_CALL)
        brood__print(printer, ", \"system_call\": %ld", task->system_call);
    if (task->waiting_for) print_text(printer, "waits_on", task->waiting_for);
    print_address(printer, "object", task->object);
    if (task->holder) print_address(printer, "held_by", task->holder->address);
    if (task->descriptor != NO_DESCRIPTOR) brood__print(printer, ", \"fd\": %d", task->descriptor);
    if (task->wakes_at != BROOD_FOREVER)
        print_seconds(printer, "wakes_in", time_until(dump->snapshot, task->wakes_at));
}

static void print_frame(struct printer *printer, uintptr_t address, bool last) {
    const struct place place = brood__symbols_find(&printer->symbols, address);
    brood__print(printer, " {\"address\": \"%#" PRIxPTR "\"", address);
    print_text(printer, "function", place.function);
    print_text(printer, "file", place.file);
    brood__print(printer, ", \"offset\": \"%#" PRIxPTR "\"}%s", place.in_file, last ? "" : ",");
    brood__print_end_line(printer);
}

static void open_task(void *context, const struct task_record *task, size_t depth) {
    (void)depth;
    const struct dump *const dump = context;
    struct printer *const printer = dump->printer;
    char buffer[128];
    brood__print(printer, "{\"task\": \"%p\"", (const void *)task->address);
    print_text(printer, "name", task->name);
    print_text(
        printer, "function",
        brood__symbols_name(&printer->symbols, (uintptr_t)task->function, buffer, sizeof buffer));
    brood__print(printer, ", \"worker\": %u", task->worker);
    print_activity(dump, task);
    print_limits(dump, &task->limits);
    brood__print(printer, ", \"backtrace\": [");
    brood__print_end_line(printer);
    for (size_t i = 0; i < task->depth; i++) {
        print_frame(printer, dump->snapshot->frames.items[task->first_frame + i],
                    i + 1 == task->depth);
    }
    brood__print(printer, "], \"groups\": [");
    brood__print_end_line(printer);
}

static void open_group(void *context, const struct group_record *group, size_t depth) {
    (void)depth;
    const struct dump *const dump = context;
    struct printer *const printer = dump->printer;
    brood__print(printer, "{\"group\": \"%p\"", (const void *)group->address);
    print_text(printer, "policy", brood__policy_name(group->policy));
    brood__print(printer, ", \"limit\": %u, \"not_started\": %" PRId64, group->limit,
                 group_unstarted(group));
    print_limits(dump, &group->limits);
    brood__print(printer, ", \"tasks\": [");
    brood__print_end_line(printer);
}

static void close_either(void *context, bool last) {
    const struct dump *const dump = context;
    brood__print(dump->printer, "]}%s", last ? "" : ",");
    brood__print_end_line(dump->printer);
}

void brood__dump_json(struct dump *dump) {
    const struct snapshot *const snapshot = dump->snapshot;
    struct printer *const printer = dump->printer;
    brood__print(printer, "{\"workers\": [");
    brood__print_end_line(printer);
    for (size_t i = 0; i < snapshot->workers.count; i++) {
        const struct worker_record *const worker = &snapshot->workers.items[i];
        brood__print(printer, "{\"worker\": %zu, \"started\": %zu, \"not_started\": %u", i,
                     worker->tasks, worker->unstarted);
        print_flag(printer, "asleep", worker->asleep);
        print_address(printer, "running", worker->current);
        brood__print(printer, "}%s", i + 1 < snapshot->workers.count ? "," : "");
        brood__print_end_line(printer);
    }
    brood__print(printer, "], \"tasks\": [");
    brood__print_end_line(printer);
    const struct visitor visitor = {open_task, open_group, close_either};
    brood__snapshot_visit(snapshot, &visitor, dump);
    close_either(dump, true);
}

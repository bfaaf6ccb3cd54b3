// A snapshot as an indented tree, for people.
#include "observe/dump.h"
#include "observe/printer.h"
#include "observe/snapshot.h"

#include <inttypes.h>

enum { DEPTH_SHOWN = 40 }; // indenting further would make a deep tree's dump quadratic

static int indent_at(size_t depth) {
    return 2 * (int)(depth < DEPTH_SHOWN ? depth : DEPTH_SHOWN);
}

static void print_timed(struct printer *printer, const char *words, brood_time duration) {
    brood__print(printer, "%s ", words);
    brood__print_duration(printer, duration);
}

static void print_limits(const struct dump *dump, const struct limits *limits) {
    if (limits->cancelled) {
        brood__print(dump->printer, "; cancelled");
    } else if (limits->deadline < dump->snapshot->now) {
        print_timed(dump->printer, "; past its deadline by",
                    time_since(dump->snapshot, limits->deadline));
    } else if (limits->deadline != BROOD_FOREVER) {
        print_timed(dump->printer, "; deadline in", time_until(dump->snapshot, limits->deadline));
    }
    if (limits->shielded) brood__print(dump->printer, "; shielded");
}

static void print_wait(const struct dump *dump, const struct task_record *task) {
    struct printer *const printer = dump->printer;
    brood__print(printer, "waiting on ");
    brood__print_escaped(printer, task->waiting_for);
    if (task->object) brood__print(printer, " %p", task->object);
    if (task->descriptor != NO_DESCRIPTOR) brood__print(printer, " (fd %d)", task->descriptor);
    print_timed(printer, " for", time_since(dump->snapshot, task->since));
    if (task->wakes_at != BROOD_FOREVER)
        print_timed(printer, "; wakes in", time_until(dump->snapshot, task->wakes_at));
    if (task->holder) {
        brood__print(printer, "; held by task %p ", (const void *)task->holder->address);
        brood__print_task(printer, task->holder->name, task->holder->function);
    }
}

static void print_task(void *context, const struct task_record *task, size_t depth) {
    const struct dump *const dump = context;
    struct printer *const printer = dump->printer;
    brood__print(printer, "%*stask %p ", indent_at(depth), "", (const void *)task->address);
    brood__print_task(printer, task->name, task->function);
    brood__print(printer, " on worker %u: ", task->worker);
    if (task->activity == ACTIVITY_WAITING) {
        print_wait(dump, task);
    } else if (task->activity == ACTIVITY_READY) {
        brood__print(printer, "ready");
    } else {
        print_timed(printer, "running for", time_since(dump->snapshot, task->since));
        if (task->system_call != NO_SYSTEM_CALL)
            brood__print(printer, ", blocked in system call %ld", task->system_call);
    }
    print_limits(dump, &task->limits);
    brood__print_end_line(printer);
    if (task->depth) {
        brood__print_frames(printer, indent_at(depth) + 4,
                            &dump->snapshot->frames.items[task->first_frame], task->depth);
    }
}

static void print_group(void *context, const struct group_record *group, size_t depth) {
    const struct dump *const dump = context;
    struct printer *const printer = dump->printer;
    brood__print(printer, "%*sgroup %p (%s", indent_at(depth), "", (const void *)group->address,
                 brood__policy_name(group->policy));
    if (group->limit) brood__print(printer, ", limit %u", group->limit);
    brood__print(printer, "): %zu started", group->started);
    if (group_unstarted(group))
        brood__print(printer, ", %" PRId64 " not started", group_unstarted(group));
    print_limits(dump, &group->limits);
    brood__print_end_line(printer);
}

void brood__dump_text(struct dump *dump) {
    const struct snapshot *const snapshot = dump->snapshot;
    struct printer *const printer = dump->printer;
    brood__print(printer, "task dump: %zu started", snapshot->tasks.count);
    brood__print_end_line(printer);
    for (size_t i = 0; i < snapshot->workers.count; i++) {
        const struct worker_record *const worker = &snapshot->workers.items[i];
        brood__print(printer, "worker %zu: %zu started, %u not started; ", i, worker->tasks,
                     worker->unstarted);
        if (worker->current) {
            brood__print(printer, "running task %p", (const void *)worker->current);
        } else {
            brood__print(printer, worker->asleep ? "asleep" : "between tasks");
        }
        brood__print_end_line(printer);
    }
    const struct visitor visitor = {.enter_task = print_task, .enter_group = print_group};
    brood__snapshot_visit(snapshot, &visitor, dump);
}

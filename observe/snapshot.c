// Everything that a worker writes is peeked at, and may be torn or stale: no value is trusted to be
// a valid pointer or index, and no list to end.
#include "observe/snapshot.h"

#include "core/mutex.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { ATTEMPTS = 4, POOLS_MAX = 32, SLABS_MAX = 1 << 22, SCOPES_MAX = 1 << 20 };
enum { TASK_AREA_SIZE = sizeof(struct task) + (STACK_TOP_OFFSETS + 1) * CACHE_LINE };

struct census {
    struct snapshot *snapshot;
    struct peeker peeker;
    const struct worker *worker; // the one being read
    ARRAY(struct slab) slabs;    // copies
};

#define KEEP(census, array, item) ((census)->snapshot->incomplete |= !ARRAY_PUSH(array, item))

void brood__snapshot_name(const struct peeker *peeker, const struct task *copy,
                          struct task_record *record) {
    struct order order;
    record->function = copy->job.fn;
    record->name[0] = '\0';
    if (!copy->order || !PEEK(peeker, &order, copy->order)) return;
    record->function = order.job.fn;
    memcpy(record->name, order.name, sizeof record->name - 1);
    record->name[sizeof record->name - 1] = '\0';
}

// A byte that was a bool when it was last a valid one.
static bool is_set(const bool *flag) {
    return *(const unsigned char *)flag != 0;
}

static void add_limits(struct limits *inner, const struct scope *scope) {
    if (inner->shielded) return;
    const brood_time deadline = load_relaxed(&scope->deadline);
    if (deadline > SCOPE_CANCELLED) inner->deadline = time_min(inner->deadline, deadline);
    inner->cancelled |= is_set(&scope->cancelled);
    inner->shielded = is_set(&scope->shielded);
}

static void read_group(struct census *census, const struct group *address) {
    struct group group;
    if (!PEEK(&census->peeker, &group, address)) return;
    const struct group_record record = {
        .address = address,
        .opener_index = census->snapshot->tasks.count,
        .limit = group.limit,
        .policy = group.policy & 3,
        .members = (int64_t)((uint64_t)group.balance + load_relaxed(&group.remote_spawns) -
                             load_relaxed(&group.remote_ends)),
        .limits.deadline = BROOD_FOREVER,
    };
    KEEP(census, &census->snapshot->groups, record);
}

// Walks from the task's innermost scope to its root. Each scope counts towards the group or task
// just inside it; linking the tree passes that on to the outer groups' members.
static void read_scopes(struct census *census, const struct task *copy, struct task_record *task) {
    struct snapshot *const snapshot = census->snapshot;
    const size_t first_group = snapshot->groups.count;
    const struct scope *address = copy->scope;
    struct scope scope;
    for (unsigned i = 0; i < SCOPES_MAX && PEEK(&census->peeker, &scope, address); i++) {
        if (scope.task != task->address) return;
        if (scope.kind == SCOPE_GROUP)
            read_group(census, container_of(address, struct group, scope));
        const size_t groups = snapshot->groups.count;
        add_limits(groups > first_group ? &snapshot->groups.items[groups - 1].limits
                                        : &task->limits,
                   &scope);
        if (scope.kind == SCOPE_TASK_ROOT) return;
        address = scope.parent;
    }
}

static void read_wait(const struct peeker *peeker, const struct task *copy,
                      struct task_record *task) {
    task->activity = ACTIVITY_WAITING;
    task->since = copy->parked_at;
    task->waiting_for = copy->waiting_for;
    if (copy->descriptor >= 0) task->descriptor = copy->descriptor;
    struct mutex mutex;
    struct timer timer;
    if (strcmp(task->waiting_for, "group") == 0) {
        task->object = copy->scope;
    } else if (strcmp(task->waiting_for, "sleep") == 0) {
        if (PEEK(peeker, &timer, copy->abort_arg) && timer_running(&timer))
            task->wakes_at = timer.deadline;
    } else if (copy->abort == brood__wait_abort) {
        task->object = copy->waiting_on;
        if (strcmp(task->waiting_for, "mutex") == 0 && PEEK(peeker, &mutex, task->object))
            task->holder_identity = load_relaxed(&mutex.holder);
    }
}

// Whether a pointer is into a loaded file, as every true `waiting_for` is.
static bool is_literal(const char *text) {
    struct dl_find_object object;
    return _dl_find_object((void *)text, &object) == 0;
}

// Fills in the task's activity and backtrace. Returns false if it changed meanwhile.
static bool read_activity(const struct census *census, const struct task *copy,
                          struct task_record *task, struct sample *sample) {
    const struct peeker *const peeker = &census->peeker;
    const struct task *current = NULL;
    PEEK(peeker, &current, &census->worker->current);
    if (current == task->address) {
        task->activity = ACTIVITY_RUNNING;
        PEEK(peeker, &task->since, &census->worker->ticked_at);
        return brood__sample(peeker, census->worker, current, sample);
    }
    if (task_parked(copy) && is_literal(copy->waiting_for)) read_wait(peeker, copy, task);
    const struct context *const context = &copy->context;
    const struct registers registers = {.instruction = (uintptr_t)context->resume_at - 1,
                                        .stack = (uintptr_t)context->stack_pointer,
                                        .frame = (uintptr_t)context->frame_pointer};
    brood__unwind(peeker, registers, &sample->backtrace);
    struct context after;
    return PEEK(peeker, &after, &task->address->context) &&
           after.stack_pointer == context->stack_pointer && after.resume_at == context->resume_at;
}

// An idle stack's task is out of the scope tree. So is one that is moving, but that is untidy.
static bool is_alive(const struct peeker *peeker, const struct task *address,
                     const struct task *copy) {
    const struct link *link = NULL;
    return is_set(&copy->untidy) || task_parked(copy) ||
           (PEEK(peeker, &link, copy->root.sibling.referrer) && link == &address->root.sibling);
}

// Makes `census->worker` the task's, which after a move is not its stack's. Returns its index.
static unsigned find_worker(struct census *census, const struct task *copy) {
    const struct brood_runtime *const runtime = census->snapshot->runtime;
    const uintptr_t index =
        ((uintptr_t)copy->worker - (uintptr_t)runtime->workers) / sizeof *runtime->workers;
    if (index < runtime->config.workers) census->worker = &runtime->workers[index];
    return (unsigned)(census->worker - runtime->workers);
}

static void read_task(struct census *census, const struct task *address) {
    struct snapshot *const snapshot = census->snapshot;
    struct task copy;
    struct task_record task;
    struct sample sample;
    bool steady = false;
    for (unsigned attempt = 0; attempt < ATTEMPTS && !steady; attempt++) {
        if (!PEEK(&census->peeker, &copy, address) || !is_alive(&census->peeker, address, &copy))
            return;
        task = (struct task_record){.address = address,
                                    .group = copy.job.group,
                                    .worker = find_worker(census, &copy),
                                    .identity = copy.identity,
                                    .limits.deadline = BROOD_FOREVER,
                                    .activity = ACTIVITY_READY,
                                    .descriptor = NO_DESCRIPTOR,
                                    .wakes_at = BROOD_FOREVER};
        brood__snapshot_name(&census->peeker, &copy, &task);
        sample.system_call = NO_SYSTEM_CALL;
        steady = read_activity(census, &copy, &task, &sample);
    }
    task.system_call = sample.system_call;
    task.first_frame = snapshot->frames.count;
    for (unsigned i = 0; steady && i < sample.backtrace.depth; i++)
        KEEP(census, &snapshot->frames, sample.backtrace.frames[i]);
    task.depth = snapshot->frames.count - task.first_frame;
    read_scopes(census, &copy, &task);
    KEEP(census, &snapshot->tasks, task);
}

// Returns the task near the end of a slab's cell, or NULL. It is known by pointing at itself.
static NOINLINE const struct task *find_task(const struct peeker *peeker, const char *cell_end) {
    uintptr_t words[TASK_AREA_SIZE / sizeof(uintptr_t)];
    const char *const start = cell_end - sizeof words;
    if (!PEEK(peeker, &words, start)) return NULL;
    for (size_t i = sizeof words / sizeof *words; i-- > 0;) {
        const char *const task = start + i * sizeof *words - offsetof(struct task, root.task);
        if (words[i] == (uintptr_t)task) return (const void *)task;
    }
    return NULL;
}

// Adds a list's slabs to the census. Returns false if the list changed under it.
static bool read_slab_list(struct census *census, struct link *const *referrer) {
    const struct link *link = NULL;
    PEEK(&census->peeker, &link, referrer);
    while (link) {
        struct slab slab;
        if (!PEEK(&census->peeker, &slab, container_of(link, struct slab, link)) ||
            slab.link.referrer != referrer || census->slabs.count == SLABS_MAX) {
            return false;
        }
        KEEP(census, &census->slabs, slab);
        referrer = &link->next;
        link = slab.link.next;
    }
    return true;
}

static int compare_slabs(const void *left, const void *right) {
    const uintptr_t first = (uintptr_t)((const struct slab *)left)->base;
    const uintptr_t second = (uintptr_t)((const struct slab *)right)->base;
    return (first < second) - (first > second); // the kernel maps downwards, so oldest first
}

// Slabs move between a pool's two lists. Whatever several passes find is taken, once each.
static void read_pool(struct census *census, const struct stack_pool *pool, size_t stack_size) {
    census->slabs.count = 0;
    for (unsigned attempt = 0, whole = 0; attempt < 2 * ATTEMPTS && whole < 2; attempt++) {
        const bool roomy = read_slab_list(census, &pool->roomy_slabs);
        whole += read_slab_list(census, &pool->full_slabs) && roomy;
    }
    struct slab *const slabs = census->slabs.items;
    if (!slabs) return;
    qsort(slabs, census->slabs.count, sizeof *slabs, compare_slabs);
    for (size_t i = 0; i < census->slabs.count; i++) {
        if (i > 0 && slabs[i].base == slabs[i - 1].base) continue;
        for (unsigned cell = 0; cell < slabs[i].count && cell < 64; cell++) {
            if (slabs[i].cold >> cell & 1) continue;
            const char *const end = slabs[i].base + (cell + 1) * stack_cell_size(stack_size);
            const struct task *const task = find_task(&census->peeker, end);
            if (task) read_task(census, task);
        }
    }
}

static void read_worker(struct census *census, const struct worker *worker) {
    struct worker_record record = {.asleep = load_relaxed(&worker->asleep),
                                   .unstarted =
                                       (unsigned)time_max(deque_length(&worker->deque), 0)};
    PEEK(&census->peeker, &record.current, &worker->current);
    KEEP(census, &census->snapshot->workers, record);

    const struct stack_pool *pool = &worker->stacks;
    struct stack_pool copy;
    for (unsigned i = 0; i < POOLS_MAX && pool && PEEK(&census->peeker, &copy, pool); i++) {
        census->worker = worker;
        read_pool(census, pool, copy.stack_size);
        pool = copy.next;
    }
}

// A simulated clock is only to be had from the workers.
static brood_time read_clock(const struct census *census) {
    const struct brood_runtime *const runtime = census->snapshot->runtime;
    if (runtime->config.driver != BROOD_DRIVER_SIMULATED) return clock_monotonic();
    brood_time latest = 0;
    for (unsigned i = 0; i < runtime->config.workers; i++) {
        brood_time now = 0;
        PEEK(&census->peeker, &now, &runtime->workers[i].now);
        latest = time_max(latest, now);
    }
    return latest;
}

int brood__snapshot_take(struct snapshot *snapshot, const struct brood_runtime *runtime) {
    *snapshot = (struct snapshot){.runtime = runtime};
    struct census census = {.snapshot = snapshot};
    const int result = brood__peeker_open(&census.peeker);
    if (result < 0) return result;
    for (unsigned i = 0; i < runtime->config.workers; i++)
        read_worker(&census, &runtime->workers[i]);
    snapshot->now = read_clock(&census);

    struct scope top = {.deadline = BROOD_FOREVER};
    PEEK(&census.peeker, &top, &runtime->group.scope);
    snapshot->top.limits.deadline = BROOD_FOREVER;
    add_limits(&snapshot->top.limits, &top);
    brood__peeker_close(&census.peeker);
    ARRAY_FREE(&census.slabs);
    if (!snapshot->incomplete && brood__snapshot_link(snapshot)) return 0;
    return brood_fail(-ENOMEM, "out of memory for a task dump");
}

void brood__snapshot_free(struct snapshot *snapshot) {
    ARRAY_FREE(&snapshot->workers);
    ARRAY_FREE(&snapshot->tasks);
    ARRAY_FREE(&snapshot->groups);
    ARRAY_FREE(&snapshot->frames);
}

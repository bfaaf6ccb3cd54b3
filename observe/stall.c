#include "observe/stall.h"

#include "observe/snapshot.h"

static struct posture posture_of(const struct peeker *peeker, const struct worker *worker) {
    struct posture posture = {.tasks_started = load_relaxed(&worker->counters.tasks_started)};
    if (load_relaxed(&worker->asleep)) return posture;
    PEEK(peeker, &posture.current, &worker->current);
    PEEK(peeker, &posture.ticked_at, &worker->ticked_at);
    return posture;
}

static bool same_posture(struct posture left, struct posture right) {
    return left.current == right.current && left.ticked_at == right.ticked_at &&
           left.tasks_started == right.tasks_started;
}

// Returns false if the task let go before it could be sampled.
static bool report_stall(const struct peeker *peeker, const struct worker *worker,
                         const struct vigil *vigil, struct printer *printer) {
    const struct task *const task = vigil->posture.current;
    struct task copy;
    struct task_record record;
    struct sample sample;
    if (!PEEK(peeker, &copy, task)) return false;
    brood__snapshot_name(peeker, &copy, &record);
    if (!brood__sample(peeker, worker, task, &sample) ||
        !same_posture(posture_of(peeker, worker), vigil->posture)) {
        return false;
    }
    brood__print(printer, "stall: task %p ", (const void *)task);
    brood__print_task(printer, record.name, record.function);
    brood__print(printer, " has held worker %u for ", worker->index);
    brood__print_duration(printer, clock_monotonic() - vigil->since);
    if (sample.system_call != NO_SYSTEM_CALL)
        brood__print(printer, ", blocked in system call %ld", sample.system_call);
    brood__print_end_line(printer);
    brood__print_frames(printer, 4, sample.backtrace.frames, sample.backtrace.depth);
    return true;
}

static void check_worker(const struct peeker *peeker, const struct worker *worker,
                         struct vigil *vigil, struct printer *printer) {
    // The clock is read on both sides, so that a pause of this thread is not taken for a stall.
    const brood_time held = clock_monotonic() - vigil->since;
    const struct posture posture = posture_of(peeker, worker);
    if (same_posture(posture, vigil->posture)) {
        if (posture.current && !vigil->reported && held >= worker->runtime->config.stall_limit)
            vigil->reported = report_stall(peeker, worker, vigil, printer);
        return;
    }
    if (vigil->reported) {
        brood__print(printer, "stall over: worker %u was held for about ", worker->index);
        brood__print_duration(printer, held);
        brood__print_end_line(printer);
    }
    *vigil = (struct vigil){.posture = posture, .since = clock_monotonic()};
}

void brood__stalls_check(const struct brood_runtime *runtime, struct vigil *vigils,
                         struct printer *printer) {
    struct peeker peeker;
    if (brood__peeker_open(&peeker) < 0) { // no descriptor for now
        brood_errors_clear();
        return;
    }
    for (unsigned i = 0; i < runtime->config.workers; i++)
        check_worker(&peeker, &runtime->workers[i], &vigils[i], printer);
    brood__peeker_close(&peeker);
    brood__symbols_free(&printer->symbols);
}

#include "observe/recorder.h"

#include "core/wait.h"

#include <string.h>

static void histogram_add(struct histogram *histogram, brood_time duration) {
    const uint64_t whole_units = duration > 0 ? (uint64_t)(duration - 1) / BROOD_US(1) : 0;
    const int bucket = whole_units ? 64 - __builtin_clzll(whole_units) : 0;
    count_up(&histogram->buckets[time_min(bucket, BROOD_HISTOGRAM_BUCKETS - 1)], 1);
    count_up(&histogram->total, duration);
}

static void histogram_read(const struct histogram *histogram, brood_histogram *sum) {
    for (size_t i = 0; i < BROOD_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += load_relaxed(&histogram->buckets[i]);
    // With many tasks ready at once, centuries of delay add up in months. It then starts again.
    sum->total = (brood_time)(((uint64_t)sum->total + load_relaxed(&histogram->total)) & INT64_MAX);
}

void brood__recorder_read(const struct recorder *recorder, brood_stats *stats) {
    histogram_read(&recorder->delays, &stats->delays);
    histogram_read(&recorder->turns, &stats->turns);
}

// `task` is the one that the event concerns, or NULL.
static void trace(const struct recorder *recorder, struct task *task, struct event *event) {
    if (task) {
        event->task = brood__task_identity(task);
        event->function = task->order->job.fn;
        memcpy(event->name, task->order->name, sizeof event->name);
    }
    event_ring_push(recorder->ring, event);
}

static void end_run(struct recorder *recorder, brood_time now, enum ending ending, int result) {
    struct task *const task = recorder->running;
    recorder->running = NULL;
    if (!recorder->ring) return;
    trace(recorder, task,
          &(struct event){.kind = EVENT_RUN,
                          .ending = (uint8_t)ending,
                          .number = result,
                          .began = recorder->run_began,
                          .ended = now,
                          .delay = recorder->run_delay,
                          .what = task->waiting_for});
}

static void end_wait(const struct recorder *recorder, struct task *task, brood_time ready_at) {
    const brood_time began = task->waiting_since;
    task->waiting_since = 0;
    task->ready_since = time_max(ready_at, began);
    if (!recorder->ring) return;
    trace(recorder, task,
          &(struct event){.kind = EVENT_WAIT,
                          .ending = task->aborted ? ENDING_CANCELLED : ENDING_WOKEN,
                          .began = began,
                          .ended = task->ready_since,
                          .what = task->waiting_for});
}

static void suspend(struct recorder *recorder, struct task *task, brood_time now) {
    const bool parked = task->state == TASK_PARKED;
    if (parked) {
        task->state = TASK_PARKED_RECORDED;
        task->waiting_since = now;
    } else {
        task->ready_since = now;
    }
    end_run(recorder, now, parked ? ENDING_WAIT : ENDING_YIELD, 0);
}

static void resume(struct recorder *recorder, struct task *task, brood_time now) {
    if (task->waiting_since) end_wait(recorder, task, now); // a joiner, switched to without a wake
    if (!task->order) task->ready_since = ((const struct order *)task->job.arg)->dispatched_at;
    recorder->running = task;
    recorder->run_began = now;
    recorder->run_delay = now - task->ready_since;
    if (recorder->measuring) histogram_add(&recorder->delays, recorder->run_delay);
}

void brood__record_switch(struct worker *worker, struct task *next) {
    struct recorder *const recorder = worker->recorder;
    const brood_time now = clock_monotonic();
    if (recorder->running) suspend(recorder, recorder->running, now);
    if (next) {
        if (!recorder->turn_began) recorder->turn_began = now;
        resume(recorder, next, now);
    } else {
        if (recorder->measuring) histogram_add(&recorder->turns, now - recorder->turn_began);
        recorder->turn_began = 0;
    }
}

void brood__record_end(struct worker *worker, int result) {
    struct recorder *const recorder = worker->recorder;
    end_run(recorder, recorder->ring ? clock_monotonic() : 0, ENDING_RETURN, result);
}

// When the task could have run, had its worker been free to notice. The kernel does not say when
// I/O ended, so that counts from now.
static brood_time wake_due_at(const struct task *task) {
    const brood_time now = clock_monotonic();
    if (task->aborted) return now;
    if (task->wake_sent_at > task->waiting_since) return task->wake_sent_at;
    if (task->worker->simulation || strcmp(task->waiting_for, "sleep") != 0) return now;
    return time_min(((const struct timer *)task->abort_arg)->deadline, now);
}

void brood__record_wake(struct task *task) {
    end_wait(task->worker->recorder, task, wake_due_at(task));
}

static void trace_instant(const struct recorder *recorder, struct task *task, struct event event) {
    if (!recorder->ring) return;
    event.began = event.ended = clock_monotonic();
    trace(recorder, task, &event);
}

void brood__record_steal(struct worker *thief, const struct worker *victim, size_t count) {
    trace_instant(
        thief->recorder, NULL,
        (struct event){.kind = EVENT_STEAL, .victim = victim->index, .number = (int64_t)count});
}

void brood__record_cancel(const struct scope *scope, bool expired) {
    trace_instant(scope->worker->recorder, scope->task,
                  (struct event){.kind = expired ? EVENT_EXPIRY : EVENT_CANCEL});
}

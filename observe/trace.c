// The file is an array with one whole event on each line. Viewers do without its closing bracket,
// so the trace of a program that was killed still opens.
//
// It is written without stdio, whose buffer a forked child would flush a second time.
#include "observe/trace.h"

#include "core/memory.h"
#include "observe/printer.h"
#include "observe/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { BUFFER_SIZE = 64 << 10, SHARERS_MAX = 1000 };

struct trace {
    const struct brood_runtime *runtime;
    brood_log_fn log;
    void *log_context;
    char path[PATH_MAX];
    int file;
    pid_t process;
    brood_time origin;
    uint64_t size; // of the file and the buffer
    int64_t lost;
    int error; // the errno that ended the writing
    struct printer printer;
    size_t buffered;
    char buffer[BUFFER_SIZE];
    struct event_ring rings[];
};

static size_t trace_size(const struct brood_runtime *runtime) {
    return sizeof(struct trace) + runtime->config.workers * sizeof(struct event_ring);
}

static void flush(struct trace *trace) {
    for (size_t done = 0; done < trace->buffered && !trace->error;) {
        const ssize_t written = write(trace->file, trace->buffer + done, trace->buffered - done);
        if (written >= 0) done += (size_t)written;
        if (written < 0 && errno != EINTR) trace->error = errno;
    }
    trace->buffered = 0;
}

static void append_line(void *context, const char *line) {
    struct trace *const trace = context;
    const size_t length = strlen(line);
    if (trace->buffered + length >= sizeof trace->buffer) flush(trace);
    *(char *)mempcpy(trace->buffer + trace->buffered, line, length) = '\n';
    trace->buffered += length + 1;
    trace->size += length + 1;
}

static bool is_full(const struct trace *trace) {
    return trace->size >= trace->runtime->config.trace_limit;
}

static void print_time(struct printer *printer, const char *key, brood_time time) {
    brood__print(printer, ",\"%s\":%" PRId64 ".%03" PRId64, key, time / BROOD_US(1),
                 time % BROOD_US(1));
}

// Threads are numbered by worker, since in a simulation they all share one.
static void begin_event(struct trace *trace, char phase, unsigned worker, brood_time time) {
    brood__print(&trace->printer, ",{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u", phase, trace->process,
                 worker + 1);
    print_time(&trace->printer, "ts", time - trace->origin);
}

static void end_event(struct trace *trace) {
    brood__print(&trace->printer, "}}");
    brood__print_end_line(&trace->printer);
}

// Prints the task's name, or its function's if it has none.
static void print_label(struct printer *printer, const struct event *event) {
    char buffer[128];
    brood__print_string(printer, *event->name ? event->name
                                              : brood__symbols_name(&printer->symbols,
                                                                    (uintptr_t)event->function,
                                                                    buffer, sizeof buffer));
}

static void print_owner(struct printer *printer, const struct event *event) {
    brood__print(printer, "\"task\":%" PRIu64 ",\"task_name\":", event->task);
    print_label(printer, event);
}

static void write_run(struct trace *trace, unsigned worker, const struct event *event) {
    struct printer *const printer = &trace->printer;
    begin_event(trace, 'X', worker, event->began);
    print_time(printer, "dur", event->ended - event->began);
    brood__print(printer, ",\"cat\":\"run\",\"name\":");
    print_label(printer, event);
    brood__print(printer, ",\"args\":{\"task\":%" PRIu64, event->task);
    print_time(printer, "delay_us", event->delay);
    if (event->ending == ENDING_RETURN) {
        brood__print(printer, ",\"then\":\"returned\",\"result\":%" PRId64, event->number);
    } else if (event->ending == ENDING_WAIT) {
        brood__print(printer, ",\"then\":\"waited on %s\"", event->what);
    } else {
        brood__print(printer, ",\"then\":\"yielded\"");
    }
    end_event(trace);
}

// Waits overlap, so each is a pair of asynchronous events, which viewers spread over rows.
static void write_wait(struct trace *trace, unsigned worker, const struct event *event) {
    struct printer *const printer = &trace->printer;
    for (int end = 0; end < 2; end++) {
        begin_event(trace, end ? 'e' : 'b', worker, end ? event->ended : event->began);
        brood__print(printer,
                     ",\"cat\":\"wait\",\"name\":\"%s\",\"id2\":{\"local\":\"%#" PRIx64
                     "\"},\"args\":{",
                     event->what, event->task);
        if (!end) print_owner(printer, event);
        if (!end && event->ending == ENDING_CANCELLED) brood__print(printer, ",\"cancelled\":true");
        end_event(trace);
    }
}

static void write_instant(struct trace *trace, unsigned worker, const struct event *event) {
    static const char *const names[] = {[EVENT_STEAL] = "steal",
                                        [EVENT_CANCEL] = "cancel",
                                        [EVENT_EXPIRY] = "deadline",
                                        [EVENT_LOSS] = "events lost"};
    struct printer *const printer = &trace->printer;
    begin_event(trace, 'i', worker, event->began);
    brood__print(printer, ",\"s\":\"t\",\"cat\":\"mark\",\"name\":\"%s\",\"args\":{",
                 names[event->kind]);
    if (event->kind == EVENT_STEAL) {
        brood__print(printer, "\"tasks\":%" PRId64 ",\"from_worker\":%u", event->number,
                     event->victim);
    } else if (event->kind == EVENT_LOSS) {
        trace->lost += event->number;
        brood__print(printer, "\"events\":%" PRId64, event->number);
        print_time(printer, "for_us", event->ended - event->began);
    } else if (event->task) {
        print_owner(printer, event);
    }
    end_event(trace);
}

static void write_event(struct trace *trace, unsigned worker, const struct event *event) {
    if (trace->error || is_full(trace)) return;
    (event->kind == EVENT_RUN    ? write_run
     : event->kind == EVENT_WAIT ? write_wait
                                 : write_instant)(trace, worker, event);
}

static void write_names(struct trace *trace) {
    struct printer *const printer = &trace->printer;
    brood__print(printer, "[{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":",
                 trace->process);
    brood__print_string(printer, program_invocation_short_name);
    end_event(trace);
    for (unsigned i = 0; i < trace->runtime->config.workers; i++) {
        begin_event(trace, 'M', i, trace->origin);
        brood__print(printer, ",\"name\":\"thread_name\",\"args\":{\"name\":\"worker %u\"", i);
        end_event(trace);
    }
}

// Child processes and other runtimes see the same variable, so a file that is in use is left to its
// writer, and the next free one of FILE.2, FILE.3 and so on is taken. Returns 0 or an errno.
static int claim_file(struct trace *trace, const char *path) {
    for (unsigned number = 1; number <= SHARERS_MAX; number++) {
        const int length = number == 1
                               ? snprintf(trace->path, sizeof trace->path, "%s", path)
                               : snprintf(trace->path, sizeof trace->path, "%s.%u", path, number);
        if (length >= (int)sizeof trace->path) return ENAMETOOLONG;
        trace->file = open(trace->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
        if (trace->file < 0) return errno;
        struct stat status;
        if (fstat(trace->file, &status) == 0 && !S_ISREG(status.st_mode)) return 0;
        const bool in_use = flock(trace->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!in_use && ftruncate(trace->file, 0) == 0) return 0;
        const int error = errno;
        close(trace->file);
        if (!in_use) return error;
    }
    return EBUSY;
}

int brood__trace_open(struct trace **opened, const struct brood_runtime *runtime, brood_log_fn log,
                      void *log_context) {
    struct trace *const trace = brood__allocate_zeroed(trace_size(runtime));
    if (!trace) return brood_fail(-ENOMEM, "out of memory for a trace");
    const int error = claim_file(trace, runtime->config.trace_file);
    if (error) {
        brood_release(trace, trace_size(runtime));
        return brood_fail(-error, "cannot create the trace file %s: %s", runtime->config.trace_file,
                          strerrordesc_np(error));
    }
    trace->runtime = runtime;
    trace->log = log;
    trace->log_context = log_context;
    trace->process = getpid();
    trace->origin = clock_monotonic();
    trace->printer.emit = append_line;
    trace->printer.context = trace;
    for (unsigned i = 0; i < runtime->config.workers; i++)
        runtime->workers[i].recorder->ring = &trace->rings[i];
    write_names(trace);
    *opened = trace;
    return 0;
}

// A ring's room is given back all at once, so that under overload the trace has long whole
// stretches between its gaps.
void brood__trace_drain(struct trace *trace) {
    for (unsigned i = 0; i < trace->runtime->config.workers; i++) {
        struct event_ring *const ring = &trace->rings[i];
        const uint64_t written = load_acquire(&ring->written);
        uint64_t at = load_relaxed(&ring->read);
        if (at < written) brood__symbols_drop_unloaded(&trace->printer.symbols);
        for (; at < written; at++) write_event(trace, i, &ring->events[at % RING_EVENTS]);
        store_release(&ring->read, written);
    }
    flush(trace);
}

static void report_shortcomings(struct trace *trace) {
    if (!trace->error && !is_full(trace) && !trace->lost) return;
    struct printer *const printer = &trace->printer;
    printer->emit = trace->log;
    printer->context = trace->log_context;
    brood__print(printer, "the trace ");
    brood__print_string(printer, trace->path);
    brood__print(printer, " is incomplete: ");
    if (trace->error) {
        brood__print(printer, "%s", strerrordesc_np(trace->error));
    } else if (is_full(trace)) {
        brood__print(printer, "it reached its limit of %" PRIu64 " bytes",
                     trace->runtime->config.trace_limit);
    } else {
        brood__print(printer, "%" PRId64 " events came too fast to be written", trace->lost);
    }
    brood__print_end_line(printer);
}

void brood__trace_close(struct trace *trace) {
    if (!trace) return;
    brood__trace_drain(trace);
    for (unsigned i = 0; i < trace->runtime->config.workers; i++) {
        if (trace->rings[i].loss.number) write_event(trace, i, &trace->rings[i].loss);
    }
    append_line(trace, "]");
    flush(trace);
    flock(trace->file, LOCK_UN); // a forked child may still have the descriptor
    if (close(trace->file) != 0 && !trace->error) trace->error = errno;
    report_shortcomings(trace);
    brood__symbols_free(&trace->printer.symbols);
    brood_release(trace, trace_size(trace->runtime));
}

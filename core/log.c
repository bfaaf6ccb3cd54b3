// The library's only output: a runtime's log, and the last words before an abort.
#include "core/runtime.h"
#include "core/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LINE_SIZE = 1024, NAME_SIZE = 128 };

// Control characters become '?', so that text from outside cannot forge a line or drive a terminal.
static void format_line(char line[LINE_SIZE], const char *format, va_list arguments)
    BROOD_PRINTF(2, 0);
static void format_line(char line[LINE_SIZE], const char *format, va_list arguments) {
    vsnprintf(line, LINE_SIZE, format, arguments);
    for (char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f) *at = '?';
    }
}

// Not through stdio, which allocates: a task may have crashed inside malloc.
void brood__log_to_stderr(void *context, const char *line) {
    (void)context;
    static char prefix[] = "brood: ", newline = '\n';
    const struct iovec parts[] = {
        {prefix, strlen(prefix)}, {(char *)line, strlen(line)}, {&newline, 1}};
    TEMP_FAILURE_RETRY(writev(STDERR_FILENO, parts, 3));
}

void brood__runtime_log(const struct brood_runtime *runtime, const char *format, ...) {
    if (!runtime->config.log) return;
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_line(line, format, arguments);
    va_end(arguments);
    runtime->config.log(runtime->config.log_context, line);
}

void brood_log(const char *format, ...) {
    const struct task *const task = require_task(__func__);
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_line(line, format, arguments);
    va_end(arguments);
    brood__runtime_log(task->worker->runtime, "%s", line);
}

void brood__log_errors(const struct task *task, const brood_error *errors) {
    const struct brood_runtime *const runtime = task->worker->runtime;
    if (!runtime->config.log) return;
    char name[NAME_SIZE];
    brood__task_describe(task, name, sizeof name);
    for (const brood_error *error = errors; error; error = error->next) {
        brood__runtime_log(runtime, "task %s failed: %s", name, error->message);
    }
}

void brood__panic(const char *format, ...) {
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_line(line, format, arguments);
    va_end(arguments);

    const struct task *const task = this_task();
    char name[NAME_SIZE] = "";
    if (task) brood__task_describe(task, name, sizeof name);
    char text[LINE_SIZE + 2 * NAME_SIZE];
    snprintf(text, sizeof text, "task %s: %s", name, line);
    brood__log_to_stderr(NULL, task ? text : line);
    abort();
}

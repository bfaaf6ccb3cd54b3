#include "core/errors.h"

#include "core/memory.h"
#include "core/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct error lost = {
    .public = {.code = -ENOMEM,
               .message = "out of memory, even for an error's message (see RLIMIT_AS and "
                          "vm.max_map_count)"},
};

struct error *brood__errors_lost(void) {
    return &lost;
}

void brood__errors_free(struct error *errors) {
    for (struct error *next = NULL; errors && errors != &lost; errors = next) {
        next = error_next(errors);
        brood_release(errors, errors->size);
    }
}

// Outside a task, the list hangs from a key, so that it is freed with its thread.
static pthread_key_t thread_list;
static bool have_thread_list;

static void free_thread_list(void *errors) {
    brood__errors_free(errors);
}

__attribute__((constructor)) static void create_thread_list(void) {
    have_thread_list = pthread_key_create(&thread_list, free_thread_list) == 0;
}

static struct error *list_get(void) {
    const struct task *const task = this_task();
    if (task) return task->errors;
    return have_thread_list ? pthread_getspecific(thread_list) : NULL;
}

static void list_put(struct error *errors) {
    struct task *const task = this_task();
    if (task) {
        task->errors = errors;
        task->untidy = true;
    } else if (!have_thread_list || pthread_setspecific(thread_list, errors) != 0) {
        brood__errors_free(errors);
    }
}

void brood__errors_set(struct error *errors) {
    struct error *const old = list_get();
    list_put(errors);
    brood__errors_free(old);
}

static struct error *error_format(int code, const char *format, va_list arguments)
    BROOD_PRINTF(2, 0);
static struct error *error_format(int code, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int measured = vsnprintf(NULL, 0, format, again);
    va_end(again);

    const size_t room = (measured > 0 ? (size_t)measured : 0) + 1;
    const int saved = errno; // for %m
    struct error *const error = brood_allocate(sizeof *error + room);
    errno = saved;
    if (!error) return &lost;
    *error = (struct error){.public = {.code = code, .message = error->text},
                            .size = sizeof *error + room};
    error->text[0] = '\0';
    vsnprintf(error->text, room, format, arguments);
    return error;
}

struct error *brood__error_new(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct error *const error = error_format(code, format, arguments);
    va_end(arguments);
    return error;
}

int brood_fail(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    brood__errors_set(error_format(code, format, arguments));
    va_end(arguments);
    return code;
}

const brood_error *brood_errors(void) {
    const struct error *const errors = list_get();
    return errors ? &errors->public : NULL;
}

static const struct error *find(const struct error *errors, int code) {
    while (errors && errors->public.code != code) errors = error_next(errors);
    return errors;
}

static const char *describe(int code) {
    if (code == -ETIMEDOUT) return "Timed out"; // libc blames a connection
    const char *const description = code <= 0 && code > -4096 ? strerrordesc_np(-code) : NULL;
    return description ? description : "Unknown error";
}

const char *brood_error_message(int code) {
    const struct error *const error = find(list_get(), code);
    return error ? error->public.message : describe(code);
}

struct error *brood__errors_take(int code) {
    struct error *const errors = list_get();
    list_put(NULL);
    if (find(errors, code)) return errors;
    brood__errors_free(errors);
    return brood__error_new(code, "%s", describe(code));
}

// Returns a copy of the list with `context` before each message, or the stand-in.
static struct error *copy_with(const struct error *errors, const char *context,
                               const char *separator) {
    struct error *first = NULL;
    struct error *last = NULL;
    for (; errors; errors = error_next(errors)) {
        struct error *const copy = brood__error_new(errors->public.code, "%s%s%s", context,
                                                    separator, errors->public.message);
        if (copy == &lost) {
            brood__errors_free(first);
            return &lost;
        }
        copy->omitted = errors->omitted;
        if (last) {
            error_set_next(last, copy);
        } else {
            first = copy;
        }
        last = copy;
    }
    return first;
}

struct error *brood__errors_copy(const struct error *errors) {
    return copy_with(errors, "", "");
}

int brood_errors_wrap(int code, const char *format, ...) {
    if (code >= 0) return code;
    va_list arguments;
    va_start(arguments, format);
    struct error *const context = error_format(code, format, arguments);
    va_end(arguments);

    struct error *const plain = brood__errors_take(code);
    struct error *const wrapped = context == &lost ? &lost : copy_with(plain, context->text, ": ");
    list_put(wrapped == &lost ? plain : wrapped); // without memory, the context is what is lost
    if (wrapped != &lost) brood__errors_free(plain);
    brood__errors_free(context);
    return code;
}

int brood_errors_drop(int code) {
    struct error *first = list_get();
    struct error *kept = NULL;
    for (struct error *error = first, *next = NULL; error; error = next) {
        next = error_next(error);
        if (error->public.code != code) {
            kept = error;
            continue;
        }
        if (kept) {
            error_set_next(kept, next);
        } else {
            first = next;
        }
        if (error != &lost) brood_release(error, error->size);
    }
    const int left = first ? first->public.code : 0;
    list_put(first);
    return left;
}

void brood_errors_clear(void) {
    brood__errors_set(NULL);
}

// Checks that only count failures, because cmocka's own leave by longjmp, which no task or second
// thread survives. The counters are relaxed, so that a check hides no race from ThreadSanitizer.
#include "internal.h"
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REPORTS = 20, LARGEST_ERRNO = 133 };

static atomic_uint failures;
static atomic_bool skipped;
static char note[128];

void test_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
}

void print_note(void) {
    if (note[0]) (void)fprintf(stderr, "    %s\n", note);
}

BROOD_PRINTF(3, 4) static bool report(const char *file, int line, const char *format, ...) {
    if (atomic_fetch_add_explicit(&failures, 1, memory_order_relaxed) >= MOST_REPORTS) return false;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, text);
    print_note();
    return false;
}

bool test_check(bool held, const char *source, const char *file, int line) {
    return held || report(file, line, "%s is false", source);
}

static const char *errno_name(int64_t value) {
    const char *name = value < 0 && value >= -LARGEST_ERRNO ? strerrorname_np((int)-value) : NULL;
    return name ? name : "";
}

bool test_compare(int64_t actual, enum test_relation relation, int64_t expected, const char *source,
                  const char *file, int line) {
    static const char *const wanted[] = {"", "at most ", "at least "};
    if (actual == expected || relation == (actual < expected ? TEST_AT_MOST : TEST_AT_LEAST))
        return true;
    return report(file, line, "%s is %" PRId64 " %s, expected %s%" PRId64 " %s", source, actual,
                  errno_name(actual), wanted[relation], expected, errno_name(expected));
}

bool test_check_text(const char *actual, const char *expected, bool whole, const char *source,
                     const char *file, int line) {
    if (actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL))
        return true;
    return report(file, line, "%s is \"%s\", expected %s\"%s\"", source, actual ? actual : "(null)",
                  whole ? "" : "it to contain ", expected);
}

bool test_has_failed(void) {
    return atomic_load_explicit(&failures, memory_order_relaxed) > 0;
}

void test_skip(const char *reason) {
    (void)fprintf(stderr, "skipped: %s\n", reason);
    skipped = true;
}

void test_stop(void) {
    abort();
}

enum outcome take_outcome(void) {
    note[0] = '\0';
    const bool was_skipped = atomic_exchange(&skipped, false);
    if (atomic_exchange(&failures, 0) > 0) return FAILED;
    return was_skipped ? SKIPPED : PASSED;
}

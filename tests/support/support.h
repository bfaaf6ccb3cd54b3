// The test harness. A test program is a file of cases; the harness supplies `main`.
//
//     TASK_TEST(sleep_returns_zero) {
//         CHECK_EQ(brood_sleep(BROOD_US(1)), 0);
//     }
//
// Every case runs under a watchdog and fails if it leaks a descriptor.
//
//     program [PATTERN]   runs the cases that match, such as 'sleep_*' or '*/8'
//     BROOD_DRIVER        chooses the driver, as for any program
//     TEST_TIMEOUT        the watchdog's limit in seconds (default 60; 0 for none, in a debugger)
#pragma once
#include <brood/brood.h>
#include <errno.h>
#include <pthread.h>

BROOD_BEGIN_DECLS

// Cases. What follows the name sets these fields: TASK_TEST(name, .workers = 1).

struct test_options {
    unsigned workers;        // run on just this many workers, not on 1, 2 and 8
    unsigned min_workers;    // leave out the runs on fewer
    brood_config config;     // the base of test_config()
    bool isolated;           // run in a child process, which may lower limits or install filters
    const char *aborts_with; // that child must die by a signal, with this text on standard error
    void (*prepare)(void);   // called before the body and its runtime, in the same process
};

// The body is the main task of a runtime, on 1, 2 and 8 workers.
#define TASK_TEST(name, ...) TEST_DEFINE(name, TEST_IN_TASK, __VA_ARGS__)
// The body is a plain thread, run for 1, 2 and 8 workers. It starts runtimes with test_config().
#define THREAD_TEST(name, ...) TEST_DEFINE(name, TEST_IN_THREAD, __VA_ARGS__)
// The body is a plain thread, run once.
#define PLAIN_TEST(name, ...) TEST_DEFINE(name, TEST_ONCE, __VA_ARGS__)

// The running case's config: its worker count, and a log that test_logged() reads.
const brood_config *test_config(void);

// Counts the running case's log lines that contain `text`.
unsigned test_logged(const char *text);

// Leaves the body, reporting the case as skipped: for what this kernel or build cannot do.
#define SKIP(reason) return test_skip(reason)

// Checks, safe on any task or thread. One that fails prints its place and fails the case, which
// goes on; each returns whether it held. REQUIRE stops the program, where going on would crash.

#define CHECK(condition) test_check((condition), #condition, TEST_PLACE)
#define CHECK_EQ(actual, expected) TEST_COMPARE(actual, TEST_EQUAL, expected)
#define CHECK_LE(actual, most) TEST_COMPARE(actual, TEST_AT_MOST, most)
#define CHECK_GE(actual, least) TEST_COMPARE(actual, TEST_AT_LEAST, least)
#define CHECK_OK(result) CHECK_EQ(result, 0)
#define CHECK_STR(actual, expected) test_check_text(actual, expected, true, #actual, TEST_PLACE)
#define CHECK_CONTAINS(actual, part) test_check_text(actual, part, false, #actual, TEST_PLACE)
#define REQUIRE(condition) (CHECK(condition) ? (void)0 : test_stop())
#define REQUIRE_OK(result) (CHECK_OK(result) ? (void)0 : test_stop())

// Returns whether a check has failed in the running case.
bool test_has_failed(void);

// Says which round a case is in, for a failed check or a hang to print. For the case's own thread,
// between rounds.
void test_note(const char *format, ...) BROOD_PRINTF(1, 2);

// Returns the number in an environment variable, or `otherwise` if it is not set.
uint64_t test_setting(const char *variable, uint64_t otherwise);

// Files. The directory is made on first use and removed, with its contents, when the case ends.

const char *test_directory(void);
// Returns "directory/name", valid until the case ends.
const char *test_path(const char *name);
// Writes a file in the directory and returns its path.
const char *test_write_file(const char *name, const void *bytes, size_t size);

// What the process holds now.

unsigned test_count_descriptors(void);
unsigned test_count_threads(void);
unsigned test_count_mappings(void);
size_t test_address_space(void);   // in bytes
size_t test_resident_memory(void); // in bytes

// Sets the soft limit of an RLIMIT_ resource and returns the old one. For isolated cases.
uint64_t test_set_limit(int resource, uint64_t limit);

// Starts and joins a plain thread, or stops the program.
pthread_t test_thread_start(void *(*body)(void *), void *arg);
void test_thread_join(pthread_t thread);

#if defined(__has_feature)
#define TEST_HAS_FEATURE(name) __has_feature(name)
#else
#define TEST_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    TEST_HAS_FEATURE(address_sanitizer) || TEST_HAS_FEATURE(thread_sanitizer)
#define TEST_SANITIZED 1
#else
#define TEST_SANITIZED 0
#endif

// Whether qemu-user runs the program. It ignores RLIMIT_AS, turns vfork into fork, cannot start a
// thread after a fork, and reports the host's registers in /proc.
bool test_under_qemu_user(void);

// How often a stress case repeats: fewer times under a sanitizer.
#define TEST_ROUNDS(count) (TEST_SANITIZED ? ((count) + 9) / 10 : (count))
#define TEST_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// What the macros above are made of.

enum test_kind { TEST_IN_TASK, TEST_IN_THREAD, TEST_ONCE };
enum test_relation { TEST_EQUAL, TEST_AT_MOST, TEST_AT_LEAST };

struct test_case {
    const char *name;
    void (*body)(void);
    enum test_kind kind;
    int line;
    struct test_options options;
};

#define TEST_DEFINE(name, kind, ...)                                                               \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        static const struct test_case entry = {#name, name, kind, __LINE__, {__VA_ARGS__}};        \
        test_register(&entry);                                                                     \
    }                                                                                              \
    static void name(void)
#define TEST_PLACE __FILE__, __LINE__
#define TEST_COMPARE(actual, relation, expected)                                                   \
    test_compare((int64_t)(actual), relation, (int64_t)(expected), #actual, TEST_PLACE)

void test_register(const struct test_case *entry);
void test_skip(const char *reason);
__attribute__((noreturn)) void test_stop(void);
bool test_check(bool held, const char *source, const char *file, int line);
bool test_compare(int64_t actual, enum test_relation relation, int64_t expected, const char *source,
                  const char *file, int line);
bool test_check_text(const char *actual, const char *expected, bool whole, const char *source,
                     const char *file, int line);

BROOD_END_DECLS

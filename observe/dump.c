#include "observe/dump.h"

#include "observe/printer.h"
#include "observe/snapshot.h"

const char *brood__policy_name(brood_policy policy) {
    static const char *const names[] = {
        [BROOD_FAIL_FAST] = "fail-fast",
        [BROOD_COLLECT_ALL] = "collect-all",
        [BROOD_SUPERVISE] = "supervise",
        [BROOD_FIRST_SUCCESS] = "first-success",
    };
    return names[policy];
}

// Its own function, so that the line and the snapshot's buffers are not on the stack at once.
static NOINLINE void print(const struct snapshot *snapshot, brood_dump_format format,
                           brood_log_fn emit, void *context) {
    struct printer printer = {.emit = emit, .context = context};
    struct dump dump = {snapshot, &printer};
    (format == BROOD_DUMP_JSON ? brood__dump_json : brood__dump_text)(&dump);
    brood__symbols_free(&printer.symbols);
}

int brood__dump(const struct brood_runtime *runtime, brood_dump_format format, brood_log_fn emit,
                void *context) {
    struct snapshot snapshot;
    const int result = brood__snapshot_take(&snapshot, runtime);
    if (result == 0) print(&snapshot, format, emit, context);
    brood__snapshot_free(&snapshot);
    return result;
}

int brood_runtime_dump(const brood_runtime *runtime, brood_dump_format format, FILE *stream) {
    if ((unsigned)format > BROOD_DUMP_JSON)
        return brood_fail(-EINVAL, "there is no dump format %d", (int)format);
    struct stream_sink sink = {.stream = stream};
    const int result = brood__dump(runtime, format, brood__print_to_stream, &sink);
    return result < 0 ? result : brood__stream_sink_finish(&sink, "the task dump");
}

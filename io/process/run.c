// Runs a child to its end with a task for each pipe, so that none can block another.
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/group.h>
#include <brood/memory.h>
#include <brood/process.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_LIMIT = 16 * 1024 * 1024, FIRST_CAPACITY = 1024 };

struct feed {
    int fd;
    const brood_capture *capture;
};

struct collection {
    int fd;
    const char *name;
    size_t limit;
    brood_captured *captured;
};

static int feed_input(void *arg) {
    struct feed *feed = arg;
    const int result =
        brood_write_all(feed->fd, feed->capture->input, feed->capture->input_size, NULL);
    if (result == 0) { // a child that is about to be stopped must not take a part for the whole
        brood_close(feed->fd);
        feed->fd = -1;
    }
    return result == -EPIPE ? 0 : result;
}

static int grow(brood_captured *captured, size_t capacity) {
    char *data = brood_allocate(capacity);
    if (data == NULL) {
        brood_fail(-ENOMEM, "out of memory for %zu bytes of output", capacity);
        return -ENOMEM;
    }
    if (captured->size > 0) memcpy(data, captured->data, captured->size);
    data[captured->size] = '\0';
    brood_release(captured->data, captured->capacity);
    captured->data = data;
    captured->capacity = capacity;
    return 0;
}

// Reads into the terminator's place too, so that a byte past the limit shows.
static int collect_output(void *arg) {
    const struct collection *collection = arg;
    brood_captured *captured = collection->captured;
    for (;;) {
        const int count = brood_read(collection->fd, captured->data + captured->size,
                                     captured->capacity - captured->size);
        int result = count;
        if (count > 0) captured->size += (size_t)count;
        if (captured->size > collection->limit) {
            captured->size = collection->limit;
            result = brood_fail(-EMSGSIZE, "it wrote more than %zu bytes to its standard %s",
                                collection->limit, collection->name);
        } else if (captured->size == captured->capacity) {
            const bool last = captured->capacity > collection->limit / 2;
            result = grow(captured, last ? collection->limit + 1 : 2 * captured->capacity);
            if (result < 0) captured->size--;
        }
        captured->data[captured->size] = '\0';
        if (result < 0 || count == 0) return result;
    }
}

static int converse(brood_process *process, brood_capture *capture) {
    const size_t limit = capture->limit != 0 ? capture->limit : DEFAULT_LIMIT;
    struct feed input = {brood_process_take_pipe(process, STDIN_FILENO), capture};
    struct collection output = {brood_process_take_pipe(process, STDOUT_FILENO), "output", limit,
                                &capture->output};
    struct collection errors = {brood_process_take_pipe(process, STDERR_FILENO), "error", limit,
                                &capture->errors};
    brood_group group;
    brood_group_open(&group, &(brood_group_options){.same_worker = true});
    int result = 0;
    if (input.fd >= 0) result = brood_spawn(&group, feed_input, &input);
    if (result == 0 && errors.fd >= 0) result = brood_spawn(&group, collect_output, &errors);
    if (result == 0 && output.fd >= 0) result = collect_output(&output);
    result = brood_group_join(&group, result);

    // The pipes outlast the child, so that its last words cannot bring a SIGPIPE on it.
    result = brood_process_join(process, result);
    if (input.fd >= 0) brood_close(input.fd);
    if (output.fd >= 0) brood_close(output.fd);
    if (errors.fd >= 0) brood_close(errors.fd);
    return result;
}

int brood_process_run(const char *const *arguments, const brood_process_options *options,
                      brood_capture *capture) {
    brood_process_options piped = options != NULL ? *options : (brood_process_options){0};
    if (piped.input == BROOD_STDIO_DEFAULT) piped.input = BROOD_STDIO_PIPE;
    if (piped.output == BROOD_STDIO_DEFAULT) piped.output = BROOD_STDIO_PIPE;
    if (piped.errors == BROOD_STDIO_DEFAULT) piped.errors = BROOD_STDIO_PIPE;

    capture->output = capture->errors = (brood_captured){0};
    int result = grow(&capture->output, FIRST_CAPACITY);
    if (result == 0) result = grow(&capture->errors, FIRST_CAPACITY);
    if (result == 0 && capture->input_size > 0 && piped.input != BROOD_STDIO_PIPE)
        result = brood_fail(-EINVAL, "there is input to feed, but standard input is not a pipe");
    brood_process *process = NULL;
    if (result == 0) result = brood_process_spawn(&process, arguments, &piped);
    if (result != 0) return result;
    return brood_errors_wrap(converse(process, capture), "%s", arguments[0]);
}

void brood_capture_release(brood_capture *capture) {
    brood_release(capture->output.data, capture->output.capacity);
    brood_release(capture->errors.data, capture->errors.capacity);
    capture->output = capture->errors = (brood_captured){0};
}

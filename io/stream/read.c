// Reading a stream. Bytes stay in the buffer until a call succeeds, which is why a cancel loses
// none. A wait between messages uses the small buffer inside the stream; a full one is allocated
// only for a message that outgrows it, or for input that is known to be there.
#include "core/wait.h"
#include "io/stream/stream.h"
#include <brood/errors.h>
#include <brood/task.h>
#include <errno.h>
#include <string.h>

// Moves the waiting bytes to the front of a buffer of this capacity.
static int rebuffer(brood_stream *stream, size_t capacity) {
    struct stream_buffer *input = &stream->input;
    const size_t length = stream_buffer_length(input);
    char *data = capacity == input->capacity ? input->data : brood_allocate(capacity);
    if (data == NULL) return brood_fail(-ENOMEM, "out of memory to buffer %zu bytes", capacity);
    memmove(data, input->data + input->start, length);
    if (data != input->data) stream_release_input(stream);
    *input = (struct stream_buffer){data, capacity, 0, length};
    return 0;
}

static bool expects_much(const brood_stream *stream) {
    if (stream->buffer_size <= STREAM_IDLE_BUFFER_SIZE) return false;
    if (stream->transport->has_input == NULL) return true;
    return stream->flowing && stream->transport->has_input(stream->context);
}

static int make_room(brood_stream *stream) {
    const struct stream_buffer *input = &stream->input;
    const size_t length = stream_buffer_length(input);
    if (length == 0) {
        if (expects_much(stream)) return rebuffer(stream, stream->buffer_size);
        stream_release_input(stream);
        return 0;
    }
    if (input->end < input->capacity) return 0;
    // Half is left free, so the copying stays linear in the bytes read.
    return rebuffer(stream, 2 * length > stream->buffer_size ? 2 * length : stream->buffer_size);
}

// Adds to the buffer. Returns how many bytes, 0 at the end, or an error.
static int fill(brood_stream *stream) {
    struct stream_buffer *input = &stream->input;
    int result = make_room(stream);
    if (result < 0) return result;
    const size_t room = stream_smaller(input->capacity - input->end, STREAM_SIZE_MAX);
    result = stream->transport->read(stream->context, input->data + input->end, room);
    if (result > 0) input->end += (size_t)result;
    stream->flowing = result >= STREAM_IDLE_BUFFER_SIZE;
    return result;
}

static void copy_out(brood_stream *stream, void *buffer, size_t size) {
    struct stream_buffer *input = &stream->input;
    if (size > 0) memcpy(buffer, input->data + input->start, size);
    input->start += size;
    if (input->start == input->end) stream_release_input(stream);
}

int brood_stream_peek(brood_stream *stream, const char **data) {
    const struct stream_buffer *input = &stream->input;
    const int result =
        stream_buffer_length(input) > 0 ? checkpoint(require_task(__func__)) : fill(stream);
    if (result < 0) return result;
    *data = input->data + input->start;
    return (int)stream_smaller(stream_buffer_length(input), STREAM_SIZE_MAX);
}

void brood_stream_consume(brood_stream *stream, size_t size) {
    stream->input.start += stream_smaller(size, stream_buffer_length(&stream->input));
}

size_t brood_stream_buffered(const brood_stream *stream) {
    return stream_buffer_length(&stream->input);
}

bool brood_stream_has_input(const brood_stream *stream) {
    if (stream_buffer_length(&stream->input) > 0) return true;
    return stream->transport->has_input != NULL && stream->transport->has_input(stream->context);
}

int brood_stream_read(brood_stream *stream, void *buffer, size_t size) {
    if (size == 0) return brood_check();
    size = stream_smaller(size, STREAM_SIZE_MAX);
    if (stream_buffer_length(&stream->input) == 0 && size >= stream->buffer_size) {
        stream_release_input(stream);
        return stream->transport->read(stream->context, buffer, size);
    }
    // Not a checkpoint, which may switch: TLS takes buffered bytes from inside OpenSSL.
    const int result = stream_buffer_length(&stream->input) > 0 ? brood_check() : fill(stream);
    if (result < 0) return result;
    size = stream_smaller(size, stream_buffer_length(&stream->input));
    copy_out(stream, buffer, size);
    return (int)size;
}

int brood_stream_read_exact(brood_stream *stream, void *buffer, size_t size) {
    int result = checkpoint(require_task(__func__));
    if (result < 0) return result;
    if (size > STREAM_SIZE_MAX)
        return brood_fail(-EMSGSIZE, "an exact read of %zu bytes is over 1 GiB", size);
    while (stream_buffer_length(&stream->input) < size) {
        result = fill(stream);
        if (result < 0) return result;
        if (result == 0)
            return brood_fail(-ENODATA, "the stream ended after %zu of %zu bytes",
                              stream_buffer_length(&stream->input), size);
    }
    copy_out(stream, buffer, size);
    return 0;
}

int brood_stream_read_until(brood_stream *stream, const char *delimiter, size_t limit,
                            const char **text) {
    struct stream_buffer *input = &stream->input;
    const size_t delimiter_size = delimiter[0] != '\0' ? strlen(delimiter) : 1;
    limit = stream_smaller(limit, STREAM_SIZE_MAX);
    size_t searched = 0; // no delimiter starts before this
    int result = checkpoint(require_task(__func__));
    while (result >= 0) {
        const char *first = input->data + input->start;
        const size_t length = stream_smaller(stream_buffer_length(input), limit);
        const char *found = memmem(first + searched, length - searched, delimiter, delimiter_size);
        if (found != NULL) {
            const size_t size = (size_t)(found - first) + delimiter_size;
            input->start += size;
            *text = first;
            return (int)size;
        }
        if (length == limit) return brood_fail(-EMSGSIZE, "no delimiter within %zu bytes", limit);
        searched = length - stream_smaller(length, delimiter_size - 1);

        result = fill(stream);
        if (result == 0 && length == 0) return 0;
        if (result == 0)
            return brood_fail(-ENODATA, "the stream ended after %zu bytes, before the delimiter",
                              length);
    }
    return result;
}

// Writing a stream. The buffer exists only from a write until the next flush.
#include "core/wait.h"
#include "io/stream/stream.h"
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/socket.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int check_writable(const brood_stream *stream, const char *caller) {
    const int result = checkpoint(require_task(caller));
    if (result == 0 && stream->shut_down) return brood_fail(-EPIPE, "the stream is shut down");
    return result;
}

// Adds what the transport takes to `*sent`, until that reaches `size`.
static int send_all(const brood_stream *stream, const char *data, size_t size, size_t *sent) {
    while (*sent < size) {
        const size_t part = stream_smaller(size - *sent, STREAM_SIZE_MAX);
        const int result = stream->transport->write(stream->context, data + *sent, part);
        if (result < 0) return result;
        *sent += (size_t)result;
    }
    return 0;
}

static int drain(brood_stream *stream) {
    struct stream_buffer *output = &stream->output;
    const int result = send_all(stream, output->data, output->end, &output->start);
    if (result == 0) output->start = output->end = 0;
    return result;
}

static size_t room(const brood_stream *stream) {
    return stream->output.capacity - stream->output.end;
}

// Makes room for `size` bytes, sending what is buffered if it has to.
static int reserve(brood_stream *stream, size_t size) {
    if (room(stream) >= size) return 0;
    const int result = drain(stream);
    if (result < 0 || room(stream) >= size) return result;

    const size_t capacity = size > stream->buffer_size ? size : stream->buffer_size;
    char *data = brood_allocate(capacity);
    if (data == NULL) return brood_fail(-ENOMEM, "out of memory to buffer %zu bytes", capacity);
    stream_release_output(stream);
    stream->output = (struct stream_buffer){data, capacity, 0, 0};
    return 0;
}

static void append(brood_stream *stream, const char *data, size_t size) {
    if (size > 0) memcpy(stream->output.data + stream->output.end, data, size);
    stream->output.end += size;
}

static int write_small(brood_stream *stream, const char *data, size_t size, size_t *taken) {
    const int result = reserve(stream, size);
    if (result < 0) return result;
    append(stream, data, size);
    *taken = size;
    return 0;
}

static int write_large(brood_stream *stream, const char *data, size_t size, size_t *taken) {
    if (stream_buffer_length(&stream->output) > 0) {
        // A short header would otherwise be a packet, or a TLS record, of its own.
        *taken = stream_smaller(room(stream), size);
        append(stream, data, *taken);
    }
    const int result = drain(stream);
    return result < 0 ? result : send_all(stream, data, size, taken);
}

int brood_stream_write(brood_stream *stream, const void *data, size_t size, size_t *taken) {
    size_t count = 0;
    int result = check_writable(stream, __func__);
    if (result == 0)
        result = size < stream->buffer_size ? write_small(stream, data, size, &count)
                                            : write_large(stream, data, size, &count);
    if (taken != NULL) *taken = count;
    return result;
}

// Returns the text's length. It has been taken only if that is less than the room there was.
BROOD_PRINTF(2, 0)
static int try_format(brood_stream *stream, const char *format, va_list arguments) {
    const size_t available = room(stream);
    va_list copy;
    va_copy(copy, arguments);
    const int length = vsnprintf(stream->output.data + stream->output.end, available, format, copy);
    va_end(copy);
    if (length < 0) return brood_fail(-EINVAL, "cannot format \"%s\"", format);
    if ((size_t)length < available) stream->output.end += (size_t)length;
    return length;
}

int brood_stream_printf(brood_stream *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t needed = 1; // with the terminator
    int result = check_writable(stream, __func__);
    while (result >= 0 && (result = reserve(stream, needed)) == 0) {
        const size_t available = room(stream);
        result = try_format(stream, format, arguments);
        needed = (size_t)result + 1;
        if (needed <= available) break;
    }
    va_end(arguments);
    return result < 0 ? result : 0;
}

static int file_ended(size_t taken, size_t size) {
    return brood_fail(-ENODATA, "the file ended after %zu of %zu bytes", taken, size);
}

static int copy_file(brood_stream *stream, int fd, off_t offset, size_t size, size_t *taken) {
    struct stream_buffer *output = &stream->output;
    while (*taken < size) {
        int result = reserve(stream, size < stream->buffer_size ? size - *taken : 1);
        if (result < 0) return result;
        const size_t part = stream_smaller(size - *taken, room(stream));
        result = brood_pread(fd, output->data + output->end, part, offset + (off_t)*taken);
        if (result <= 0) return result < 0 ? result : file_ended(*taken, size);
        output->end += (size_t)result;
        *taken += (size_t)result;
    }
    return 0;
}

static int send_file(brood_stream *stream, int fd, off_t offset, size_t size, size_t *taken) {
    const int socket = stream->descriptor.fd;
    struct stream_buffer *output = &stream->output;
    while (stream_buffer_length(output) > 0) {
        // MSG_MORE lets a header share its packet with the start of the file.
        const int sent = brood_send(socket, output->data + output->start,
                                    stream_buffer_length(output), MSG_MORE);
        if (sent < 0) return sent;
        output->start += (size_t)sent;
    }
    stream_release_output(stream);
    while (*taken < size) {
        const int sent = brood_sendfile(socket, fd, offset + (off_t)*taken, size - *taken);
        if (sent <= 0) return sent < 0 ? sent : file_ended(*taken, size);
        *taken += (size_t)sent;
    }
    return 0;
}

int brood_stream_write_file(brood_stream *stream, int fd, off_t offset, size_t size,
                            size_t *taken) {
    size_t count = 0;
    int result = check_writable(stream, __func__);
    if (result == 0)
        result = stream->descriptor.is_socket && size >= stream->buffer_size
                     ? send_file(stream, fd, offset, size, &count)
                     : copy_file(stream, fd, offset, size, &count);
    if (taken != NULL) *taken = count;
    return result;
}

int brood_stream_flush(brood_stream *stream) {
    const int result = stream_buffer_length(&stream->output) > 0
                           ? drain(stream)
                           : checkpoint(require_task(__func__));
    if (result < 0) return result;
    stream_release_output(stream);
    return stream->transport->flush != NULL ? stream->transport->flush(stream->context) : 0;
}

int brood_stream_shutdown(brood_stream *stream) {
    if (stream->shut_down) return checkpoint(require_task(__func__));
    int result = brood_stream_flush(stream);
    if (result == 0 && stream->transport->shutdown != NULL)
        result = stream->transport->shutdown(stream->context);
    stream->shut_down = result == 0;
    return result;
}

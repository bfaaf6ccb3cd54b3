// A stream's life, and the transport over a descriptor.
#include "io/stream/stream.h"
#include <brood/errors.h>
#include <brood/file.h>
#include <brood/socket.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

enum { DEFAULT_BUFFER_SIZE = 16 * 1024 };

_Static_assert(sizeof(brood_stream) <= 1024, "an idle stream holds one kilobyte");

int brood_stream_create(brood_stream **stream, const brood_transport *transport, void *context,
                        const brood_stream_options *options) {
    *stream = NULL;
    const size_t buffer_size = options != NULL ? options->buffer_size : 0;
    if (transport->read == NULL || transport->write == NULL)
        return brood_fail(-EINVAL, "a stream's transport needs both read and write");
    if (buffer_size > STREAM_SIZE_MAX)
        return brood_fail(-EINVAL, "a stream buffer of %zu bytes is over 1 GiB", buffer_size);

    brood_stream *created = brood_allocate(sizeof *created);
    if (created == NULL) return brood_fail(-ENOMEM, "out of memory for a stream");
    memset(created, 0, offsetof(brood_stream, idle_buffer));
    created->transport = transport;
    created->context = context;
    created->buffer_size = buffer_size != 0 ? buffer_size : DEFAULT_BUFFER_SIZE;
    stream_release_input(created);
    *stream = created;
    return 0;
}

void *brood_stream_context(const brood_stream *stream, const brood_transport *transport) {
    return stream->transport == transport ? stream->context : NULL;
}

static bool may_hold_output(const brood_stream *stream) {
    if (stream->shut_down) return false;
    return stream_buffer_length(&stream->output) > 0 || stream->transport->flush != NULL;
}

int brood_stream_close(brood_stream *stream, int result) {
    if (stream == NULL) return result;
    if (result >= 0 && may_hold_output(stream)) {
        const int flushed = brood_stream_flush(stream);
        if (flushed < 0) result = flushed;
    }
    if (stream->transport->close != NULL)
        result = stream->transport->close(stream->context, result);
    stream_release_input(stream);
    stream_release_output(stream);
    brood_release(stream, sizeof *stream);
    return result;
}

static int descriptor_read(void *context, void *buffer, size_t size) {
    const struct stream_descriptor *descriptor = context;
    return descriptor->is_socket ? brood_recv(descriptor->fd, buffer, size, 0)
                                 : brood_read(descriptor->fd, buffer, size);
}

static int descriptor_write(void *context, const void *data, size_t size) {
    const struct stream_descriptor *descriptor = context;
    return descriptor->is_socket ? brood_send(descriptor->fd, data, size, 0)
                                 : brood_write(descriptor->fd, data, size);
}

static bool descriptor_has_input(void *context) {
    const struct stream_descriptor *descriptor = context;
    struct pollfd wanted = {.fd = descriptor->fd, .events = POLLIN};
    return poll(&wanted, 1, 0) > 0 && (wanted.revents & POLLIN) != 0;
}

static int descriptor_shutdown(void *context) {
    const struct stream_descriptor *descriptor = context;
    return brood_shutdown(descriptor->fd, SHUT_WR);
}

static int descriptor_close(void *context, int result) {
    const struct stream_descriptor *descriptor = context;
    const int closed = descriptor->owned ? brood_close(descriptor->fd) : 0;
    return result >= 0 && closed < 0 ? closed : result;
}

static const brood_transport descriptor_transport = {
    .read = descriptor_read,
    .write = descriptor_write,
    .has_input = descriptor_has_input,
    .shutdown = descriptor_shutdown,
    .close = descriptor_close,
};

static bool is_socket(int fd) {
    int type = 0;
    socklen_t length = sizeof type;
    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) == 0;
}

int brood_stream_open(brood_stream **stream, int fd, const brood_stream_options *options) {
    *stream = NULL;
    if (fd < 0) return brood_fail(-EINVAL, "%d is not a descriptor to open a stream on", fd);
    const int result = brood_stream_create(stream, &descriptor_transport, NULL, options);
    if (*stream == NULL) return result;
    (*stream)->descriptor = (struct stream_descriptor){
        .fd = fd,
        .is_socket = is_socket(fd),
        .owned = options != NULL && options->close_descriptor,
    };
    (*stream)->context = &(*stream)->descriptor;
    return 0;
}

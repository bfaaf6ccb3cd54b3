// A stream's state. The reading task owns `input` and the writing task owns `output`; the rest does
// not change, so the two need no lock.
#pragma once
#include <brood/memory.h>
#include <brood/stream.h>

enum {
    STREAM_SIZE_MAX = 1 << 30,
    STREAM_IDLE_BUFFER_SIZE = 896, // what is left of a kilobyte
};

// The bytes from `start` to `end` are waiting to be read or sent.
struct stream_buffer {
    char *data;
    size_t capacity;
    size_t start;
    size_t end;
};

// The context of a stream over a descriptor.
struct stream_descriptor {
    int fd;
    bool is_socket;
    bool owned;
};

struct brood_stream {
    const brood_transport *transport;
    void *context;
    size_t buffer_size;
    struct stream_descriptor descriptor;

    struct stream_buffer output; // allocated by a write, and freed by a flush
    bool shut_down;

    bool flowing; // the last read would have filled the idle buffer
    struct stream_buffer input;
    char idle_buffer[STREAM_IDLE_BUFFER_SIZE]; // is `input.data` unless more room is needed
};

static inline size_t stream_buffer_length(const struct stream_buffer *buffer) {
    return buffer->end - buffer->start;
}

static inline size_t stream_smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

static inline void stream_release_input(brood_stream *stream) {
    if (stream->input.data != stream->idle_buffer)
        brood_release(stream->input.data, stream->input.capacity);
    stream->input = (struct stream_buffer){stream->idle_buffer, STREAM_IDLE_BUFFER_SIZE, 0, 0};
}

static inline void stream_release_output(brood_stream *stream) {
    brood_release(stream->output.data, stream->output.capacity);
    stream->output = (struct stream_buffer){0};
}

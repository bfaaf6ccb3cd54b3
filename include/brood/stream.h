/// @file
/// Streams: buffered reading and writing over a descriptor, TLS or a transport of your own.
///
/// One task may read a stream while another writes it, on any workers. A cancelled call loses no
/// byte, so it can be made again. An idle stream holds one kilobyte.
#pragma once
#include <brood/base.h>
#include <sys/types.h>

BROOD_BEGIN_DECLS

/// A buffered stream of bytes in both directions.
typedef struct brood_stream brood_stream;

/// Options for brood_stream_open() and brood_stream_create().
typedef struct {
    size_t buffer_size;    ///< For each direction, while in use. Default: 16 KiB. At most 1 GiB.
    bool close_descriptor; ///< brood_stream_close() closes the descriptor too.
    uint64_t reserved[4];
} brood_stream_options;

/// Creates a stream over a socket, pipe or file. Returns 0, -ENOMEM or -EINVAL, and on an error
/// leaves `fd` open. Any thread.
BROOD_API BROOD_MUST_USE int brood_stream_open(brood_stream **stream, int fd,
                                               const brood_stream_options *options);

/// Ends the stream and frees it, whatever happens. `result` is how the work on it ended. After a
/// success it first flushes and, for TLS, tells the peer that nothing is missing; after a failure
/// it sends nothing more. Returns `result`, or the error that kept it from sending, which may be
/// -ECANCELED. NULL is ignored. For a task, once no other call on the stream is running.
BROOD_API BROOD_MUST_USE int brood_stream_close(brood_stream *stream, int result);

/// Reads up to `size` bytes, waiting for the first. Returns how many, 0 at the end of the stream,
/// -ECANCELED, -ENOMEM or the transport's error. With bytes buffered it never switches.
/// For the reading task.
BROOD_API BROOD_MUST_USE int brood_stream_read(brood_stream *stream, void *buffer, size_t size);

/// Reads exactly `size` bytes, at most 1 GiB, or none. Returns 0, -ENODATA if the stream ends
/// first, -EMSGSIZE, or an error of brood_stream_read(). After an error, the bytes that came are
/// still there to read, and brood_stream_buffered() counts them. For the reading task.
BROOD_API BROOD_MUST_USE int brood_stream_read_exact(brood_stream *stream, void *buffer,
                                                     size_t size);

/// Reads up to and including `delimiter`, where "" stands for a zero byte. Points `text` at those
/// bytes, which are not terminated, and are valid until the stream is next read or peeked.
///
/// Returns how many; 0 if the stream ended before the first; -ENODATA if it ended before the
/// delimiter; -EMSGSIZE if the first `limit` bytes, or 1 GiB, do not hold it; or an error of
/// brood_stream_read(). After an error, the bytes that came are still there to read.
/// For the reading task.
BROOD_API BROOD_MUST_USE int brood_stream_read_until(brood_stream *stream, const char *delimiter,
                                                     size_t limit, const char **text);

/// Waits for a byte, then points `data` at all that is buffered, without taking it. It is valid
/// until the stream is next read or peeked. Returns as brood_stream_read(). For the reading task.
BROOD_API BROOD_MUST_USE int brood_stream_peek(brood_stream *stream, const char **data);

/// Takes `size` of the buffered bytes, or all if there are fewer. Never switches.
/// For the reading task.
BROOD_API void brood_stream_consume(brood_stream *stream, size_t size);

/// Returns how many bytes have come and are not taken yet. A server flushes when this is 0, and so
/// answers pipelined requests together. Never switches. For the reading task.
BROOD_API size_t brood_stream_buffered(const brood_stream *stream);

/// Returns whether input is waiting, in the buffer or beneath it. For the reading task.
BROOD_API bool brood_stream_has_input(const brood_stream *stream);

/// Writes `size` bytes, of which some may stay buffered until a flush. Stores how many the stream
/// took in `taken`, unless that is NULL. A write smaller than the buffer is taken whole or not at
/// all. Returns 0, -ECANCELED, -ENOMEM, -EPIPE after brood_stream_shutdown(), or the transport's
/// error. For the writing task.
BROOD_API BROOD_MUST_USE int brood_stream_write(brood_stream *stream, const void *data, size_t size,
                                                size_t *taken);

/// Writes formatted text, whole or not at all. Returns as brood_stream_write(), or -EINVAL if the
/// text cannot be formatted. For the writing task.
BROOD_API BROOD_MUST_USE int brood_stream_printf(brood_stream *stream, const char *format, ...)
    BROOD_PRINTF(2, 3);

/// Is brood_stream_write() for `size` bytes of the file `fd`, from `offset`. Over a socket, large
/// ones go without a copy. It also returns the errors of reading the file, and -ENODATA if that
/// ends too soon.
BROOD_API BROOD_MUST_USE int brood_stream_write_file(brood_stream *stream, int fd, off_t offset,
                                                     size_t size, size_t *taken);

/// Sends all that is buffered. Returns 0, -ECANCELED or the transport's error; what was not sent
/// stays buffered. For the writing task.
BROOD_API BROOD_MUST_USE int brood_stream_flush(brood_stream *stream);

/// Flushes, then lets the peer see the end of the stream. Reading goes on. Returns as
/// brood_stream_flush(), and -ENOTSOCK for a descriptor that only a close can end.
/// For the writing task.
BROOD_API BROOD_MUST_USE int brood_stream_shutdown(brood_stream *stream);

/// What a stream runs over. Only `read` and `write` are required. A function that fails, or is
/// cancelled, returns a negative errno and has moved no byte.
typedef struct {
    /// Waits for input. Returns how many bytes it stored, or 0 at the end.
    int (*read)(void *context, void *buffer, size_t size);
    /// Returns how many bytes it took, at least 1.
    int (*write)(void *context, const void *data, size_t size);
    /// Returns whether input is waiting. Without it, a stream waits with its whole buffer.
    bool (*has_input)(void *context);
    /// Sends what `write` took and held back.
    int (*flush)(void *context);
    /// Lets the peer see the end of the stream.
    int (*shutdown)(void *context);
    /// Frees the context, and returns as brood_stream_close() does.
    int (*close)(void *context, int result);
    void *reserved[6];
} brood_transport;

/// Creates a stream over `transport`, which must outlive it. Returns 0, -ENOMEM or -EINVAL.
/// Any thread.
BROOD_API BROOD_MUST_USE int brood_stream_create(brood_stream **stream,
                                                 const brood_transport *transport, void *context,
                                                 const brood_stream_options *options);

/// Returns the stream's context if it runs over `transport`, and otherwise NULL. Any thread.
BROOD_API void *brood_stream_context(const brood_stream *stream, const brood_transport *transport);

BROOD_END_DECLS

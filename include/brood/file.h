/// @file
/// Files, pipes and any other plain descriptor, blocking or not.
///
/// These are blocking calls for tasks only, unless one says otherwise. Deadlines come from scopes.
/// A call that took effect returns its result however late a cancel came, and none returns while
/// the kernel can still touch its arguments, so a deadline does not cut disk I/O short. No call
/// raises SIGPIPE or returns -EINTR, and all wait even on a descriptor that has O_NONBLOCK.
/// An error does not name its file: brood_errors_wrap() adds that.
#pragma once
#include <brood/base.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/uio.h>

BROOD_BEGIN_DECLS

/// The most bytes that one read, write, send or receive moves.
#define BROOD_TRANSFER_MAX 0x7ffff000

struct statx;

/// Opens a file, as open(2), but always close-on-exec. Returns the descriptor or an error.
/// Without O_NONBLOCK, opening a FIFO waits for its other end, and a cancel ends that wait.
BROOD_API int brood_open(const char *path, int flags, mode_t mode);

/// Opens a file relative to `directory`, which may be AT_FDCWD. Otherwise as brood_open().
BROOD_API int brood_openat(int directory, const char *path, int flags, mode_t mode);

/// Makes a close-on-exec pipe, with its reading end in `ends[0]`. Returns 0 or an error.
/// Never waits and is never cancelled. Any thread.
BROOD_API int brood_pipe(int ends[2]);

/// Closes a descriptor. Returns 0 or the error of close(2). Never cancelled. Any thread.
///
/// Unfinished calls on it, in any runtime, get -EBADF, and the last of them to return closes it, so
/// none reaches a reused number. Plain close(2) is safe only while no call is using the descriptor.
BROOD_API int brood_close(int fd);

/// Reads up to `size` bytes. Returns the count, 0 at the end, or an error.
/// A regular file's read is short only at its end, an error or a cancel. Calls that use a file's
/// position take turns.
BROOD_API int brood_read(int fd, void *buffer, size_t size);

/// Writes up to `size` bytes. Returns the count, which may be short, or an error.
BROOD_API int brood_write(int fd, const void *buffer, size_t size);

/// Reads at `offset`, leaving the file's position alone. Otherwise as brood_read().
/// This is the cheapest read: one system call if all `size` bytes are in the page cache.
BROOD_API int brood_pread(int fd, void *buffer, size_t size, off_t offset);

/// Writes at `offset`, leaving the file's position alone. Otherwise as brood_write().
BROOD_API int brood_pwrite(int fd, const void *buffer, size_t size, off_t offset);

/// Reads into `count` buffers, at most IOV_MAX. Otherwise as brood_read().
BROOD_API int brood_readv(int fd, const struct iovec *parts, int count);

/// Writes from `count` buffers, at most IOV_MAX. Otherwise as brood_write().
BROOD_API int brood_writev(int fd, const struct iovec *parts, int count);

/// Reads into several buffers at `offset`. Otherwise as brood_pread().
BROOD_API int brood_preadv(int fd, const struct iovec *parts, int count, off_t offset);

/// Writes from several buffers at `offset`. Otherwise as brood_pwrite().
BROOD_API int brood_pwritev(int fd, const struct iovec *parts, int count, off_t offset);

/// Reads exactly `size` bytes. Returns 0, -ENODATA if the input ends first, or another error.
/// Whatever it returns, `*received`, unless NULL, is how many bytes are in the buffer.
BROOD_API int brood_read_exact(int fd, void *buffer, size_t size, size_t *received);

/// Reads exactly `size` bytes at `offset`. Otherwise as brood_read_exact().
BROOD_API int brood_pread_exact(int fd, void *buffer, size_t size, off_t offset, size_t *received);

/// Writes all `size` bytes. Returns 0 or an error.
/// Whatever it returns, `*written`, unless NULL, is how many bytes were written.
BROOD_API int brood_write_all(int fd, const void *buffer, size_t size, size_t *written);

/// Writes all `size` bytes at `offset`. Otherwise as brood_write_all().
BROOD_API int brood_pwrite_all(int fd, const void *buffer, size_t size, off_t offset,
                               size_t *written);

/// Writes all of `count` buffers, leaving `parts` as it is. Otherwise as brood_write_all().
BROOD_API int brood_writev_all(int fd, const struct iovec *parts, int count, size_t *written);

/// Copies all of one file over the start of another. Returns 0 or an error.
/// Whatever it returns, `*copied`, unless NULL, is how many bytes were copied.
///
/// The kernel moves the bytes or shares the blocks where it can, and a cancel is noticed within
/// 8 MiB. The files' positions are left alone, holes may be filled, and `to` is not shortened. It
/// is -EBADF if `to` has O_APPEND.
BROOD_API int brood_copy_file(int from, int to, off_t *copied);

/// Flushes a file's data and metadata to its device. Returns 0 or an error.
BROOD_API int brood_fsync(int fd);

/// Flushes a file's data, and only the metadata needed to read it. Returns 0 or an error.
BROOD_API int brood_fdatasync(int fd);

/// Reserves or frees a range of a file, as fallocate(2). Returns 0 or an error.
BROOD_API int brood_fallocate(int fd, int mode, off_t offset, off_t length);

/// Sets a file's length. Returns 0 or an error.
BROOD_API int brood_ftruncate(int fd, off_t length);

/// Sets a file's permissions. Returns 0 or an error.
BROOD_API int brood_fchmod(int fd, mode_t mode);

/// Describes a file, as statx(2), whose struct needs _GNU_SOURCE. Returns 0 or an error.
/// With an empty `path` and AT_EMPTY_PATH it describes `directory`, which may be any descriptor;
/// on a local file system that takes one system call and no switch.
BROOD_API int brood_statx(int directory, const char *path, int flags, unsigned mask,
                          struct statx *status);

/// Renames a file, replacing `to` if it exists. Returns 0 or an error.
BROOD_API int brood_rename(const char *from, const char *to);

/// Renames a file, as renameat2(2). Returns 0 or an error.
BROOD_API int brood_renameat(int from_directory, const char *from, int to_directory, const char *to,
                             unsigned flags);

/// Removes a name that is not a directory's. Returns 0 or an error.
/// A cancelled task removes nothing, so clean-up needs BROOD_SHIELDED().
BROOD_API int brood_unlink(const char *path);

/// Removes a name, or with AT_REMOVEDIR an empty directory, as unlinkat(2).
/// Otherwise as brood_unlink().
BROOD_API int brood_unlinkat(int directory, const char *path, int flags);

/// Makes a directory. Returns 0 or an error.
BROOD_API int brood_mkdir(const char *path, mode_t mode);

/// Makes a directory relative to `directory`. Returns 0 or an error.
BROOD_API int brood_mkdirat(int directory, const char *path, mode_t mode);

/// Gives a file another name, as linkat(2). Returns 0 or an error.
BROOD_API int brood_linkat(int from_directory, const char *from, int to_directory, const char *to,
                           int flags);

/// Makes a symbolic link to `target`, as symlinkat(2). Returns 0 or an error.
BROOD_API int brood_symlinkat(const char *target, int directory, const char *path);

/// Reads a symbolic link's target. Unlike readlinkat(2), it adds a terminator and never truncates.
/// Returns the length, -ERANGE if that and the terminator exceed `size`, or another error.
BROOD_API int brood_readlinkat(int directory, const char *path, char *target, size_t size);

/// A directory being listed. One task at a time may use it.
typedef struct brood_directory brood_directory;

/// One name in a directory.
typedef struct {
    const char *name;   ///< Valid until the directory is next read, or closed.
    uint64_t inode;     ///< The inode number.
    unsigned char type; ///< DT_REG, DT_DIR and so on; DT_UNKNOWN if the file system does not say.
    uint64_t reserved[2];
} brood_directory_entry;

/// Opens `path`, relative to `parent` or AT_FDCWD, for listing. Returns 0 or an error.
/// `flags` is 0 or O_NOFOLLOW.
BROOD_API BROOD_MUST_USE int brood_directory_open(brood_directory **directory, int parent,
                                                  const char *path, int flags);

/// Gets the next entry, in the file system's order and without "." and "..".
/// Returns 1, 0 at the end, or an error. A cancel skips no entry.
BROOD_API BROOD_MUST_USE int brood_directory_read(brood_directory *directory,
                                                  brood_directory_entry *entry);

/// Returns the directory's descriptor, for brood_openat() and the like. The directory owns it.
/// Any thread.
BROOD_API int brood_directory_descriptor(const brood_directory *directory);

/// Closes and frees a directory. NULL is ignored. Never cancelled. Any thread.
BROOD_API void brood_directory_close(brood_directory *directory);

BROOD_END_DECLS

// A file's size is not known when it starts, and a task stays on its worker. So a file that turns
// out to be large goes on in stretches, each a task on whichever worker is free: large files then
// share the cores evenly, however they came.
#include "hasher.h"

#include "digest.h"
#include "path.h"

#include <brood/group.h>

#include <errno.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, LARGE_FILE = 2 << 20, STRETCH = 16 << 20 };

struct reading {
    struct digest digest;
    struct hasher *hasher;
    uint64_t size;     // read so far
    uint64_t reported; // how much of that is counted in `bytes_in_progress`
    int fd;
    bool is_regular, ended;
};

// Returns the count, and notes the end. A short read alone is not the end: it may hide an error.
static int read_chunk(struct reading *reading, void *chunk) {
    if (!reading->is_regular) {
        const int count = brood_read(reading->fd, chunk, CHUNK);
        reading->ended = count == 0;
        return count;
    }
    size_t count;
    const int result = brood_pread_exact(reading->fd, chunk, CHUNK, (off_t)reading->size, &count);
    reading->ended = result == -ENODATA && count < CHUNK;
    return result < 0 && !reading->ended ? result : (int)count;
}

static int read_until(struct reading *reading, void *chunk, uint64_t size) {
    while (!reading->ended && reading->size < size) {
        const int count = read_chunk(reading, chunk);
        if (count < 0) return count;
        digest_add(&reading->digest, chunk, (size_t)count);
        reading->size += (uint64_t)count;
    }
    return 0;
}

// Reads in steps, between which the worker's other tasks get a turn.
static int read_steadily(struct reading *reading, void *chunk, uint64_t size) {
    int result = 0;
    while (result == 0 && !reading->ended && reading->size < size) {
        atomic_fetch_add_explicit(&reading->hasher->bytes_in_progress,
                                  reading->size - reading->reported, memory_order_relaxed);
        reading->reported = reading->size;
        result = brood_yield();
        if (result == 0) result = read_until(reading, chunk, reading->size + CHUNK);
    }
    return result;
}

static int read_stretch(void *arg) {
    struct reading *reading = arg;
    _Alignas(64) unsigned char chunk[CHUNK];
    return read_steadily(reading, chunk, reading->size + STRETCH);
}

static int read_on_free_worker(struct reading *reading) {
    unsigned worker;
    int result = brood_queue_get(reading->hasher->free_workers, &worker);
    if (result < 0) return result;
    brood_group group;
    brood_group_open(&group, NULL);
    result = brood_spawn_with(&group, read_stretch, reading,
                              &(brood_spawn_options){.worker = BROOD_ON_WORKER(worker)});
    result = brood_group_join(&group, result);
    const int returned = brood_queue_try_put(reading->hasher->free_workers, &worker);
    return result < 0 ? result : returned;
}

// A stream may stall for ever, so it never takes a worker from the queue.
static int read_rest(struct reading *reading, void *chunk) {
    int result = reading->is_regular ? read_until(reading, chunk, LARGE_FILE)
                                     : read_steadily(reading, chunk, UINT64_MAX);
    while (result == 0 && !reading->ended) result = read_on_free_worker(reading);
    if (reading->reported > 0) {
        atomic_fetch_sub_explicit(&reading->hasher->bytes_in_progress, reading->reported,
                                  memory_order_relaxed);
    }
    return result;
}

static int sum_descriptor(struct hasher *hasher, int fd, bool is_regular, enum algorithm algorithm,
                          struct file_sum *sum) {
    _Alignas(64) unsigned char chunk[CHUNK];
    struct reading reading = {.hasher = hasher, .fd = fd, .is_regular = is_regular};
    const int count = read_chunk(&reading, chunk);
    if (count < 0) return count;
    reading.size = (uint64_t)count;
    if (reading.ended) {
        *sum = (struct file_sum){digest_of(algorithm, chunk, (size_t)count), reading.size};
        return 0;
    }
    digest_begin(&reading.digest, algorithm);
    digest_add(&reading.digest, chunk, (size_t)count);
    const int result = read_rest(&reading, chunk);
    if (result == 0) *sum = (struct file_sum){digest_end(&reading.digest), reading.size};
    return result;
}

static bool is_regular_file(int fd) {
    struct statx status;
    return brood_statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) == 0 && S_ISREG(status.stx_mode);
}

int hasher_run(struct hasher *hasher, const struct job *job, struct file_sum *result) {
    if (job->kind == JOB_PROBLEM) return job->error;
    if (job->kind == JOB_STANDARD_INPUT) {
        return sum_descriptor(hasher, STDIN_FILENO, false, job->algorithm, result);
    }
    // A file that was found may have been replaced since, by a link or a FIFO.
    const bool found = job->kind == JOB_FOUND;
    const int fd =
        path_open(job->name, O_RDONLY | O_NOCTTY | (found ? O_NOFOLLOW | O_NONBLOCK : 0));
    if (fd < 0) return fd;
    const int status =
        sum_descriptor(hasher, fd, found || is_regular_file(fd), job->algorithm, result);
    brood_close(fd);
    return status;
}

int hasher_init(struct hasher *hasher) {
    *hasher = (struct hasher){0};
    int result = brood_queue_create(&hasher->free_workers, brood_worker_count(), sizeof(unsigned));
    // Worker 0 comes last, since it also finds the files and prints the sums.
    for (unsigned worker = brood_worker_count(); result == 0 && worker-- > 0;) {
        result = brood_queue_try_put(hasher->free_workers, &worker);
    }
    return result;
}

void hasher_free(struct hasher *hasher) {
    brood_queue_destroy(hasher->free_workers);
}

// Each file call, small and large, and random reads of one large file. An operation is one call,
// or one entry of a listing.
//
// Files go in a new directory under BENCH_DIRECTORY, or else under the current one. BENCH_FILE
// names the file for the random reads, so that another program can read the same blocks.
#include "harness.h"

#include <atomic>
#include <filesystem>
#include <random>
#include <unistd.h>

using namespace bench;

namespace {

constexpr Count block = 4096;
constexpr Count mebibyte = 1 << 20;
const Axis sizes{"bytes", {block, mebibyte}};

class Scratch {
  public:
    Scratch() {
        const char *const parent = std::getenv("BENCH_DIRECTORY");
        directory =
            std::filesystem::absolute(parent ? parent : ".").string() + "/brood-files-XXXXXX";
        expect(mkdtemp(directory.data()) != nullptr, true);
    }
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(directory, ignored);
    }

    std::string path(const std::string &name) const {
        return directory + "/" + name;
    }

    // Makes a file of at least `size` bytes, a whole number of blocks. Returns its path.
    std::string file(const std::string &name, Count size) const {
        const std::string contents(block, 'x');
        const int fd = check(open(path(name).c_str(), O_WRONLY | O_CREAT, 0600));
        for (Count at = 0; at < size; at += block) expect(write(fd, contents.data(), block), block);
        close(fd);
        return path(name);
    }

  private:
    std::string directory;
};

// Times `calls` repetitions of `body`.
template <class Body> void repeat(benchmark::State &state, Count calls, Body body) {
    measure(state, [&] {
        for (Count call = 0; call < calls; call++) body();
        return calls;
    });
}

// Times a call that moves the benchmark's count of bytes to or from a cached file.
template <class Move> void transfers(benchmark::State &state, Move move) {
    const Scratch scratch;
    const Count size = state.range(1);
    const int fd = check(open(scratch.file("file", size).c_str(), O_RDWR));
    std::vector<char> bytes(size);
    const size_t half = bytes.size() / 2;
    const iovec parts[] = {{bytes.data(), half}, {bytes.data() + half, half}};
    repeat(state, size == block ? 2000 : 100, [&] { expect(move(fd, parts, bytes.size()), size); });
    close(fd);
}

// Times a call on a file of one block.
template <class Call> void on_file(benchmark::State &state, Count calls, Call call) {
    const Scratch scratch;
    const std::string path = scratch.file("file", block);
    const int fd = check(open(path.c_str(), O_RDWR));
    repeat(state, calls, [&] { check(call(path.c_str(), fd)); });
    close(fd);
}

template <class Read> void read_at_random(Count calls, Count blocks, Count seed, Read read) {
    alignas(block) char bytes[block];
    std::minstd_rand random(seed + 1);
    for (Count call = 0; call < calls; call++) {
        expect(read(bytes, block, static_cast<Count>(random()) % blocks * block), block);
    }
}

// Calls `body(fd, blocks)` with the file for random reads.
template <class Body> void with_large_file(int flags, Body body) {
    const Scratch scratch;
    const char *const given = std::getenv("BENCH_FILE");
    const std::string path = given ? given : scratch.file("large", 64 * mebibyte);
    const int fd = check(open(path.c_str(), O_RDONLY | flags));
    body(fd, lseek(fd, 0, SEEK_END) / block);
    close(fd);
}

void random_reads(benchmark::State &state, int flags, Count calls) {
    with_large_file(flags, [&](int fd, Count blocks) {
        const Count tasks = state.range(1);
        std::atomic<Count> seed = 0;
        const auto read = [fd](void *bytes, size_t size, off_t offset) {
            return brood_pread(fd, bytes, size, offset);
        };
        measure(state, [&] {
            together(tasks, [&] { read_at_random(calls / tasks, blocks, seed++, read); });
            return calls / tasks * tasks;
        });
    });
}

constexpr Count cached_calls = 128000;

} // namespace

BENCH(random_direct, one_worker, {"tasks", {64}}) {
    random_reads(state, O_DIRECT, 25600);
}

BENCH(random_cached, one_worker, {"tasks", {64}}) {
    random_reads(state, 0, cached_calls);
}

// The limit for random_cached: the same reads with pread(2).
BENCH(random_plain, one_worker) {
    with_large_file(0, [&](int fd, Count blocks) {
        Count seed = 0;
        const auto read = [fd](void *bytes, size_t size, off_t offset) {
            return pread(fd, bytes, size, offset);
        };
        time_runs(state, [&] {
            read_at_random(cached_calls, blocks, seed++, read);
            return cached_calls;
        });
    });
}

BENCH(pread, one_worker, sizes) {
    transfers(state, [](int fd, const iovec *parts, size_t size) {
        return brood_pread(fd, parts->iov_base, size, 0);
    });
}

BENCH(preadv, one_worker, sizes) {
    transfers(state,
              [](int fd, const iovec *parts, size_t) { return brood_preadv(fd, parts, 2, 0); });
}

BENCH(seek_and_read, one_worker, sizes) {
    transfers(state, [](int fd, const iovec *parts, size_t size) {
        lseek(fd, 0, SEEK_SET);
        return brood_read(fd, parts->iov_base, size);
    });
}

BENCH(pwrite, one_worker, sizes) {
    transfers(state, [](int fd, const iovec *parts, size_t size) {
        return brood_pwrite(fd, parts->iov_base, size, 0);
    });
}

BENCH(pwritev, one_worker, sizes) {
    transfers(state,
              [](int fd, const iovec *parts, size_t) { return brood_pwritev(fd, parts, 2, 0); });
}

BENCH(seek_and_write, one_worker, sizes) {
    transfers(state, [](int fd, const iovec *parts, size_t size) {
        lseek(fd, 0, SEEK_SET);
        return brood_write(fd, parts->iov_base, size);
    });
}

BENCH(write_and_fsync, one_worker, sizes) {
    const std::string bytes(state.range(1), 'x');
    on_file(state, 5, [&](const char *, int fd) {
        check(brood_pwrite_all(fd, bytes.data(), bytes.size(), 0, nullptr));
        return brood_fsync(fd);
    });
}

BENCH(fallocate_and_truncate, one_worker, sizes) {
    on_file(state, 200, [&](const char *, int fd) {
        check(brood_fallocate(fd, 0, 0, state.range(1)));
        return brood_ftruncate(fd, 0);
    });
}

BENCH(open_and_close, one_worker) {
    on_file(state, 5000, [](const char *path, int) {
        return brood_close(check(brood_open(path, O_RDONLY, 0)));
    });
}

BENCH(statx, one_worker, {"by_path", {0, 1}}) {
    on_file(state, 5000, [&](const char *path, int fd) {
        struct statx status;
        return brood_statx(fd, state.range(1) ? path : "", AT_EMPTY_PATH, STATX_SIZE, &status);
    });
}

BENCH(rename, one_worker) {
    const Scratch scratch;
    std::string names[] = {scratch.file("one", 0), scratch.path("other")};
    repeat(state, 500, [&] {
        check(brood_rename(names[0].c_str(), names[1].c_str()));
        names[0].swap(names[1]);
    });
}

BENCH(mkdir_and_unlink, one_worker) {
    const Scratch scratch;
    const std::string path = scratch.path("directory");
    repeat(state, 200, [&] {
        check(brood_mkdir(path.c_str(), 0700));
        check(brood_unlinkat(AT_FDCWD, path.c_str(), AT_REMOVEDIR));
    });
}

BENCH(list, one_worker, {"entries", {10, 5000}}) {
    const Scratch scratch;
    const Count entries = state.range(1);
    const Count listings = 10000 / entries;
    for (Count index = 0; index < entries; index++) scratch.file(std::to_string(index), 0);
    measure(state, [&] {
        Count seen = 0;
        for (Count listing = 0; listing < listings; listing++) {
            brood_directory *directory = nullptr;
            check(brood_directory_open(&directory, AT_FDCWD, scratch.path(".").c_str(), 0));
            for (brood_directory_entry entry; check(brood_directory_read(directory, &entry));)
                seen++;
            brood_directory_close(directory);
        }
        expect(seen, listings * entries);
        return seen;
    });
}

BENCH(pipe_write_poll_read, one_worker, {"bytes", {1, 65536}}) {
    int ends[2];
    check(brood_pipe(ends));
    std::vector<char> bytes(state.range(1));
    repeat(state, 2000, [&] {
        const int written = check(brood_write(ends[1], bytes.data(), bytes.size()));
        expect(brood_poll(ends[0], POLLIN), POLLIN);
        expect(brood_read(ends[0], bytes.data(), bytes.size()), written);
    });
    close(ends[0]);
    close(ends[1]);
}

BENCHMARK_MAIN();

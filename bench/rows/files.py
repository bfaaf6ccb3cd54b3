"""Files.

The `random` rows read 4 KiB blocks of one 256 MiB file on one thread: 64 tasks against fio's
io_uring engine at depth 64, with O_DIRECT or from the page cache. The rest give the time for each
file call; `bench/files.cpp` says what an operation is in each.
"""

import functools
import json
import os

from suite import Row, catalogue, output_of

ORDER = 35


def rows(bench):
    @functools.cache
    def large_file():
        path = bench.scratch / "random-reads"
        with path.open("wb") as file:
            for _ in range(16 if bench.quick else 256):
                file.write(os.urandom(1 << 20))
            os.fsync(file.fileno())
        os.environ["BENCH_DIRECTORY"] = str(bench.scratch)
        os.environ["BENCH_FILE"] = str(path)
        return path

    def ours(name):
        def measure():
            large_file()
            return bench.cost("files", name)()

        return measure

    def fio(direct):
        def measure():
            job = {"name": "reads", "filename": large_file(), "rw": "randread", "bs": "4k"}
            job |= {"ioengine": "io_uring", "iodepth": 64, "direct": direct, "invalidate": 0}
            job |= {"time_based": 1, "runtime": "1s", "norandommap": 1, "gtod_reduce": 1}
            options = [f"--{name}={value}" for name, value in job.items()]
            report = json.loads(output_of(bench.tool("fio"), "--output-format=json", *options))
            return 1e9 / report["jobs"][0]["read"]["iops"]

        return measure

    cached = {"pread": ours("random_plain/workers:1"), "fio": fio(0)}
    targets = {"pread": 0.9, "fio": 1}
    yield Row("random/cached", "ns", ours("random_cached/workers:1/tasks:64"), cached, targets)
    direct = ours("random_direct/workers:1/tasks:64")
    yield Row("random/direct", "ns", direct, {"fio": fio(1)}, 0.95)
    yield from (row for row in catalogue(bench, "files") if not row.name.startswith("random"))

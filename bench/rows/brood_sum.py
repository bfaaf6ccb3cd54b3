"""brood-sum.

The tree is a copy of `/usr/include`, and its peer is `find -print0 | xargs -0 -n500 -P N xxhsum
-H2` at its best N. Before each uncached run the files' contents are evicted; their names are not.
The peer for huge files is `xargs -n1 -P N openssl dgst -sha256`. Every run's sums are checked.
"""

import functools
import os
import re
import statistics
import subprocess
import time
from subprocess import DEVNULL

from suite import Row

ORDER = 40
CORES = len(os.sched_getaffinity(0))
SUM = re.compile(rb"^\\?([0-9a-f]{32,}) ", re.MULTILINE)


def evict(tree):
    """Drops the contents of the tree's files from the page cache."""
    for directory, _, names in os.walk(tree):
        for name in names:
            path = os.path.join(directory, name)
            if not os.path.islink(path):
                fd = os.open(path, os.O_RDONLY)
                os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
                os.close(fd)


def time_command(command, expected, directory):
    """Returns the milliseconds that a shell command took, having checked the sums that it wrote."""
    output = directory / "sums"
    with open(output, "wb") as file:
        began = time.perf_counter()
        subprocess.run(command, shell=True, cwd=directory, stdout=file, stderr=DEVNULL, check=True)
        elapsed = time.perf_counter() - began
    # Parallel xxhsums cut into each other's lines, so only a complete count can be asked of them.
    printed = output.read_bytes()
    right = printed.count(b"\n") == len(expected)
    if not right or ("xxhsum" not in command and sorted(SUM.findall(printed)) != expected):
        raise RuntimeError(f"{command} printed other sums than expected")
    return elapsed * 1000


def sums_of(command, directory):
    done = subprocess.run(command, shell=True, cwd=directory, capture_output=True, check=True)
    return sorted(SUM.findall(done.stdout))


def tree_row(bench, name, cold, prepare):
    def side(make_command):
        def measure():
            expected = prepare()
            runs = []
            for _ in range(1 if cold else 3):
                if cold:
                    evict(bench.scratch / "tree")
                runs.append(time_command(make_command(), expected, bench.scratch))
            return statistics.median(runs)

        return measure

    def xargs(count):
        return side(lambda: f"find tree -type f -print0 | xargs -0 -n500 -P{count} xxhsum -H2")

    counts = [CORES * factor for factor in ((8, 16, 32) if cold else (1, 2))]
    ours = side(lambda: f"{bench.installed('brood-sum')} -a xxh128 tree")
    peers = {f"xargs -P{count} xxhsum": xargs(count) for count in counts}
    return Row(name, "ms", ours, peers, target=1.5, chart=True)


def huge_row(bench):
    sizes = {"a": 256, "b": 64, "c": 256, "d": 128}

    @functools.cache
    def prepare():
        bench.tool("openssl", "version")
        (bench.scratch / "huge").mkdir()
        for name, size in sizes.items():
            block = os.urandom(1 << 20)
            with open(bench.scratch / "huge" / name, "wb") as file:
                file.writelines([block] * (size // 8 if bench.quick else size))
        os.sync()
        return sums_of("openssl dgst -sha256 -r huge/*", bench.scratch)

    def side(make_command):
        return lambda: time_command(make_command(), prepare(), bench.scratch)

    def xargs(count):
        return side(lambda: f"echo huge/* | xargs -n1 -P{count} openssl dgst -sha256 -r")

    ours = side(lambda: f"{bench.installed('brood-sum')} huge/*")
    peers = {f"xargs -P{count} openssl": xargs(count) for count in sorted({CORES, len(sizes)})}
    return Row("brood-sum/huge", "ms", ours, peers, target=1)


def tiny_rows(bench):
    def start_to_stop(*command):
        path = bench.scratch / "tiny"
        path.write_text("tiny\n")
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        environment, times = dict(os.environb), []
        for _ in range(20 if bench.quick else 100):
            began = time.perf_counter()
            child = os.posix_spawn(command[0], [*command, path], environment, file_actions=quiet)
            if os.waitpid(child, 0)[1] != 0:
                raise RuntimeError(f"{command[0]} failed")
            times.append(time.perf_counter() - began)
        return statistics.median(times) * 1000

    def ours():
        return start_to_stop(bench.installed("brood-sum"))

    def openssl():
        return start_to_stop(bench.tool("openssl", "version"), "dgst", "-sha256")

    yield Row("brood-sum/tiny", "ms", ours, {"openssl dgst": openssl}, target=1)
    yield Row("brood-sum/start-stop", "ms", ours, limit=2)


def rows(bench):
    @functools.cache
    def prepare_tree():
        bench.tool("xxhsum")
        source = "/usr/include/linux" if bench.quick else "/usr/include"
        subprocess.run(["cp", "-a", source, bench.scratch / "tree"], check=True)
        os.sync()
        return sums_of("find tree -type f -print0 | xargs -0 xxhsum -H2", bench.scratch)

    yield tree_row(bench, "brood-sum/cached", False, prepare_tree)
    yield tree_row(bench, "brood-sum/uncached", True, prepare_tree)
    yield huge_row(bench)
    yield from tiny_rows(bench)

"""Scaling.

Each size is set against a tenth of it, on one worker; at 0.5x the cost of an operation has doubled.
The memory rows are for each of a million sleeping tasks.
"""

import platform
import re
from pathlib import Path

from suite import Missing, Row, Shared

ORDER = 30

SIZES = {
    "tasks": [10_000, 100_000],
    "timers": [10_000, 100_000],
    "waiters": [10_000, 100_000],
    "depth": [100, 1000],
}


def require_room_for(tasks):
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if tasks > 30_000 and kernel < (6, 13):
        raise Missing("this many tasks need Linux 6.13")
    available_kib = int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1])
    if tasks * 8 > available_kib:
        raise Missing("too little memory is available")


def rows(bench):
    def cost(name, size):
        def measure():
            require_room_for(size)
            return bench.cost("scaling", f"{name}/workers:1/size:{size}")()

        return measure

    def sleepers():
        tasks = 100_000 if bench.quick else 1_000_000
        require_room_for(tasks)
        return bench.counters("scaling", f"memory/workers:2/tasks:{tasks}")

    for name, sizes in SIZES.items():
        for size in sizes:
            tenth = {"a tenth": cost(name, size // 10)}
            yield Row(f"{name}/{size}", "ns", cost(name, size), tenth, 0.5, rounds=2)

    memory = Shared(sleepers)
    yield Row("memory/resident", "KiB", memory["resident_kib"], limit=5, rounds=1)
    yield Row("memory/page-tables", "KiB", memory["page_tables_kib"], rounds=1)
    returned = memory["percent_returned"]
    yield Row("memory/returned", "%", returned, limit=90, higher_is_better=True, rounds=1)

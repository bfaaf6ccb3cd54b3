"""Rows for a whole Google Benchmark program that has no peer."""

import re

from .programs import Missing, output_of
from .row import Row


def catalogue(bench, program):
    """Yields a row for each benchmark and count of workers, set against the same on one worker."""
    try:
        listing = output_of(bench.built(f"bench/{program}"), "--benchmark_list_tests")
    except Missing:
        return
    cases = {}
    for line in listing.splitlines():
        name, workers, arguments = re.match(r"(\w+)/workers:(\d+)(.*)/iterations", line).groups()
        cost = bench.cost(program, f"{name}/workers:{workers}{arguments}")
        cases.setdefault(name + arguments, {})[int(workers)] = cost
    for case, costs in cases.items():
        alone = costs.pop(1)
        if not costs:
            yield Row(f"{case}/1", "ns", alone, rounds=1)
        for workers, cost in costs.items():
            yield Row(f"{case}/{workers}", "ns", cost, {"one worker": alone}, rounds=1)

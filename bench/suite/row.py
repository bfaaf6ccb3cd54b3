"""A row of the table, and how it is measured."""

import itertools
import statistics
from dataclasses import KW_ONLY, dataclass, field
from typing import Callable

from .programs import Missing

OURS = "Brood"

# A peer this many times worse than the best cannot decide the ratio, so it runs only once.
FAR_BEHIND = 2

Measure = Callable[[], float]


@dataclass
class Row:
    """One comparison. Its ratio is above 1 when Brood is the better side."""

    name: str  # Unique and short: "spawn/2".
    unit: str
    ours: Measure
    peers: dict[str, Measure] = field(default_factory=dict)
    # The least ratio against the best peer; or a ratio for each peer, which gives each a line.
    target: float | dict[str, float] | None = None
    _: KW_ONLY
    # For a row without peers: the worst value that `ours` may have.
    limit: float | None = None
    higher_is_better: bool = False
    rounds: int = 3
    chart: bool = False

    def best(self, values):
        return (max if self.higher_is_better else min)(values)

    def ratio(self, ours, theirs):
        above, below = (ours, theirs) if self.higher_is_better else (theirs, ours)
        return above / max(below, 1e-9)


class Shared:
    """One run that gives several rows their figures.

    `run` returns a dict. `shared["cpu"]` measures that key, and reuses the run of the same round.
    """

    def __init__(self, run):
        self.run = run
        self.results = []

    def __getitem__(self, key):
        rounds = itertools.count()

        def measure():
            index = next(rounds)
            if index == len(self.results):
                self.results.append(self.run())
            return self.results[index][key]

        return measure


def far_behind(row, samples):
    """Returns the peers that need no more rounds."""
    peers = {name: values[0] for name, values in samples.items() if name != OURS}
    if not peers or isinstance(row.target, dict):
        return []
    best = row.best(peers.values())
    return [name for name, value in peers.items() if row.ratio(best, value) > FAR_BEHIND]


def sample(row, rounds, skip):
    """Runs every side once a round, in alternating order. Returns each side's values."""
    sides = {OURS: row.ours, **row.peers}
    samples = {}
    for index in range(rounds):
        for name in list(sides)[:: -1 if index % 2 else 1]:
            try:
                value = sides[name]()
            except Missing as why:
                if name == OURS:
                    raise
                skip(f"{name}: {why}")
                del sides[name]
            else:
                samples.setdefault(name, []).append(value)
        if index == 0:
            for name in far_behind(row, samples):
                del sides[name]
    return samples


def judge(row, samples):
    """Returns the row's lines of the table, as plain data."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    ours = medians.pop(OURS)
    line = {"name": row.name, "unit": row.unit, "ours": ours, "chart": row.chart}
    line["samples"] = samples

    def against(peer, target):
        ratio = row.ratio(ours, medians[peer])
        each_round = list(map(row.ratio, samples[OURS], samples[peer]))
        found = {"peer": peer, "theirs": medians[peer], "ratio": ratio}
        found["spread"] = [min(each_round), max(each_round)]
        if target is not None:
            found |= {"target": f"{target:g}x", "target_ratio": target, "met": ratio >= target}
        return line | found

    if not medians:
        if row.limit is not None:
            line["target"] = f"{'≥' if row.higher_is_better else '≤'} {row.limit:g}"
            line["met"] = row.best([ours, row.limit]) == ours
        return [line]
    if isinstance(row.target, dict):
        return [against(peer, row.target.get(peer)) for peer in medians]
    best = row.best(medians.values())
    fastest = next(peer for peer, value in medians.items() if value == best)
    others = {peer: value for peer, value in medians.items() if peer != fastest}
    return [against(fastest, row.target) | {"others": others}]

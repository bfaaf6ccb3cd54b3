"""Timers and hand-in.

`lateness` is the 99th percentile of how late a 1 ms sleep ends, alone or beside 100 tasks that yield
in a loop. `submit` is `brood_runtime_submit` from a plain thread, against `Handle::spawn`.
"""

from suite import Row

ORDER = 20


def rows(bench):
    def lateness(workers, yielders):
        name = f"lateness/workers:{workers}/yielders:{yielders}"
        return lambda: bench.counters("embedding", name)["p99_us"]

    for load, workers, yielders in [("idle", 2, 0), ("busy", 1, 100), ("busy", 2, 100)]:
        tokio = bench.peer_costs(["tokio"], "lateness", workers, yielders)
        yield Row(f"lateness/{load}/{workers}", "µs", lateness(workers, yielders), tokio, 2)
    for workers in [1, 2]:
        ours = bench.cost("embedding", f"submit/workers:{workers}")
        tokio = bench.peer_costs(["tokio"], "submit", workers)
        yield Row(f"submit/{workers}", "ns", ours, tokio, 2, chart=True)

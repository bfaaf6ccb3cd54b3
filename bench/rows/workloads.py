"""Scheduling.

The number after the slash is the count of workers, or of the peer's threads.
"""

from suite import Row

ORDER = 10

# The peers that can express each workload, and its target on one and on two workers.
WORKLOADS = {
    "spawn": (["go", "tokio", "tbb", "fiber"], 2, 2),
    "yield": (["go", "tokio", "fiber"], 2, 2),
    "pingpong": (["go", "tokio", "fiber"], 2, 1.2),
    "queue": (["go", "tokio", "fiber"], 1.2, 1.2),
    "skynet": (["go", "tokio", "tbb"], 2, 2),
    "batch": (["go", "tokio"], 2, 2),
    "cancel": (["go", "tokio"], 2, 2),
}


def rows(bench):
    def ours(workload, workers):
        return bench.cost("workloads", f"{workload}/workers:{workers}")

    for workload, (peers, *targets) in WORKLOADS.items():
        for workers, target in enumerate(targets, 1):
            able = [peer for peer in peers if workers == 1 or peer != "fiber"]
            theirs = bench.peer_costs(able, workload, workers)
            name = f"{workload}/{workers}"
            yield Row(name, "ns", ours(workload, workers), theirs, target, chart=True)
    yield Row("spread/2", "ns", ours("spread", 2), {"one worker": ours("spread", 1)}, 1.8)

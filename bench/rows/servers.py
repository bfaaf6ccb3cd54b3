"""Servers.

The HTTP rows give the server's CPU time per request, with one thread on one core and wrk on
another, over 256 connections. `pipelined` sends 16 requests at a time, and `connect` makes a
connection for each. `echo` is a round trip with both ends of 1,000 connections in one process. The
bare ring makes the same receives and sends with no tasks or deadlines: the kernel is nearly all of
every figure. `idle/shared` is the memory that each of 9,000 connections holds after one request, with
Brood receiving into shared buffers; `idle/plain` has a 4 KiB buffer on each stack instead.
"""

import contextlib
import json
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

from suite import Missing, Row, Shared, output_of
from suite.programs import PEER_LABELS

ORDER = 40

PEERS = ["go", "tokio", "libuv", "uring"]
BARE = PEER_LABELS["uring"]
LOAD_SCRIPT = Path(__file__).resolve().parents[1] / "servers" / "load.lua"
IDLE_CONNECTIONS = 9000
ROUNDS = 7  # the sides differ by less than the machine does from one second to the next


def allow_descriptors(count):
    """Raises the limit that the servers inherit too."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count + 100:
        raise Missing(f"{count} descriptors are not allowed")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count + 100), hard))


def on_core(index):
    cores = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", str(cores[index % len(cores)])]


@contextlib.contextmanager
def serving(command, workload):
    """Yields the process id and the port of a running server."""
    with subprocess.Popen([*on_core(0), *command, workload, "1"], stdout=subprocess.PIPE) as server:
        try:
            port = server.stdout.readline()
            if not port:
                raise RuntimeError(f"{command[-1]} did not start")
            yield server.pid, int(port)
        finally:
            server.kill()


def cpu_nanoseconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


def resident_kib(pid):
    return int(re.search(r"Rss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


def under_load(bench, command, workload, depth):
    wrk = [*on_core(1), bench.tool("wrk"), "-t1", "-c256", "-d1s", "-s", LOAD_SCRIPT]
    with serving(command, workload) as (pid, port):
        before = cpu_nanoseconds(pid)
        report = output_of(*wrk, f"http://127.0.0.1:{port}/", "--", depth)
        spent = cpu_nanoseconds(pid) - before
    load = json.loads(report.splitlines()[-1])
    if load["errors"] or not load["requests"]:
        raise RuntimeError(f"wrk reported {load} for {command[-1]}")
    return {"cpu": spent / load["requests"], "p99": load["p99"]}


def ask_once(port):
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    if not client.recv(4096).endswith(b"Hello, World!"):
        raise RuntimeError("the server gave a wrong reply")
    return client


def idle_kib(command, workload):
    allow_descriptors(IDLE_CONNECTIONS)
    with serving(command, workload) as (pid, port), contextlib.ExitStack() as clients:
        before = resident_kib(pid)
        for _ in range(IDLE_CONNECTIONS):
            clients.enter_context(ask_once(port))
        return (resident_kib(pid) - before) / IDLE_CONNECTIONS


def echo_cost(command, threads):
    allow_descriptors(2000)
    return float(output_of(*command, "echo", threads))


def rows(bench):
    def brood(*environment):
        return lambda: ["env", *environment, bench.built("bench/server")]

    def peer(name):
        return lambda: [bench.peer(f"{name}-server")]

    ours = brood()
    peers = {PEER_LABELS[name]: peer(name) for name in PEERS}
    ahead = {label: 0.95 if label == BARE else 1 for label in peers}

    def load(side, workload="http", depth=1):
        return Shared(lambda: under_load(bench, side(), workload, depth))

    def compare(name, measure, target):
        theirs = {label: measure(side) for label, side in peers.items()}
        return Row(name, "ns", measure(ours), theirs, target, rounds=ROUNDS)

    runs = {side: load(side) for side in [ours, *peers.values()]}
    yield compare("http/keep-alive", lambda side: runs[side]["cpu"], ahead | {"Go": 1.15})
    runtimes = {label: runs[side]["p99"] for label, side in peers.items() if label != BARE}
    yield Row("http/p99", "us", runs[ours]["p99"], runtimes, 1, rounds=ROUNDS)
    on_epoll = load(brood("BROOD_DRIVER=epoll"))["cpu"]
    yield Row("http/epoll", "ns", on_epoll, {"Tokio": load(peers["Tokio"])["cpu"]}, 0.95)
    yield compare("http/pipelined", lambda side: load(side, depth=16)["cpu"], ahead)
    yield compare("http/connect", lambda side: load(side, "http-close")["cpu"], ahead)
    for threads in [1, 2]:
        yield compare(f"echo/{threads}", lambda side, n=threads: lambda: echo_cost(side(), n), ahead)
    yield Row("idle/shared", "KiB", lambda: idle_kib(ours(), "http-shared"), limit=6, rounds=1)
    plain = {label: lambda s=side: idle_kib(s(), "http") for label, side in peers.items()}
    yield Row("idle/plain", "KiB", lambda: idle_kib(ours(), "http"), plain, rounds=1)

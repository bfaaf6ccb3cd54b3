"""Finding and running the programs that rows measure."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

PEER_LABELS = {"go": "Go", "tokio": "Tokio", "tbb": "oneTBB", "fiber": "Boost.Fiber"}
PEER_LABELS |= {"libuv": "libuv", "uring": "bare ring"}


class Missing(Exception):
    """This machine lacks something. A peer is then skipped; for Brood's side, the row is."""


def output_of(*command, timeout=120, **options):
    """Runs a command and returns its standard output. Raises RuntimeError if it fails."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{shlex.join(command)} exited {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def existing(path):
    if not path.exists():
        raise Missing(f"{path.name} was not built")
    return path


class Bench:
    """What a module of rows is given."""

    def __init__(self, work: Path, scratch: Path, quick: bool):
        self.work = work
        self.scratch = scratch  # An empty folder on the build's disk, removed at the end.
        self.quick = quick  # Rows should then use short runs and small inputs.
        self.versions = {}
        # Outranks the build tree's RUNPATH, so every program loads the installed library.
        os.environ["LD_LIBRARY_PATH"] = str(work / "prefix" / "lib")

    def built(self, path):
        """Returns a program of the build tree, such as "examples/http-server"."""
        return existing(self.work / "brood" / path)

    def installed(self, name):
        """Returns an installed program."""
        return existing(self.work / "prefix" / "bin" / name)

    def peer(self, name):
        """Returns a program that bench/peers/build made, and notes its version."""
        program = existing(self.work / "peers" / f"peer-{name}")
        label = PEER_LABELS[name.partition("-")[0]]
        self.versions[label] = program.with_suffix(".version").read_text().strip()
        return program

    def tool(self, name, version_option="--version"):
        """Returns a program of the system, and notes its version."""
        program = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
        if not program:
            raise Missing(f"{name} is not installed")
        if name not in self.versions:
            said = subprocess.run([program, version_option], capture_output=True, text=True)
            number = re.search(r"\d+(\.\d+)+", said.stdout + said.stderr)
            self.versions[name] = number[0] if number else "unknown"
        return program

    def google(self, program, pattern):
        """Runs bench/PROGRAM's Google Benchmarks that match. Returns their JSON records."""
        options = [f"--benchmark_filter={pattern}", "--benchmark_format=json"]
        report = output_of(self.built(f"bench/{program}"), *options)
        if not report:
            raise RuntimeError(f"{program} has no benchmark that matches {pattern}")
        records = json.loads(report)["benchmarks"]
        for record in records:
            if record.get("error_occurred"):
                raise RuntimeError(f"{record['name']}: {record['error_message']}")
        return records

    def counters(self, program, name):
        """Runs one Google Benchmark, such as "spawn/workers:1". Returns its record."""
        [record] = self.google(program, f"^{name}(/iterations:.*|/real_time)?$")
        return record

    def cost(self, program, name):
        """Returns a measure of one Google Benchmark's nanoseconds per operation."""
        return lambda: self.counters(program, name)["ns_per_op"]

    def peer_costs(self, names, *arguments):
        """Returns a measure for each named peer: the one number that it prints."""

        def measure(name):
            return lambda: float(output_of(self.peer(name), *arguments))

        return {PEER_LABELS[name]: measure(name) for name in names}

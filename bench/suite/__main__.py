"""Measures Brood beside its peers, and writes a table, JSON and a chart."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
import re
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path

import rows

from . import chart, table
from .programs import Bench, Missing, output_of
from .row import judge, sample

DOCS = Path(__file__).resolve().parents[2] / "docs"
BEGIN, END = "<!-- figures: written by scripts/bench --publish -->", "<!-- end of figures -->"
EVERY_ROW = ["*"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add, flag = parser.add_argument, {"action": "store_true"}
    add("patterns", nargs="*", metavar="ROW", help="a family, row or glob: spawn, '*/2', scaling")
    add("--list", **flag, help="list the families and their rows")
    add("--quick", **flag, help="one round, and small inputs")
    add("--rounds", type=int, metavar="N", help="run each row N times")
    add("--publish", **flag, help="put a whole run's figures and chart in docs/")
    add("--no-build", **flag, help="measure what was built last")
    add("--build-only", **flag, help="set up and build, but measure nothing")
    add("--amend", **flag, help="take the rows that are not named from the last whole run")
    add("--work", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.quick and (arguments.publish or arguments.amend):
        parser.error("--quick figures cannot be published or amend a whole run")
    if arguments.publish and arguments.patterns and not arguments.amend:
        parser.error("to publish chosen rows, add --amend")
    if not arguments.patterns and not arguments.amend:
        arguments.patterns = EVERY_ROW
    return arguments


def is_chosen(family, row, patterns):
    names = [family, row.name, row.name.partition("/")[0]]
    return any(fnmatchcase(name, p) for name in names for p in patterns)


def load_families(bench, patterns):
    """Returns (name, module, rows) for each module of bench/rows/, and checks the patterns."""
    families = []
    for _, name, _ in pkgutil.iter_modules(rows.__path__):
        module = importlib.import_module(f"rows.{name}")
        if hasattr(module, "rows"):
            families.append((name, module, list(module.rows(bench))))
    families.sort(key=lambda family: getattr(family[1], "ORDER", 50))
    for pattern in patterns:
        if not any(is_chosen(name, row, [pattern]) for name, _, found in families for row in found):
            sys.exit(f"No row matches '{pattern}'. scripts/bench --list shows them.")
    return families


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = platform.release().partition("-")[0]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, Linux {kernel}"


def note_own_versions(bench):
    library = bench.built("libbrood.so").resolve()
    compiler = re.search(r"\] +(.*)", output_of("readelf", "-p", ".comment", library))[1]
    compiler = re.sub(r":? \(.*?\)", "", compiler)
    bench.versions["Brood"] = f"{library.name.partition('.so.')[2]} ({compiler})"
    for name in ["liburing", "jemalloc"]:
        bench.versions[name] = re.match(r"[\d.]+", output_of("pkg-config", "--modversion", name))[0]


def measure_row(row, rounds, results):
    """Returns the row's lines. What went wrong goes into `results`, and the run goes on."""

    def note(kind, why):
        print(f"{kind}: {row.name}: {why}", file=sys.stderr)
        results[kind].append(f"{row.name}: {why}")

    began = time.monotonic()
    try:
        lines = judge(row, sample(row, rounds, lambda why: note("skipped", why)))
    except Missing as why:
        note("skipped", why)
        return []
    except (RuntimeError, OSError, ValueError, LookupError, subprocess.SubprocessError) as why:
        note("failed", why)
        return []
    summary = "  ".join(cell for cell in table.cells(lines[0]) if cell)
    print(f"[{time.monotonic() - began:4.0f} s] {summary}", file=sys.stderr)
    return lines


def earlier_lines(row, earlier, results):
    """Returns the row's lines from an earlier run, and carries over why it had none."""
    for kind in ["skipped", "failed"]:
        results[kind] += [why for why in earlier[kind] if why.startswith(f"{row.name}: ")]
    lines = [line for family in earlier["families"] for line in family["lines"]]
    return [line for line in lines if line["name"] == row.name]


def measure(bench, families, arguments, earlier):
    bench.versions |= earlier["versions"] if earlier else {}
    try:
        note_own_versions(bench)
    except Missing:
        sys.exit("Nothing is built yet: run scripts/bench without --no-build.")
    results = {"machine": describe_machine(), "versions": bench.versions}
    results |= {"families": [], "skipped": [], "failed": []}
    for name, module, found in families:
        lines = []
        for row in found:
            if is_chosen(name, row, arguments.patterns):
                rounds = arguments.rounds or (1 if arguments.quick else row.rounds)
                lines += measure_row(row, rounds, results)
            elif earlier:
                lines += earlier_lines(row, earlier, results)
        title, _, about = module.__doc__.strip().partition("\n")
        if lines:
            family = {"title": title.rstrip("."), "about": about.strip(), "lines": lines}
            results["families"].append(family)
    return results


def publish(results):
    if results["failed"]:
        sys.exit("Not published, since rows failed. Run those again with --amend --publish.")
    page = DOCS / "performance.md"
    before, rest = page.read_text().split(BEGIN)
    _, after = rest.split(END)
    page.write_text(f"{before}{BEGIN}\n\n{table.markdown(results)}\n{END}{after}")
    (DOCS / "performance.svg").write_text(chart.svg(results))
    print(f"Updated {page} and its chart", file=sys.stderr)


def main():
    arguments = parse_arguments()
    if arguments.build_only:
        return 0
    out = arguments.work / "results"
    out.mkdir(parents=True, exist_ok=True)
    whole = out / "whole.json"
    if arguments.amend and not whole.exists():
        sys.exit("There is no whole run to amend.")
    earlier = json.loads(whole.read_text()) if arguments.amend else None
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=arguments.work) as scratch:
        bench = Bench(arguments.work, Path(scratch), arguments.quick)
        families = load_families(bench, arguments.patterns)
        if arguments.list:
            for name, _, found in families:
                print(f"{name}: {' '.join(row.name for row in found)}")
            return 0
        results = measure(bench, families, arguments, earlier)
    record = json.dumps(results, indent=1) + "\n"
    if earlier or (arguments.patterns == EVERY_ROW and not arguments.quick):
        whole.write_text(record)
    (out / "results.json").write_text(record)
    (out / "results.md").write_text(table.markdown(results))
    (out / "results.svg").write_text(chart.svg(results))
    print(table.markdown(results))
    print(f"Wrote results.md, results.json and results.svg in {out}", file=sys.stderr)
    if arguments.publish:
        publish(results)
    return 1 if results["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())

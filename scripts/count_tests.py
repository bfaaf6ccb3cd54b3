"""Adds up the cases in test logs and prints "N passed, N failed".

Usage: count_tests.py LOG...    (Meson's testlog.json, or what a unittest script printed)
"""

import json
import re
import sys
from collections import Counter

CMOCKA_VERDICTS = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def cmocka_cases(output):
    # The closing summary repeats names, which the dict folds together.
    found = re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\] (\S+)$", output, re.MULTILINE)
    return Counter(CMOCKA_VERDICTS[verdict] for verdict in {n: v for v, n in found}.values())


def unittest_cases(output):
    summary = re.search(r"^Ran (\d+) tests? in .*\n\n(.*)", output, re.MULTILINE)
    if not summary:
        return Counter()
    counts = Counter({kind: int(n) for kind, n in re.findall(r"(\w+)=(\d+)", summary[2])})
    failed, skipped = counts["failures"] + counts["errors"], counts["skipped"]
    return +Counter(passed=int(summary[1]) - failed - skipped, failed=failed, skipped=skipped)


def cases(run):
    """A program that names no case counts as one; one that crashed adds a failure."""
    output = run.get("stdout", "") + "\n" + run.get("stderr", "")
    counts = cmocka_cases(output) + unittest_cases(output)
    verdict = {"OK": "passed", "SKIP": "skipped"}.get(run["result"], "failed")
    if not counts or (verdict == "failed" and not counts["failed"]):
        counts[verdict] += 1
    return counts


def main(paths):
    total = Counter()
    for path in paths:
        with open(path, encoding="utf-8") as log:
            if path.endswith(".json"):
                total = sum((cases(json.loads(line)) for line in log), total)
            else:
                total += unittest_cases(log.read())
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")


if __name__ == "__main__":
    main(sys.argv[1:])

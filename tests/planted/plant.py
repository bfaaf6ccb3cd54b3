"""Plants faults one at a time in a copy of the source, and runs the checks that should catch each."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from faults import FAULTS

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "planted"
SOURCE, BUILD, LOGS = WORK / "source", WORK / "build", WORK / "logs"
OPTIONS = ["-Doptimization=1", "-Ddebug=false", "-Dtests=enabled"]
OPTIONS += [f"-D{part}=disabled" for part in ("examples", "tls", "man", "jemalloc")]
HANG_SECONDS = 10


def write_if_changed(path, content):
    """Leaves the time of an unchanged file alone, so that it is not compiled again."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def copy_source():
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            write_if_changed(SOURCE / name, (ROOT / name).read_bytes())


def run_or_exit(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}{command[0]} failed")


def parse(check):
    """Returns a check's driver and its command."""
    driver, _, command = check.rpartition(":")
    program, *cases = command.split()
    return driver or "io_uring", [f"tests/{program}", *cases]


def build(checks):
    run_or_exit("ninja", "-C", BUILD, *{parse(check)[1][0] for check in checks})


def passes(check, log):
    driver, command = parse(check)
    environment = {**os.environ, "BROOD_DRIVER": driver}
    if not check.startswith("interleave-"):  # which finds hangs without a clock
        environment["TEST_TIMEOUT"] = str(HANG_SECONDS)
    with open(log, "a", encoding="utf-8") as output:
        done = subprocess.run(
            command, cwd=BUILD, env=environment, stdout=output, stderr=output, check=False
        )
    return done.returncode == 0


def check_unplanted(checks):
    build(checks)
    for check in checks:
        log = LOGS / "unplanted.txt"
        log.unlink(missing_ok=True)
        if not passes(check, log) or "[       OK ]" not in log.read_text():
            sys.exit(f"With no fault planted, '{check}' fails or has no case: see {log}")


def checks_that_miss(fault):
    original = (SOURCE / fault.file).read_text()
    log = LOGS / f"{fault.name}.txt"
    log.unlink(missing_ok=True)
    try:
        (SOURCE / fault.file).write_text(original.replace(fault.right, fault.wrong))
        build(fault.checks)
        return [check for check in fault.checks if passes(check, log)]
    finally:
        (SOURCE / fault.file).write_text(original)


def applies(fault):
    path = ROOT / fault.file
    return path.exists() and path.read_text().count(fault.right) == 1


def main():
    parser = argparse.ArgumentParser(prog="plant-faults", description=__doc__)
    parser.add_argument("--list", action="store_true", help="only name them, and see that they apply")
    parser.add_argument("names", nargs="*", metavar="FAULT")
    arguments = parser.parse_args()
    for name in set(arguments.names) - {fault.name for fault in FAULTS}:
        parser.error(f"no fault is called '{name}'")
    faults = [fault for fault in FAULTS if fault.name in arguments.names or not arguments.names]

    stale = [fault for fault in faults if not applies(fault)]
    if stale:
        lines = (f"{f.name} no longer applies: {f.file} must hold this once:\n{f.right}" for f in stale)
        sys.exit("\n".join(lines))
    if arguments.list:
        print("\n".join(fault.name for fault in faults))
        return

    copy_source()
    LOGS.mkdir(exist_ok=True)
    if not (BUILD / "build.ninja").exists():
        run_or_exit("meson", "setup", *OPTIONS, BUILD, SOURCE)
    check_unplanted(sorted({check for fault in faults for check in fault.checks}))

    caught = 0
    for fault in faults:
        missed = checks_that_miss(fault)
        caught += not missed
        verdict = "MISSED by" if missed else "caught by"
        print(f"{fault.name:36} {verdict} {', '.join(missed or fault.checks)}", flush=True)
    print(f"{caught} of {len(faults)} faults caught; the output is in {LOGS}")
    sys.exit(caught != len(faults))


if __name__ == "__main__":
    main()

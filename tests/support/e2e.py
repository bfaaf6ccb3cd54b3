"""What end-to-end tests of the example programs share.

A test is a unittest script. Meson puts this directory on PYTHONPATH and names the build directory
in BROOD_BUILD_DIR.

    import e2e

    class Race(e2e.TestCase):
        def test_exits_cleanly(self):
            self.assertEqual(e2e.run("race").returncode, 0)

    e2e.main()
"""

import os
import pathlib
import subprocess
import tempfile
import unittest

SOURCE_DIR = pathlib.Path(__file__).resolve().parents[2]
BUILD_DIR = pathlib.Path(os.environ.get("BROOD_BUILD_DIR", SOURCE_DIR / "build")).resolve()
PATIENCE = 60  # seconds after which something that should be quick counts as hung


def program(name):
    """Returns the path of the built example with this name."""
    for path in (BUILD_DIR / "examples").rglob(name):
        if path.is_file():
            return str(path)
    raise FileNotFoundError(f"{name} is not built under {BUILD_DIR}")


def run(name, *arguments, **options):
    """Runs an example to its end, capturing its output. The options are subprocess.run's."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": PATIENCE}
    return subprocess.run([program(name), *map(str, arguments)], **{**defaults, **options})


class TestCase(unittest.TestCase):
    """A case with a temporary `directory`, and processes that do not outlive it."""

    def setUp(self):
        directory = tempfile.TemporaryDirectory(prefix="brood-test-")
        self.addCleanup(directory.cleanup)
        self.directory = pathlib.Path(directory.name)

    def start(self, name, *arguments, **options):
        """Starts an example with its standard output on a pipe. The options are Popen's."""
        process = subprocess.Popen(
            [program(name), *map(str, arguments)], **{"stdout": subprocess.PIPE, **options}
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process


def main():
    unittest.main(module="__main__", verbosity=2)

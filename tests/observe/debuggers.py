"""gdb with the installed script, and perf, on a program with tasks."""

import pathlib
import re
import resource
import subprocess

import e2e
import subject

SCRIPT = e2e.SOURCE_DIR / "observe" / "brood-gdb.py"


def functions_in(backtrace):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?([\w.]+) \(", backtrace, re.MULTILINE)


class Gdb(e2e.TestCase):
    def gdb(self, commands, core=None, **variables):
        """Returns what each command printed, with the program stopped at its crash."""
        arguments = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", SCRIPT]
        arguments += [] if core else ["-ex", "run crash"]
        for command in commands:
            arguments += ["-ex", r"echo @@@\n", "-ex", command]
        output = subprocess.run(
            arguments + [subject.PROGRAM] + ([core] if core else []),
            env=subject.environment(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=e2e.PATIENCE,
        ).stdout
        self.assertNotIn("Python Exception", output)
        return output.split("@@@\n")[1:]

    def check_stack(self, backtrace, innermost):
        functions = functions_in(backtrace)
        self.assertEqual([name for name in functions if name in innermost], innermost, backtrace)
        self.assertRegex(functions[-1], "brood.+task_entry")
        self.assertNotRegex(backtrace, r"\?\?|Backtrace stopped")

    def check_crash(self, core=None, **variables):
        plain, tasks, first, by_function, spinner, missing, every, after = self.gdb(
            ["backtrace", "brood tasks", 'brood backtrace "first sleeper" -full']
            + ["brood backtrace sleeper", "brood backtrace spinner", "brood backtrace nobody"]
            + ["brood backtrace all", "backtrace"],
            core,
            **variables,
        )
        self.assertEqual(
            sorted(re.findall(r"^task 0x\w+ (.*)", tasks, re.MULTILINE)),
            [
                '"first sleeper" sleeper() on worker 0: waiting on sleep',
                '"main" run_main() on worker 0: running',
                r'"second\nsleeper" sleeper() on worker 1: waiting on sleep',
                '"spinner" spinner() on worker 1: running',
            ],
        )
        self.assertRegex(functions_in(plain)[-1], "brood.+task_entry")
        self.check_stack(first, ["brood__park", "doze", "sleeper"])
        self.assertNotIn("abort", functions_in(first))
        self.assertIn("kept = 4242", first)
        self.assertEqual(functions_in(by_function).count("doze"), 2)
        self.check_stack(spinner, ["spin", "spinner"])
        self.assertIn("No task has", missing)
        self.assertEqual(len(re.findall("task_entry", every)), 4)
        self.assertEqual(functions_in(after), functions_in(plain))
        return re.search(r"#(\d+) .* doze ", first)[1]

    def test_a_live_process(self):
        level = self.check_crash()
        [printed] = self.gdb([f'brood frame "first sleeper" {level} print kept'])
        self.assertIn("$1 = 4242", printed)

    def test_a_process_that_measures_delays(self):
        self.check_crash(BROOD_MEASURE_DELAYS=1)

    def test_a_core_file_of_the_kernel(self):
        if subject.SANITIZED:
            self.skipTest("a sanitizer's core file is too large")
        pattern = pathlib.Path("/proc/sys/kernel/core_pattern").read_text()
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if "|" in pattern or "/" in pattern or limit == 0:
            self.skipTest("core files do not go to the working directory")
        subprocess.run(
            [subject.PROGRAM, "crash"],
            cwd=self.directory,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)),
            timeout=e2e.PATIENCE,
        )
        [core] = self.directory.iterdir()
        self.check_crash(core)

    def test_a_core_file_of_the_script(self):
        if subject.SANITIZED:
            self.skipTest("a sanitizer's core file is too large")
        core = self.directory / "core"
        self.gdb([f"brood gcore {core}"])
        self.check_crash(core)


e2e.main()

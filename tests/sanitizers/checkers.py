"""A user's correct program is clean under each checker, and its bugs are still found.

program.c is built as a user would build it, against this build of the library. Which checkers can
be used depends on that build's own sanitizer, which Meson names in BROOD_SANITIZE.
"""

import os
import pathlib
import shlex
import shutil
import subprocess
import tempfile
import unittest

import e2e

LIBRARY = os.environ["BROOD_SANITIZE"]


class Checker(unittest.TestCase):
    flags = []
    wrapper = []

    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory(prefix="brood-test-")
        cls.addClassCleanup(directory.cleanup)
        cls.program = pathlib.Path(directory.name) / "program"
        source = pathlib.Path(__file__).with_name("program.c")
        compiler = [*shlex.split(os.environ["CC"]), "-gdwarf-4", "-D_GNU_SOURCE", *cls.flags]
        brood = [f"-I{e2e.SOURCE_DIR}/include", f"-L{e2e.BUILD_DIR}", f"-Wl,-rpath,{e2e.BUILD_DIR}"]
        subprocess.run([*compiler, source, *brood, "-lbrood", "-o", cls.program], check=True)

    def run_part(self, part, **variables):
        return subprocess.run(
            [*self.wrapper, self.program, part],
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=e2e.PATIENCE,
        )

    def expect_clean(self, part, **variables):
        done = self.run_part(part, **variables)
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr)

    def expect_report(self, part, *phrases):
        done = self.run_part(part)
        self.assertNotEqual(done.returncode, 0)
        for phrase in phrases:
            self.assertIn(phrase, done.stderr)


@unittest.skipIf(LIBRARY == "thread", "the library is built for ThreadSanitizer")
class Address(Checker):
    flags = ["-fsanitize=address,undefined"]

    def test_correct_programs_are_clean_with_and_without_fake_stacks(self):
        for part in "share", "jump", "waves":
            for fake in 0, 1:
                with self.subTest(part=part, fake=fake):
                    self.expect_clean(part, ASAN_OPTIONS=f"detect_stack_use_after_return={fake}")

    def test_what_waiting_tasks_and_main_hold_at_an_exit_is_no_leak(self):
        self.expect_clean("exit")

    def test_overrun_of_a_tasks_local_is_found(self):
        self.expect_report("overrun", "stack-buffer-overflow", "'text'")

    def test_use_after_free_is_found(self):
        self.expect_report("use-after-free", "heap-use-after-free", "read_text")

    def test_leak_is_found(self):
        self.expect_report("leak", "256 byte(s) leaked", "new_text")


@unittest.skipUnless(LIBRARY == "thread", "the library is not built for ThreadSanitizer")
class Thread(Checker):
    flags = ["-fsanitize=thread"]

    def test_correct_programs_are_clean(self):
        for part in "share", "jump", "waves":
            with self.subTest(part=part):
                self.expect_clean(part)

    def test_race_between_two_tasks_is_found(self):
        self.expect_report("race", "data race", "count_without_lock")


@unittest.skipUnless(LIBRARY == "none", "the library has a sanitizer")
class ThreadWithOrdinaryLibrary(Checker):
    flags = ["-fsanitize=thread"]

    def test_log_names_the_build_that_it_takes(self):
        self.assertIn("-Db_sanitize=thread", self.run_part("nothing").stderr)


@unittest.skipUnless(LIBRARY == "none", "the library has a sanitizer")
@unittest.skipUnless(shutil.which("valgrind"), "Valgrind is not installed")
@unittest.skipUnless(os.environ.get("BROOD_DRIVER") == "epoll", "Valgrind always gets epoll")
class Valgrind(Checker):
    wrapper = ["env", "-uBROOD_DRIVER", "valgrind", "-q", "--leak-check=full", "--error-exitcode=1"]

    def test_correct_programs_are_clean(self):
        for part in "share", "jump", "waves":
            with self.subTest(part=part):
                self.expect_clean(part)

    def test_use_after_free_is_found(self):
        self.expect_report("use-after-free", "Invalid read", "read_text")

    def test_leak_is_found(self):
        self.expect_report("leak", "definitely lost", "lose_text")


e2e.main()

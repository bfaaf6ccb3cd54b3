"""brood-sum: unreadable files, deadlines, failed writes, signals and the terminal."""

import ctypes
import fcntl
import os
import pty
import signal
import subprocess
import termios

import e2e
from common import Case

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2


def obey_permissions():
    """Takes away root's right to read anything. Other users never had it."""
    for capability in CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH:
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)


class Failures(Case):
    def setUp(self):
        super().setUp()
        self.a, self.b = self.write("a"), self.write("b")

    def endless_fifo(self):
        """Returns the name of a FIFO that has some bytes and never ends."""
        fd = os.open(self.directory / self.fifo(), os.O_RDWR)
        self.addCleanup(os.close, fd)
        os.write(fd, b"part of it")
        return "fifo"

    def test_missing_file_is_named_and_the_rest_go_on(self):
        self.assert_fails(["a", "gone", "", "b"], self.a + self.b, "gone: No such", "'': No such")

    def test_name_in_a_message_stays_text(self):
        self.assert_fails(["x\x1b[2J\ny"], b"", "x\\x1b[2J\\ny: No such")

    def test_stray_space_in_a_list_is_made_visible(self):
        self.assert_fails(["--files-from=-"], b"", "'a ': No such", input=b"a \n")

    def test_unreadable_file_and_directory(self):
        readable = self.write("t/z")
        for name, closed in ("t/dir/file", "t/dir"), ("t/file", "t/file"):
            self.write(name)
            os.chmod(self.directory / closed, 0)
        messages = "t/dir: Permission denied", "t/file: Permission denied"
        self.assert_fails(["t"], readable, *messages, preexec_fn=obey_permissions)

    def test_read_error_gives_no_sum(self):
        self.assert_fails(["/proc/self/mem", "a"], self.a, "mem: Input/output error")

    def test_file_that_vanishes_while_queued(self):
        process = self.begin("-j1", self.fifo(), "a", "b")
        with open(self.directory / "fifo", "wb"):
            os.unlink(self.directory / "a")
        output, said = process.communicate()
        self.assertEqual(output.splitlines(True)[1:], [self.b])
        self.assertEqual((process.returncode, said), (1, b"brood-sum: a: No such file or directory\n"))

    def test_item_timeout_ends_an_open_a_read_and_an_endless_device(self):
        names = [self.fifo("unopened"), self.endless_fifo(), "/dev/zero"]
        messages = [f"{name}: timed out" for name in names]
        self.assert_fails(["--item-timeout", "0.05", *names], b"", *messages)

    def test_item_timeout_ends_a_huge_file(self):
        with open(self.directory / "huge", "wb") as file:
            file.truncate(1 << 40)
        self.assert_fails(["--item-timeout=0.05", "huge"], b"", "huge: timed out")

    def test_files_after_one_that_timed_out_go_on(self):
        arguments = ["-j1", "--item-timeout=0.5", self.endless_fifo(), "b"]
        self.assert_fails(arguments, self.b, "fifo: timed out")

    def test_timeout_names_what_it_cut_short_and_keeps_what_was_done(self):
        arguments = ["--timeout=0.7", "a", self.endless_fifo(), "b"]
        self.assert_fails(arguments, self.a + self.b, "fifo: timed out", "--timeout passed")

    def test_timeout_ends_a_list_that_never_ends(self):
        self.assert_fails(["--timeout=0.02", "-c", self.fifo()], b"", "--timeout passed")

    def test_fail_fast_prints_nothing_past_the_failure(self):
        self.assert_fails(["--fail-fast", "a", "gone", "b", self.fifo()], self.a, "gone: No such")

    def test_fail_fast_does_not_wait_for_an_earlier_file_that_hangs(self):
        outcome = self.sum("--fail-fast", self.fifo(), "gone", "b")
        self.assertEqual(outcome, (1, b"", "brood-sum: gone: No such file or directory\n"))

    def test_failed_write_is_an_error_and_stops_the_run(self):
        with open("/dev/full", "wb") as full:
            for arguments in ["a"], ["a", self.fifo()], ["--help"]:
                self.assert_fails(arguments, None, "write error: No space left", stdout=full)

    def test_closed_standard_streams(self):
        self.assert_fails(["a"], b"", "write error: Bad file", preexec_fn=lambda: os.close(1))
        self.assert_fails(["-"], b"", "-: Bad file", preexec_fn=lambda: os.close(0))

    def test_broken_pipe_ends_it_as_it_does_other_filters(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        self.assertEqual(self.sum("a", stdout=writing), (-signal.SIGPIPE, None, ""))
        self.assert_fails(["a"], None, "Broken pipe", stdout=writing, restore_signals=False)

    def interruptible(self, *arguments):
        return self.begin(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def test_finished_lines_come_out_early_and_a_signal_ends_the_run(self):
        fifo = self.endless_fifo()
        for number in signal.SIGINT, signal.SIGTERM:
            process = self.interruptible("a", fifo)
            self.assertEqual(process.stdout.readline(), self.a)
            process.send_signal(number)
            self.assertEqual(process.communicate(), (b"", b""))
            self.assertEqual(process.returncode, -number)

    def test_interrupt_leaves_whole_lines_with_a_reader_that_has_stalled(self):
        process = self.interruptible(*["a"] * 5000)
        first = os.read(process.stdout.fileno(), 1)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(e2e.PATIENCE), -signal.SIGINT)
        self.assertEqual(set((first + process.stdout.read()).splitlines(True)), {self.a})

    def test_timeout_ends_a_run_whose_reader_has_stalled(self):
        process = self.begin("--timeout=0.3", *["a"] * 5000)
        self.assertEqual(process.wait(e2e.PATIENCE), 1)
        self.assertIn(b"--timeout passed", process.stderr.read())

    def test_progress_shows_on_a_terminal_and_is_erased(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        process = self.begin(
            "a",
            self.fifo(),
            stdin=subprocess.DEVNULL,
            stderr=terminal,
            env={**os.environ, "TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
        )
        shown = b""
        while b"1 files" not in shown:
            shown += os.read(master, 4096)
        open(self.directory / "fifo", "wb").close()
        self.assertEqual(len(process.communicate()[0].splitlines()), 2)
        os.write(terminal, b"$")
        while not shown.endswith(b"$"):
            shown += os.read(master, 4096)
        self.assertTrue(shown.endswith(b"\r\x1b[K$"), shown)


e2e.main()

"""What the tests of brood-sum share."""

import hashlib
import os
import subprocess

import e2e

ODD_NAMES = [
    b"plain",
    b"two  spaces ",
    b" leading",
    b"*star",
    b"-dash",
    b"#hash",
    b"(a) = b",
    b"back\\slash",
    b"new\nline",
    b"return\r",
    b"tab\there",
    b"\xff\xfe not text",
    "é 日本".encode(),
    b"x" * 255,
]


def line_for(content, name):
    """Returns sha256sum's line for a name that needs no escapes."""
    return hashlib.sha256(content).hexdigest().encode() + b"  " + os.fsencode(name) + b"\n"


class Case(e2e.TestCase):
    """Runs commands in the case's own directory."""

    def write(self, name, content=None):
        """Makes a file, by default with its own name in it. Returns the line that it deserves."""
        path = self.directory / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = os.fsencode(name) if content is None else content
        path.write_bytes(content)
        return line_for(content, name)

    def write_odd_names(self):
        names = [b"tree/" + name for name in ODD_NAMES] + [b"tree/di\nr/inside"]
        for name in names:
            self.write(name)
        return sorted(names)

    def fifo(self, name="fifo"):
        os.mkfifo(self.directory / name)
        return name

    def sum(self, *arguments, **options):
        """Returns brood-sum's exit status, output and messages."""
        options = {"cwd": self.directory, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = e2e.run("brood-sum", *arguments, **options)
        return done.returncode, done.stdout, (done.stderr or b"").decode(errors="replace")

    def begin(self, *arguments, **options):
        options = {"cwd": self.directory, "stderr": subprocess.PIPE, **options}
        return self.start("brood-sum", *arguments, **options)

    def tool(self, *command, **options):
        """Returns what another program prints."""
        return subprocess.run(command, cwd=self.directory, capture_output=True, **options).stdout

    def assert_prints(self, arguments, output, **options):
        self.assertEqual(self.sum(*arguments, **options), (0, output, ""))

    def assert_fails(self, arguments, output, *messages, **options):
        status, printed, said = self.sum(*arguments, **options)
        self.assertEqual((status, printed), (1, output), said)
        for message in messages:
            self.assertIn(message, said)

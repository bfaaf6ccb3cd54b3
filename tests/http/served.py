"""A running http-server, and a client that speaks to it byte by byte."""

import collections
import os
import pathlib
import random
import re
import socket
import ssl
import struct
import subprocess
import time

import e2e

PAGE = b"<h1>hello</h1>\n"
BIG = random.Random(1).randbytes(1 << 20) * 12  # more than the socket buffers hold

# Every client here talks to loopback directly.
for variable in list(os.environ):
    if variable.lower().endswith("_proxy"):
        del os.environ[variable]

Response = collections.namedtuple("Response", "status fields body")


def request(path, *fields, method="GET", version="1.1"):
    lines = [f"{method} {path} HTTP/{version}", "Host: localhost", *fields, "", ""]
    return "\r\n".join(lines).encode("latin-1")


def wait_until(condition, what):
    deadline = time.monotonic() + e2e.PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.005)


class Client:
    def __init__(self, port, trust=None, window=None):
        self.socket = socket.socket()
        self.socket.settimeout(e2e.PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if window:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        self.socket.connect(("127.0.0.1", port))
        if trust:
            context = ssl.create_default_context(cafile=trust)
            self.socket = context.wrap_socket(
                self.socket, server_hostname="localhost", suppress_ragged_eofs=False
            )
        self.input = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def head(self):
        status = int(self.input.readline().split()[1])
        lines = iter(lambda: self.input.readline().decode("latin-1").rstrip("\r\n"), "")
        return status, dict(line.split(": ", 1) for line in lines)

    def response(self):
        status, fields = self.head()
        return Response(status, fields, self.input.read(int(fields.get("Content-Length", 0))))

    def get(self, *arguments, **options):
        self.send(request(*arguments, **options))
        return self.response()

    def rest(self):
        return self.input.read()

    def close(self):
        self.input.close()
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class TestCase(e2e.TestCase):
    """A case with a `root` to serve. Its server must exit with 0 at the end."""

    def setUp(self):
        super().setUp()
        self.root = self.directory / "root"
        self.root.mkdir()
        (self.root / "index.html").write_bytes(PAGE)

    def add_big_file(self):
        (self.root / "big").write_bytes(BIG)

    def make_certificate(self, name="localhost"):
        """Returns the options that make a server present it. `self.trust` is its file."""
        self.trust, key = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
            + ["-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
            + ["-keyout", key, "-out", self.trust],
            check=True,
            capture_output=True,
        )
        return "--cert", self.trust, "--key", key

    def serve(self, *options, **popen_options):
        self.server = self.start(
            "http-server",
            *["--root", self.root, "--port", 0, "--workers", 2, *options],
            stderr=subprocess.PIPE,
            **popen_options,
        )
        self.await_listening()

    def await_listening(self):
        self.addCleanup(self.stop, self.server)
        line = self.server.stderr.readline().decode()
        self.assertRegex(line, r"listening on 127\.0\.0\.1:\d+$")
        self.port = int(re.search(r"\d+$", line)[0])
        self.url = f"http://127.0.0.1:{self.port}"

    def stop(self, server):
        server.terminate()
        log = server.communicate(timeout=e2e.PATIENCE)[1].decode()
        self.assertEqual(server.returncode, 0, log)

    def connect(self, **options):
        client = Client(self.port, **options)
        self.addCleanup(client.close)
        return client

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.server.pid}/fd"))

    def memory_kib(self, kind):
        status = pathlib.Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1])

    def assert_serving(self, **options):
        client = self.connect(**options)
        self.assertEqual(client.get("/").body, PAGE)
        client.close()

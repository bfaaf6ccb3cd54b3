"""What an idle connection costs each example server."""

import json
import mmap
import pathlib
import re
import resource
import time
import unittest

import e2e
import servers

CONNECTIONS = 1000
DESCRIPTORS = 4 * CONNECTIONS

options = json.loads((e2e.BUILD_DIR / "meson-info/intro-buildoptions.json").read_text())
build = {option["name"]: option["value"] for option in options}


def resident_kib(process):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1])


@unittest.skipIf(
    build["b_sanitize"] != "none" or build["optimization"] not in "23" or mmap.PAGESIZE != 4096,
    "the figure is for an optimized build with 4 KiB pages",
)
class IdleMemory(servers.TestCase):
    def setUp(self):
        super().setUp()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if most < DESCRIPTORS:
            self.skipTest("RLIMIT_NOFILE is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, most))

    def assert_cheap(self, server, port, message, rounds=1, kib=6):
        def add_clients(count):
            for _ in range(count):
                client = self.connect(port)
                for _ in range(rounds):
                    client.sendall(message)
                    self.assertTrue(client.recv(9999))

        add_clients(100)  # for what is allocated only once
        most = resident_kib(server) + kib * CONNECTIONS
        add_clients(CONNECTIONS)
        patience = time.monotonic() + 10
        while resident_kib(server) > most and time.monotonic() < patience:
            time.sleep(0.05)
        self.assertLessEqual(resident_kib(server), most)

    def test_echo_server(self):
        self.assert_cheap(*self.serve("echo-server", ":0"), b"x")

    def test_proxy_with_its_two_connections(self):
        _, target = self.serve("echo-server", ":0")
        self.assert_cheap(*self.serve("proxy", "-l", ":0", f":{target}"), b"x", kib=20)

    @unittest.skipUnless(list(e2e.BUILD_DIR.glob("examples/*/http-server")), "it is not built")
    def test_http_server_after_a_burst(self):
        (self.directory / "index.html").write_text("hello")
        server, port = self.serve("http-server", "--port", 0, "--root", self.directory)
        self.assert_cheap(server, port, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", rounds=3)


e2e.main()

"""http-server with clients that misbehave.

The last test makes a few thousand requests. For the full run:

    PYTHONPATH=tests/support python3 tests/http/test_abuse.py --requests 1000000 Endurance
"""

import argparse
import contextlib
import itertools
import resource
import select
import socket
import sys
import time

import e2e
import served
from served import BIG, PAGE, Client, request

parser = argparse.ArgumentParser(add_help=False)
parser.add_argument("--requests", type=int, default=3000)
arguments, sys.argv[1:] = parser.parse_known_args()


class Slow(served.TestCase):
    def test_a_byte_at_a_time_does_not_extend_the_deadline(self):
        self.serve("--header-timeout", 0.5)
        healthy = self.connect()
        slow = self.connect()
        began = time.monotonic()
        for byte in itertools.chain(b"GET / HTTP/1.1\r\nX: ", itertools.repeat(ord("x"), 600)):
            slow.send(bytes([byte]))
            self.assertEqual(healthy.get("/").body, PAGE)
            if select.select([slow.socket], [], [], 0.1)[0]:
                break
        else:
            self.fail("the slow client is still connected")
        self.assertGreaterEqual(time.monotonic() - began, 0.5)
        self.assertEqual(slow.response().status, 408)
        self.assertEqual(slow.rest(), b"")

    def test_silence_ends_a_connection(self):
        self.serve("--header-timeout", 0.05)
        self.assertEqual(self.connect().rest(), b"")
        self.serve("--header-timeout", 0.05, *self.make_certificate())
        stalled = self.connect()
        with contextlib.suppress(ConnectionError):
            stalled.send(b"\x16\x03\x01\x02\x00")
            self.assertEqual(stalled.rest(), b"")
        self.serve("--idle-timeout", 0.05)
        idle = self.connect()
        idle.get("/")
        self.assertEqual(idle.rest(), b"")

    def test_the_idle_timeout_runs_from_the_last_answer_of_a_burst(self):
        self.serve("--idle-timeout", 2.2)
        client = self.connect()
        for _ in range(3):
            asked = time.monotonic()
            self.assertEqual(client.get("/").body, PAGE)
        self.assertEqual(client.rest(), b"")
        self.assertGreaterEqual(time.monotonic() - asked, 2.2)

    def test_a_client_that_never_reads_is_reset(self):
        self.add_big_file()
        (self.root / "small").write_bytes(BIG[:15000])
        for secure in [False, True]:
            self.serve("--send-timeout", 0.1, *(self.make_certificate() if secure else []))
            trust = self.trust if secure else None
            resets = select.poll()
            for text in [request("/big"), request("/small") * 1000]:
                deaf = self.connect(window=4096, trust=trust)
                with contextlib.suppress(OSError):  # the reset may come this soon
                    deaf.send(text)
                resets.register(deaf.socket, select.POLLHUP)
            self.assert_serving(trust=trust)
            served.wait_until(lambda: len(resets.poll(0)) == 2, "both are reset")

    def test_a_slow_download_outlasts_the_send_timeout(self):
        self.add_big_file()
        self.serve("--send-timeout", 1)
        client = self.connect(window=65536)
        client.send(request("/big"))
        client.head()
        for offset in range(0, len(BIG), 1 << 20):
            self.assertTrue(client.input.read(1 << 20) == BIG[offset : offset + (1 << 20)])
            time.sleep(0.17 if offset < 8 << 20 else 0)


class Malformed(served.TestCase):
    def test_each_gets_its_status_and_is_dropped(self):
        self.serve()
        healthy = self.connect()
        smuggled = request("/")
        for status, text in [
            (400, b"\x00\xff\xfe garbage"),
            (400, b"GET / HTTP/1.1\r\n\r\n"),
            (400, b"GET /a b HTTP/1.1\r\n"),
            (400, request("*")),
            (400, request("/", "Host: twice")),
            (400, request("/", "No colon")),
            (400, request("/", "X: a\x00b")),
            (400, request("/", "Content-Length: -1")),
            (400, request("/", "Content-Length: 1", "Content-Length: 2")),
            (400, request("/", f"Content-Length : {len(smuggled)}") + smuggled),
            (400, request("/", "Content-Length: 3", "Transfer-Encoding: chunked")),
            (405, request("/", "Content-Length: 300000", method="POST") + BIG[:300000]),
            (405, request("localhost:1", method="CONNECT")),
            (413, request("/", f"Content-Length: {len(smuggled)}") + smuggled),
            (413, request("/", "Transfer-Encoding: chunked") + b"0\r\n\r\n"),
            (414, request("/" + "x" * 9000)),
            (431, request("/", "X: " + "x" * 300000)),
            (431, request("/", *["X: x"] * 10000)),
            (431, b"\r\n" * 20000),
            (505, request("/", version="2.0")),
        ]:
            with self.subTest(text[:70]):
                client = self.connect()
                client.send(text)
                response = client.response()
                self.assertEqual((response.status, response.fields["Connection"]), (status, "close"))
                self.assertEqual(client.rest(), b"")
                client.close()
                self.assertEqual(healthy.get("/").body, PAGE)
        self.assertEqual(healthy.get("/?" + "x" * 8000, "Cookie: " + "x" * 24000).body, PAGE)

    def test_a_request_that_ends_early_is_refused(self):
        self.serve()
        client = self.connect()
        client.send(request("/")[:-2])
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.response().status, 400)
        client.close()

    def test_plain_text_on_the_tls_port_is_dropped(self):
        self.serve(*self.make_certificate())
        client = self.connect()
        client.send(request("/"))
        self.assertNotIn(PAGE, client.rest())
        self.assert_serving(trust=self.trust)


class Endurance(served.TestCase):
    def test_more_clients_than_descriptors_all_get_their_turn(self):
        self.serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        clients = [self.connect() for _ in range(100)]
        for client in clients:
            client.send(request("/"))
        for client in clients:
            self.assertEqual(client.response().body, PAGE)
            client.close()

    def make_requests(self, count):
        """Each connection makes nine requests, and a tenth that is cut off in one of five ways."""
        paths = ["/"] * 7 + ["/absent", "/folder"]
        nine = b"".join(map(request, paths))
        for turn in range(count // 10):
            client = Client(self.port, window=16384)
            client.send(nine)
            self.assertEqual([client.response().status for _ in paths], [200] * 7 + [404, 301])
            way = turn % 5
            client.send(request("/big")[: -5 if way < 2 else None])
            if way > 2:
                client.head()
            (client.close if way in (0, 3) else client.reset)()

    def test_descriptors_and_memory_return_to_where_they_started(self):
        self.add_big_file()
        (self.root / "folder").mkdir()
        self.serve()
        descriptors = self.descriptors()

        def resident_after(count):
            self.make_requests(count)
            served.wait_until(lambda: self.descriptors() == descriptors, "all are closed")
            return self.memory_kib("RssAnon")

        before = resident_after(1000)  # the allocator's caches and the stack pools are then warm
        after = resident_after(arguments.requests)
        print(f"{descriptors} descriptors; {before} KiB before, {after} KiB after", file=sys.stderr)
        sanitized = self.memory_kib("VmSize") > 1 << 30  # which checks for leaks at the exit instead
        if not sanitized:
            self.assertLessEqual(after, before + 2048)


e2e.main()

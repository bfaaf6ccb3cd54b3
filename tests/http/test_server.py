"""http-server: what it answers, where it will not go, and how it stops."""

import os
import pathlib
import socket
import subprocess
import time

import e2e
import served
from served import BIG, PAGE, request


class Files(served.TestCase):
    def setUp(self):
        super().setUp()
        self.serve()
        self.client = self.connect()

    def test_files_of_every_size_share_one_connection(self):
        for size in [0, 1, 4096, 16200, 16383, 16384, 16385, 100000, len(BIG)]:
            (self.root / "file").write_bytes(BIG[:size])
            self.assertTrue(self.client.get("/file").body == BIG[:size], size)

    def test_names_are_decoded_and_give_the_type(self):
        (self.root / "café 1+1.CSS").write_bytes(b"x")
        response = self.client.get("/caf%C3%a9%201+1.CSS?v=%zz#top")
        self.assertEqual(response.fields["Content-Type"], "text/css; charset=utf-8")
        self.assertEqual(self.client.get("http://localhost//./index.html").body, PAGE)
        self.assertRegex(response.fields["Date"], r"^\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT$")

    def test_head_has_no_body(self):
        for path, status in [("/", 200), ("/absent", 404)]:
            self.client.send(request(path, method="HEAD"))
            self.assertEqual(self.client.head()[0], status)
        self.assertEqual(self.client.get("/").body, PAGE)

    def test_pipelined_requests_are_answered_in_order(self):
        for number in range(10):
            (self.root / str(number)).write_bytes(BIG[number : 4000 * number + 10])
        last = request("/")
        self.client.send(b"".join(request(f"/{n % 10}") for n in range(200)) + last[:9])
        for n in range(200):  # without waiting for the rest of the last one
            self.assertTrue(self.client.response().body == BIG[n % 10 : 4000 * (n % 10) + 10])
        self.client.send(last[9:])
        self.assertEqual(self.client.response().body, PAGE)

    def test_a_request_may_be_split_anywhere(self):
        for byte in request("/index.html", "X-Empty:", "rAnGe: bytes=1-2"):
            self.client.send(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual(self.client.response().body, PAGE[1:3])

    def test_keep_alive_follows_the_version(self):
        response = self.client.get("/", "Connection: keep-alive", version="1.0")
        self.assertEqual(response.fields["Connection"], "keep-alive")
        for text in [b"GET / HTTP/1.0\n\n", request("/", "Connection: close")]:
            client = self.connect()
            client.send(text)
            self.assertEqual(client.response().fields["Connection"], "close")
            self.assertEqual(client.rest(), b"")

    def test_a_directory_gets_its_slash(self):
        (self.root / "a\r\nb: c").mkdir()
        response = self.client.get("//a%0D%0Ab:%20c?x=1&y=<")
        self.assertEqual(response.status, 301)
        self.assertEqual(response.fields["Location"], "./a%0D%0Ab%3A%20c/?x=1&y=%3C")
        self.assertEqual(self.client.get("/a%0D%0Ab%3A%20c/").status, 404)

    def test_an_unchanged_file_is_not_sent_again(self):
        os.utime(self.root / "index.html", (0, 951782400))
        fields = self.client.get("/").fields
        self.assertEqual(fields["Last-Modified"], "Tue, 29 Feb 2000 00:00:00 GMT")
        conditions = [
            f'If-None-Match: "other", W/{fields["ETag"]}',
            f"If-Modified-Since: {fields['Last-Modified']}",
        ]
        self.assertEqual([self.client.get("/", field).status for field in conditions], [304, 304])
        (self.root / "index.html").write_bytes(PAGE.upper())
        self.assertEqual([self.client.get("/", field).status for field in conditions], [200, 200])

    def test_ranges(self):
        (self.root / "digits").write_bytes(b"0123456789")
        for wanted, status, extent, body in [
            ("2-4", 206, "bytes 2-4/10", b"234"),
            ("7-", 206, "bytes 7-9/10", b"789"),
            ("-2", 206, "bytes 8-9/10", b"89"),
            ("-99", 206, "bytes 0-9/10", b"0123456789"),
            ("9-" + "9" * 30, 206, "bytes 9-9/10", b"9"),
            ("10-", 416, "bytes */10", b"416 Range Not Satisfiable\n"),
            ("-0", 416, "bytes */10", b"416 Range Not Satisfiable\n"),
            *[(odd, 200, None, b"0123456789") for odd in ["4-2", "1-2,4-5", "-", "", "x"]],
        ]:
            got = self.client.get("/digits", f"Range: bytes={wanted}")
            self.assertEqual(
                (got.status, got.fields.get("Content-Range"), got.body), (status, extent, body)
            )
        tag = self.client.get("/digits").fields["ETag"]
        for condition, status in [(tag, 206), ('"old"', 200)]:
            got = self.client.get("/digits", "Range: bytes=1-", f"If-Range: {condition}")
            self.assertEqual(got.status, status)

    def test_no_path_leads_out_of_the_root(self):
        secret = self.directory / "secret"
        secret.write_bytes(b"secret")
        (self.root / ".env").write_bytes(b"secret")
        (self.root / "absolute").symlink_to(secret)
        (self.root / "relative").symlink_to("../secret")
        (self.root / "up").symlink_to("..")
        (self.root / "loop").symlink_to("loop")
        (self.root / "inside").symlink_to("index.html")
        (self.root / ".well-known").mkdir()
        (self.root / ".well-known/token").write_bytes(b"token")
        os.mkfifo(self.root / "fifo")
        for status, paths in {
            400: ["/../secret", "/%2e%2e/secret", "/..%2fsecret", "/a/..", "/index.html%00", "/%2"],
            403: ["/absolute", "/relative", "/up/secret", "/up/root/index.html", "/loop", "/fifo"],
            404: [f"/{secret}", "/%252e%252e/secret", "/.env", "/%2eenv", "/" + "x" * 5000],
            200: ["/inside", "/.well-known/token"],
        }.items():
            for path in paths:
                self.assertEqual(self.connect().get(path).status, status, path)

    def test_a_file_that_shrinks_ends_the_connection(self):
        self.add_big_file()
        client = self.connect(window=4096)
        client.send(request("/big") + request("/"))
        client.head()
        os.truncate(self.root / "big", 0)
        rest = client.rest()
        self.assertLess(len(rest), len(BIG))
        self.assertNotIn(PAGE, rest)


class Freshness(served.TestCase):
    def test_no_request_sees_a_file_older_than_itself(self):
        self.serve("--workers", 1)
        clients = [self.connect() for _ in range(8)]
        for version in range(100):
            (self.root / "new").write_text(f"{version:03}")
            os.utime(self.root / "new", (0, 0))  # nothing but its bytes tells it from the last
            (self.root / "new").replace(self.root / "file")
            for client in clients:  # the second request is only completed in the next round
                client.send(b"\r\n" * (version > 0) + request("/file") + request("/file")[:-2])
            for client in clients:
                for _ in range(1 + (version > 0)):
                    self.assertEqual(client.response().body, b"%03d" % version)
        (self.root / "file").unlink()
        self.assertEqual(self.connect().get("/file").status, 404)

    def test_a_cache_time_allows_older_copies_of_the_right_file(self):
        self.serve("--cache", 1000)
        client = self.connect()
        client.get("/")
        (self.root / "index.html").write_bytes(b"changed")
        self.assertEqual(client.get("/").body, PAGE)
        names = [str(number) for number in range(300)]  # enough for some to share a slot
        for name in names:
            (self.root / name).write_text(name)
        self.assertEqual([client.get(f"/{name}").body.decode() for name in names * 2], names * 2)


class Stopping(served.TestCase):
    def listens(self):
        return f":{self.port:04X} 00000000:0000 0A" in pathlib.Path("/proc/net/tcp").read_text()

    def check_graceful_stop(self, **options):
        self.add_big_file()
        idle, downloading, asking = (self.connect(window=65536, **options) for _ in range(3))
        idle.get("/")
        downloading.send(request("/big"))
        downloading.head()
        asking.send(request("/") + request("/")[:10])
        asking.response()

        self.assertTrue(self.listens())
        self.server.terminate()
        self.assertEqual(idle.rest(), b"")
        served.wait_until(lambda: not self.listens(), "the listener is closed")
        asking.send(request("/")[10:])
        last = asking.response()
        self.assertEqual((last.body, last.fields["Connection"]), (PAGE, "close"))
        asking.close()
        downloading.send(request("/"))  # unread input must not turn the close into a reset
        self.assertTrue(downloading.input.read(len(BIG)) == BIG)
        downloading.close()
        self.assertEqual(self.server.wait(e2e.PATIENCE), 0)

    def test_sigterm_finishes_the_responses_in_flight(self):
        self.serve("--grace", 100)
        self.check_graceful_stop()

    def test_so_it_does_over_tls(self):
        self.serve("--grace", 100, *self.make_certificate())
        self.check_graceful_stop(trust=self.trust)

    def test_the_grace_ends(self):
        self.add_big_file()
        self.serve("--grace", 0.1, "--send-timeout", 1000)
        stalled = self.connect(window=4096)
        stalled.send(request("/big"))
        stalled.head()
        began = time.monotonic()
        self.server.terminate()
        self.assertEqual(self.server.wait(e2e.PATIENCE), 0)
        self.assertGreaterEqual(time.monotonic() - began, 0.1)


class Starting(served.TestCase):
    def test_mistakes_are_named(self):
        taken = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(taken.close)
        root = ["--root", self.root, "--port", 0]
        for arguments, status, message in [
            (["--port", 0], 2, "--root must"),
            ([*root, "--port", "65536"], 2, "65536"),
            ([*root, "--grace", "nan"], 2, "nan"),
            ([*root, "--key", "k"], 2, "follow its --cert"),
            ([*root, "--root", self.root / "index.html"], 1, "index.html: Not a directory"),
            ([*root, "--cert", self.root / "absent.pem"], 1, "absent.pem: No such file"),
            ([*root, "--port", taken.getsockname()[1]], 1, "already in use"),
        ]:
            done = e2e.run("http-server", *arguments, text=True)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(message, done.stderr)

    def test_the_send_buffer_can_be_set(self):
        self.serve("--send-buffer", 20000)
        self.connect().get("/")
        sockets = subprocess.check_output(["ss", "-Htmn", "sport", "=", f":{self.port}"], text=True)
        self.assertIn("tb40000,", sockets)  # the kernel doubles it

    def test_it_takes_a_socket_from_the_service_manager(self):
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" --root "$1" 3<&0 0</dev/null'
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.server = subprocess.Popen(
                ["sh", "-c", script, e2e.program("http-server"), self.root],
                stdin=listener,
                stderr=subprocess.PIPE,
            )
            self.await_listening()
            self.assertEqual(self.port, listener.getsockname()[1])
        self.assert_serving()


e2e.main()

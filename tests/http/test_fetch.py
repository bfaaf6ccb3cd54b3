"""fetch, against http-server and a flaky server, both on loopback."""

import collections
import contextlib
import http.server
import resource
import signal
import socket
import subprocess
import threading
import time

import e2e
import served
from served import BIG, PAGE

BODY = BIG[:400000]


class Flaky(http.server.BaseHTTPRequestHandler):
    """The path /a,b,c/NAME does a at the first request, b at the second, and c from then on."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def reply(self, status, body, sent=None, **fields):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def do_GET(self):
        times = self.server.requests[self.path.rpartition("/")[2]]
        times.append(time.monotonic())
        steps = self.path.split("/")[1].split(",")
        step, _, argument = steps[min(len(times), len(steps)) - 1].partition("=")
        self.close_connection = step in ("drop", "cut", "stall")
        if step == "ok":
            self.reply(200, BODY)
        elif step in ("cut", "stall"):
            self.reply(200, BODY, sent=len(BODY) - 1)
            if step == "stall":
                self.rfile.read(1)
        elif step == "meet":
            self.server.meeting.wait(e2e.PATIENCE)
            self.reply(200, BODY)
        elif step == "moved":
            self.reply(302, b"moved", Location=self.server.destination)
        elif step != "drop":
            self.reply(int(step), b"error", **({"Retry_After": argument} if argument else {}))


class Fetching(served.TestCase):
    def setUp(self):
        super().setUp()
        self.output = self.directory / "output"
        self.list = self.directory / "list"

    def start_flaky(self):
        self.flaky = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Flaky)
        self.flaky.socket.listen(64)
        self.flaky.requests = collections.defaultdict(list)
        self.flaky.connections = 0
        threading.Thread(target=self.flaky.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.flaky.server_close)
        self.addCleanup(self.flaky.shutdown)
        self.url = f"http://127.0.0.1:{self.flaky.server_port}"

    def arguments(self, paths):
        self.list.write_text("".join(f"{self.url}{path}\n" for path in paths))
        return self.list, "-o", self.output, "--backoff", 0.001

    def fetch(self, paths, *options, status=0, **run_options):
        done = e2e.run("fetch", *self.arguments(paths), *options, text=True, **run_options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def assert_files(self, expected):
        found = {path.name: path.read_bytes() for path in self.output.iterdir()}
        self.assertEqual(sorted(found), sorted(expected))
        self.assertTrue(found == expected)

    def attempts(self):
        return {name: len(times) for name, times in self.flaky.requests.items()}


class FromOurServer(Fetching):
    def test_every_file_arrives(self):
        files = {f"file{n}": BIG[n : n * 3000] for n in range(40)} | {"big": BIG}
        for name, data in files.items():
            (self.root / name).write_bytes(data)
        self.serve()
        done = self.fetch([f"/{name}" for name in files])
        self.assert_files(files)
        self.assertCountEqual(done.stdout.splitlines(), [f"{n}\t{self.url}/{n}" for n in files])

    def test_https_is_verified(self):
        self.serve(*self.make_certificate())
        self.url = f"https://localhost:{self.port}"
        errors = self.fetch(["/"], status=1).stderr
        self.assertIn("certificate", errors)
        self.assertNotIn("attempts", errors)
        self.fetch(["/"], "--cacert", self.trust)
        self.assert_files({"index.html": PAGE})

    def test_existing_files_are_kept_unless_asked(self):
        self.serve()
        self.output.mkdir()
        outside = self.directory / "outside"
        outside.write_bytes(b"mine")
        (self.output / "index.html").symlink_to(outside)
        self.assertIn("--overwrite", self.fetch(["/"], status=1).stderr)
        self.fetch(["/"], "--skip-existing")
        self.fetch(["/absent/"], "--overwrite", status=1)
        self.assert_files({"index.html": b"mine"})
        self.fetch(["/"], "--overwrite")
        self.assert_files({"index.html": PAGE})
        self.assertEqual(outside.read_bytes(), b"mine")


class FromAFlakyServer(Fetching):
    def setUp(self):
        super().setUp()
        self.start_flaky()

    def test_passing_failures_are_tried_again(self):
        ways = ["cut", "408", "429", "500", "502", "503", "504"]
        self.fetch([f"/{way},{way},ok/{way}" for way in ways])
        self.assertEqual(self.attempts(), dict.fromkeys(ways, 3))
        self.fetch(["/drop,drop,ok/drop"])
        self.assert_files(dict.fromkeys([*ways, "drop"], BODY))

    def test_lasting_failures_are_not_and_the_rest_go_on(self):
        ways = ["206", "302", "400", "403", "404", "501"]
        done = self.fetch([f"/{way},ok/{way}" for way in ways] + ["/ok/good"], status=1)
        self.assertEqual(self.attempts(), dict.fromkeys([*ways, "good"], 1))
        self.assertIn(f"line 5: {self.url}/404,ok/404: HTTP status 404\n", done.stderr)
        self.assert_files({"good": BODY})

    def test_attempts_are_bounded_and_leave_nothing(self):
        self.assertIn("(4 attempts)", self.fetch(["/cut/a"], "--attempts", 4, status=1).stderr)
        self.assertEqual(self.attempts(), {"a": 4})
        with socket.socket() as unlistening:
            unlistening.bind(("127.0.0.1", 0))
            self.url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
            self.assertRegex(self.fetch(["/b"], status=1).stderr, r"connect.*\(3 attempts\)")
        self.assert_files({})

    def test_retry_after_is_honoured(self):
        done = self.fetch(["/503=1,ok/soon", "/503=3600,ok/late"], status=1)
        first, second = self.flaky.requests["soon"]
        self.assertGreaterEqual(second - first, 1)
        self.assertIn("try again in 3600 s", done.stderr)
        self.assert_files({"soon": BODY})

    def test_deadlines(self):
        done = self.fetch(["/stall/a"], "--item-timeout", 0.1, "--attempts", 2, status=1)
        self.assertIn("timed out (--item-timeout) (2 attempts)", done.stderr)
        done = self.fetch(["/stall/b"], "--timeout", 0.1, status=1)
        self.assertIn("timed out (--timeout)", done.stderr)
        self.assert_files({})

    def test_a_signal_leaves_no_part_of_a_file(self):
        fetch = self.start("fetch", *self.arguments(["/ok/a", "/stall/b"]), stderr=subprocess.PIPE)
        self.assertTrue(fetch.stdout.readline().startswith(b"a\t"))
        served.wait_until(lambda: "b" in self.flaky.requests, "the second has begun")
        self.assertFalse((self.output / "b").exists())
        fetch.terminate()
        self.assertEqual(fetch.wait(e2e.PATIENCE), -signal.SIGTERM)
        self.assert_files({"a": BODY})

    def test_a_failed_write_is_final(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

        done = self.fetch(["/ok/a"], status=1, preexec_fn=limit_file_size)
        self.assertIn("cannot write a: File too large\n", done.stderr)
        self.assert_files({})

    def test_jobs_run_at_once_and_keep_their_connections(self):
        self.flaky.meeting = threading.Barrier(3)
        self.fetch([f"/meet/{number}" for number in range(12)], "--jobs", 3)
        self.assertEqual(self.flaky.connections, 3)

    def test_redirects_stay_on_http_and_do_not_choose_the_name(self):
        self.flaky.destination = "/ok/elsewhere"
        self.fetch(["/moved/a"])
        self.flaky.destination = (self.root / "index.html").as_uri()
        self.fetch(["/moved/b"], status=1)
        self.assert_files({"a": BODY})

    def test_names_are_safe_and_distinct(self):
        names = {
            "/ok/..%2F..%2Fescape": "_._.._escape",
            "/ok/.profile": "_profile",
            "/ok/-rf": "_rf",
            "/ok/a%0A%1B%00%C2%9Bb": "a_____b",
            "/ok/caf%C3%A9%20x?query#part": "café x",
            "/ok/x" + "%C3%A9" * 200: "x" + "é" * 116,
            "/ok/same.1": "same.1",
            "/ok/one/same": "same",
            "/ok/two/SAME": "SAME.2",
            "/ok/": "index.html",
        }
        self.fetch(names)
        self.assert_files(dict.fromkeys(names.values(), BODY))


class Lists(Fetching):
    def plan(self, text, status=0):
        done = e2e.run("fetch", "--dry-run", "-", input=text)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout.decode(), done.stderr.decode()

    def test_as_people_save_them(self):
        clean = self.plan(b"http://localhost/a\nhttps://localhost/b\n")
        self.assertEqual(clean, ("a\thttp://localhost/a\nb\thttps://localhost/b\n", ""))
        saved = b"\xef\xbb\xbf# list\r\n\r\n HTTP://localhost/a\t\r\n\r\nhttps://localhost/b"
        self.assertEqual(self.plan(saved), clean)

    def test_a_bad_line_is_named_and_the_rest_go_on(self):
        lines = b"file:///a\nlocalhost/b\nhttp://localhost/c d\nhttp://[/\nhttp://me:secret@localhost/e"
        output, errors = self.plan(lines, status=1)
        self.assertEqual(output, "e\thttp://me@localhost/e\n")
        self.assertRegex(errors, r"(?s)line 1: .*https://.*line 2: .*line 3: .*%20.*line 4: ")

    def test_a_list_that_cannot_be_read_says_why(self):
        self.assertIn("UTF-16", self.plan("http://localhost/\n".encode("utf-16"), 1)[1])
        self.assertIn("CR alone", self.plan(b"# list\rhttp://localhost/\r", 1)[1])
        self.assertIn("line 2: a line is longer", self.plan(b"\n" + b"x" * 70000, 1)[1])
        done = e2e.run("fetch", "--dry-run", self.list, text=True)
        self.assertIn("list: No such file", done.stderr)


e2e.main()

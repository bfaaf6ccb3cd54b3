"""http-server with real clients: curl, wrk, openssl s_client, and nginx in front of it."""

import os
import re
import shutil
import socket
import subprocess

import e2e
import served
from served import BIG, PAGE, request

NGINX = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    upstream brood {{
        server 127.0.0.1:{ports[0]};
        server 127.0.0.1:{ports[1]};
        keepalive 16;
    }}
    server {{
        listen unix:{directory}/nginx.sock;
        location /files/ {{
            proxy_pass http://brood/;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
        location /old/ {{ proxy_pass http://brood/; }}
    }}
}}
"""


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, timeout=e2e.PATIENCE, **options
    )
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def curl(*arguments):
    return run("curl", "-q", "--silent", "--show-error", "--fail", *arguments)


class Clients(served.TestCase):
    def check_curl(self, url, *options):
        self.add_big_file()
        self.assertTrue(curl(*options, f"{url}/big") == BIG)
        connections = curl(*options, "--write-out", "%{num_connects}", url, url, url)
        self.assertEqual(connections, PAGE + b"1" + PAGE + b"0" + PAGE + b"0")
        partial = self.directory / "partial"
        partial.write_bytes(BIG[:100001])
        curl(*options, "--continue-at", "-", "--output", partial, f"{url}/big")
        self.assertTrue(partial.read_bytes() == BIG)

    def check_wrk(self, url):
        for duration in "1s", "15s":  # under emulation, the handshakes alone take over a second
            report = run("wrk", "-t1", "-c16", "-d", duration, "--timeout", "60s", url, text=True)
            self.assertNotRegex(report, "Socket errors|Non-2xx")
            if int(re.search(r"(\d+) requests in", report)[1]) > 0:
                return
        self.fail(report)

    def test_plain(self):
        self.serve()
        self.check_curl(self.url)
        self.check_wrk(self.url)

    def test_tls(self):
        self.serve(*self.make_certificate())
        resolve = f"localhost:{self.port}:127.0.0.1"
        self.check_curl(f"https://localhost:{self.port}", "--cacert", self.trust, "--resolve", resolve)
        self.check_wrk(f"https://127.0.0.1:{self.port}")

    def test_s_client_gets_the_certificate_it_asks_for_and_a_clean_close(self):
        self.serve(*self.make_certificate("first.test"), *self.make_certificate("second.test"))
        for name, version in [("first.test", "-tls1_2"), ("second.test", "-tls1_3")]:
            output = run(
                *["openssl", "s_client", "-connect", f"127.0.0.1:{self.port}", version, "-ign_eof"],
                *["-servername", name, "-verify_hostname", name, "-verify_return_error"],
                *["-CAfile", self.directory / f"{name}.crt", "-alpn", "h2,http/1.1"],
                input=request("/") + request("/", "Connection: close"),
            )
            self.assertIn(b"ALPN protocol: http/1.1", output)
            self.assertEqual(output.count(PAGE), 2)
            self.assertIn(b"closed\n", output)

    def start_nginx(self, ports):
        config = self.directory / "nginx.conf"
        config.write_text(NGINX_CONFIG.format(ports=ports, directory=self.directory))
        nginx = subprocess.Popen([NGINX, "-p", self.directory, "-c", config, "-e", "nginx.log"])
        self.addCleanup(nginx.wait)
        self.addCleanup(nginx.kill)
        address = str(self.directory / "nginx.sock")

        def listens():
            self.assertIsNone(nginx.poll())
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(address) == 0

        served.wait_until(listens, "nginx listens")
        return "--unix-socket", address

    def test_behind_nginx_one_of_two_servers_can_stop_unnoticed(self):
        self.assertTrue(NGINX, "nginx is not installed")
        (self.root / "folder").mkdir()
        (self.root / "folder/index.html").write_bytes(b"inner")
        self.serve()
        first, first_port = self.server, self.port
        self.serve()
        through = self.start_nginx([first_port, self.port])
        self.check_curl("http://localhost/files/", *through)
        self.assertEqual(curl(*through, "--location", "http://localhost/files/folder"), b"inner")
        self.assertEqual(curl(*through, "http://localhost/old/"), PAGE)

        self.assertEqual(curl(*through, "http://localhost/files/?[1-20]"), PAGE * 20)
        self.assertEqual((self.directory / "nginx.log").read_text(), "")
        first.terminate()
        self.assertEqual(curl(*through, "http://localhost/files/?[1-200]"), PAGE * 200)


e2e.main()

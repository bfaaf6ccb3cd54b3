"""The proxy example, between real clients and servers."""

import os
import socket
import struct
import subprocess
import time

import e2e
import servers


class Proxy(servers.TestCase):
    def start_proxy(self, *options):
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(e2e.PATIENCE)
        target = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.proxy, self.port = self.serve("proxy", "--listen", ":0", *options, target)

    def accept(self):
        target = self.enterContext(self.listener.accept()[0])
        target.settimeout(e2e.PATIENCE)
        return target

    def tunnel(self, *options):
        """Returns the two ends of a connection through a new proxy."""
        self.start_proxy(*options)
        return self.connect(self.port), self.accept()

    def test_each_direction_outlives_the_others_end(self):
        client, target = self.tunnel()
        self.assert_carries_a_large_stream(client, target)
        self.assert_carries_a_large_stream(target, client)
        client, target = self.connect(self.port), self.accept()
        self.assert_carries_a_large_stream(target, client)
        self.assert_carries_a_large_stream(client, target)
        self.assertEqual(self.assert_stops(self.proxy), "")

    def test_curl_downloads_through_it(self):
        self.start_proxy()
        body = os.urandom(1 << 20)

        def respond():
            with self.accept() as target, target.makefile("rb") as request:
                while request.readline().strip():
                    pass
                target.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body)

        self.in_background(respond)
        command = ["curl", "-sS", "--noproxy", "*", f"http://127.0.0.1:{self.port}/"]
        self.assertTrue(subprocess.check_output(command, timeout=e2e.PATIENCE) == body)

    def test_a_reader_that_stops_holds_the_sender_back_and_loses_nothing(self):
        client, target = self.tunnel()
        target.settimeout(0.1)
        sent = 0
        with self.assertRaises(TimeoutError):
            while sent < 256 << 20:
                sent += target.send(bytes(1 << 16))
        target.close()
        self.assertEqual(len(servers.read_to_end(client)), sent)

    def test_a_one_way_download_outlasts_the_idle_timeout_and_silence_does_not(self):
        client, target = self.tunnel("--idle-timeout", 1)
        silent = self.connect(self.port)
        until = time.monotonic() + 1.3
        while time.monotonic() < until:
            target.sendall(b"x")
            self.assertEqual(client.recv(9), b"x")
            time.sleep(0.02)
        self.assertRaises(ConnectionResetError, silent.recv, 9)

    def test_a_reset_is_passed_on_as_one(self):
        client, target = self.tunnel()
        target.sendall(b"x")
        self.assertEqual(client.recv(9), b"x")
        target.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        target.close()
        self.assertRaises(ConnectionResetError, client.recv, 9)

    def test_a_target_that_refuses_is_logged_and_the_proxy_goes_on(self):
        refusing = self.enterContext(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{refusing.getsockname()[1]}"
        proxy, port = self.serve("proxy", "-l", ":0", target)
        self.assertRaises(ConnectionResetError, lambda: self.connect(port).recv(9))
        self.assertRegex(proxy.stderr.readline().decode(), f"{target}: Connection refused")
        refusing.listen()
        self.connect(port)
        refusing.settimeout(e2e.PATIENCE)
        refusing.accept()[0].close()

    def test_a_stop_refuses_new_clients_and_lets_transfers_finish(self):
        client, target = self.tunnel("--grace", 600, "--max-connections", 1)
        self.proxy.terminate()
        with self.assertRaises(ConnectionError):
            for _ in range(e2e.PATIENCE * 50):
                self.connect(self.port).close()
                time.sleep(0.02)
        self.assert_carries_a_large_stream(target, client)
        client.close()
        self.assertEqual(self.proxy.wait(e2e.PATIENCE), 0)

    def test_what_outlasts_the_grace_period_is_reset(self):
        client, _ = self.tunnel("--grace", 0.01)
        self.assertIn("grace period", self.assert_stops(self.proxy))
        self.assertRaises(ConnectionResetError, client.recv, 9)

    def test_bad_arguments_are_named(self):
        for arguments, cause in [
            ([], "TARGET"),
            (["localhost"], "HOST:PORT"),
            (["-i", "soon", ":1"], "'soon'"),
            (["-g", "nan", ":1"], "'nan'"),
            (["-m", "0", ":1"], "'0'"),
        ]:
            done = e2e.run("proxy", *arguments, text=True)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(cause, done.stderr)


e2e.main()

"""The echo-server example, with real clients."""

import os
import resource
import signal
import socket
import subprocess
import time

import e2e
import servers


class EchoServer(servers.TestCase):
    def assert_echoes(self, client):
        client.sendall(b"x")
        self.assertEqual(client.recv(9), b"x")

    def test_echoes_a_large_stream_and_its_end(self):
        server, port = self.serve("echo-server", ":0")
        client = self.connect(port)
        self.assert_carries_a_large_stream(client, client)
        self.assertEqual(self.assert_stops(server), "")

    def test_curl_gets_its_request_back(self):
        _, port = self.serve("echo-server", "0")
        command = ["curl", "-sN", "--http0.9", "--noproxy", "*", f"http://127.0.0.1:{port}/hello"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
            first = curl.stdout.readline()
            curl.kill()
        self.assertEqual(first, b"GET /hello HTTP/1.1\r\n")

    def test_a_signal_ends_idle_clients_and_exits_zero(self):
        for how in [signal.SIGINT, signal.SIGTERM]:
            restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            server, port = self.serve("echo-server", ":0", preexec_fn=restore)
            clients = [self.connect(port) for _ in range(100)]
            for client in clients:
                self.assert_echoes(client)
            self.assertEqual(self.assert_stops(server, how), "")
            self.assertEqual({client.recv(9) for client in clients}, {b""})

    def test_serves_a_unix_socket_and_restarts_on_it(self):
        path = self.directory / "echo"
        for _ in range(2):
            server, _ = self.serve("echo-server", f"unix:{path}")
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                self.assert_echoes(client)
            self.assert_stops(server)

    def test_socket_activation_serves_a_client_that_came_first(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        client = self.connect(listener.getsockname()[1])
        activate = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0 </dev/null'
        command = ["sh", "-c", activate, e2e.program("echo-server")]
        server = self.enterContext(subprocess.Popen(command, stdin=listener, stderr=subprocess.PIPE))
        self.addCleanup(server.kill)
        self.assert_echoes(client)
        self.assert_stops(server)

    def test_every_client_is_served_in_the_end_when_descriptors_run_out(self):
        most = 32 + 4 * os.cpu_count()
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        server, port = self.serve("echo-server", ":0", preexec_fn=limit)
        clients = [self.connect(port) for _ in range(most + 20)]
        self.assertRegex(server.stderr.readline().decode(), "will keep trying.*(open files|NOFILE)")
        for client in clients:
            self.assert_echoes(client)
            client.close()
        self.assert_stops(server)

    def test_clients_that_reset_leave_nothing_behind(self):
        server, port = self.serve("echo-server", ":0")
        bystander = self.connect(port)
        self.assert_echoes(bystander)
        descriptors = lambda: len(os.listdir(f"/proc/{server.pid}/fd"))
        before = descriptors()
        for _ in range(200):
            with self.connect(port) as client:
                client.sendall(bytes(10_000))
                client.recv(1)
        patience = time.monotonic() + e2e.PATIENCE
        while descriptors() > before and time.monotonic() < patience:
            time.sleep(0.01)
        self.assertEqual(descriptors(), before)
        self.assert_echoes(bystander)
        self.assertEqual(self.assert_stops(server), "")

    def test_a_bad_or_busy_endpoint_is_named(self):
        _, port = self.serve("echo-server", ":0")
        for endpoint, cause in [(":99999", "0 to 65535"), (f":{port}", "already in use")]:
            done = e2e.run("echo-server", endpoint, text=True)
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, f"{endpoint}.*{cause}")


e2e.main()

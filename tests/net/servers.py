"""What the tests of echo-server and proxy share."""

import os
import re
import signal
import socket
import subprocess
import threading

import e2e


class TestCase(e2e.TestCase):
    def serve(self, name, *arguments, **options):
        """Starts a server and returns it with its port, once it listens."""
        server = self.start(name, *arguments, stderr=subprocess.PIPE, **options)
        line = server.stderr.readline().decode()
        self.assertRegex(line, r"listening on (127\.0\.0\.1:\d+|unix:.*)$")
        port = re.search(r"127\.0\.0\.1:(\d+)", line)
        return server, port and int(port[1])

    def connect(self, port):
        return self.enterContext(socket.create_connection(("127.0.0.1", port), e2e.PATIENCE))

    def assert_stops(self, server, how=signal.SIGTERM):
        """Returns what the server logged."""
        server.send_signal(how)
        log = server.stderr.read().decode()
        self.assertEqual(server.wait(e2e.PATIENCE), 0, log)
        return log

    def in_background(self, work):
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self.addCleanup(thread.join, e2e.PATIENCE)

    def assert_carries_a_large_stream(self, sender, receiver):
        data = os.urandom(4 << 20)
        self.in_background(lambda: (sender.sendall(data), sender.shutdown(socket.SHUT_WR)))
        self.assertTrue(read_to_end(receiver) == data)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))

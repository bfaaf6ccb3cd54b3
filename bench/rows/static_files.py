"""Static files.

`http-server` and nginx each have one worker on one core, and wrk has another. nginx runs with no
access log, unlimited keep-alive, its cache of open files, and the `sendfile` and buffer settings
that are fastest for the size. `http-server` has its defaults, so it never serves a stale file. wrk
limits the rate too, so the `cpu` rows give the server's own time for each request. A fixed 64 KiB
socket buffer is faster on loopback, though it would slow a distant client: `sndbuf` gives it to
both, and the row before shows it given to nginx alone.
"""

import contextlib
import os
import re
import socket
import subprocess
import time

from suite import Row, Shared, output_of

from .servers import cpu_nanoseconds, on_core

ORDER = 45

# The size of the file, and the number of connections.
SMALL = (4 << 10, 64)
LARGE = (10 << 20, 8)

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1024; multi_accept on; }}
http {{
    access_log off;
    server_tokens off;
    {tuning}
    sendfile_max_chunk 0;
    tcp_nopush on;
    keepalive_requests 1000000000;
    open_file_cache max=1000;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{ listen 127.0.0.1:{port} {listen}; root {root}; }}
}}
"""


def ours(*options):
    def command(bench, root, port):
        program = bench.built("examples/http-server/http-server")
        return [program, "--root", root, "--port", str(port), "--workers", "1", *options]

    return command


def nginx(tuning, listen=""):
    def command(bench, root, port):
        config = bench.scratch / "nginx.conf"
        config.write_text(NGINX_CONFIG.format(root=root, port=port, tuning=tuning, listen=listen))
        return [bench.tool("nginx", "-v"), "-p", bench.scratch, "-c", config, "-e", "stderr"]

    return command


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def await_listening(server, port):
    while server.poll() is None:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise RuntimeError(f"the server did not start: {server.stderr.read()}")


def under_load(bench, side, size, connections):
    root = bench.scratch / f"site-{size}"
    if not root.exists():
        root.mkdir()
        (root / "file").write_bytes(os.urandom(size))
    port = free_port()
    wrk = [*on_core(1), bench.tool("wrk"), "-t1", f"-c{connections}", "-d1s"]
    command = [*on_core(0), *side(bench, root, port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            await_listening(server, port)
            before = cpu_nanoseconds(server.pid)
            report = output_of(*wrk, f"http://127.0.0.1:{port}/file")
            spent = cpu_nanoseconds(server.pid) - before
        finally:
            server.kill()
    if re.search("Socket errors|Non-2xx", report):
        raise RuntimeError(f"wrk reported errors: {report}")
    requests = int(re.search(r"(\d+) requests in", report)[1])
    rate = float(re.search(r"Requests/sec:\s*(\S+)", report)[1])
    return {"rate": rate, "cpu": spent / requests / 1000}


def rows(bench):
    def load(side, shape):
        return Shared(lambda: under_load(bench, side, *shape))

    def rate(name, our, peers):
        theirs = {label: runs["rate"] for label, runs in peers.items()}
        return Row(name, "req/s", our["rate"], theirs, {"nginx": 1}, higher_is_better=True, rounds=5)

    def cpu(name, our, their):
        return Row(name, "us", our["cpu"], {"nginx": their["cpu"]}, rounds=5)

    our, their = load(ours(), SMALL), load(nginx("sendfile off;"), SMALL)
    yield rate("static/4KiB", our, {"nginx": their})
    yield cpu("static/4KiB/cpu", our, their)

    our, their = load(ours(), LARGE), load(nginx("sendfile off; output_buffers 1 256k;"), LARGE)
    fixed = load(nginx("sendfile on;", listen="sndbuf=64k"), LARGE)
    yield cpu("static/10MiB/cpu", our, their)
    yield rate("static/10MiB", our, {"nginx": their, "nginx, sndbuf": fixed})
    yield rate("static/10MiB/sndbuf", load(ours("--send-buffer", "65536"), LARGE), {"nginx": fixed})

"""The libuv-host example: Brood's worker inside a real libuv loop."""

import subprocess

import e2e


class LibuvHost(e2e.TestCase):
    def test_tasks_and_libuv_timers_share_one_thread(self):
        host = e2e.run("libuv-host", input=b"")
        self.assertEqual((host.returncode, host.stderr), (0, b""))
        lines = host.stdout.decode().splitlines()
        for source in ("libuv: tick", "brood: handled tick"):
            self.assertEqual(
                [line for line in lines if line.startswith(source)],
                [f"{source} {tick}" for tick in (1, 2, 3)],
            )
        self.assertIn("brood: read 0 bytes", lines)

    def test_input_wakes_a_loop_that_has_no_timer_left(self):
        host = self.start("libuv-host", stdin=subprocess.PIPE)
        for line in host.stdout:
            if line == b"brood: handled tick 3\n":
                break
        output, _ = host.communicate(b"x" * 100_000, timeout=e2e.PATIENCE)
        self.assertEqual((host.returncode, output), (0, b"brood: read 100000 bytes\n"))


e2e.main()

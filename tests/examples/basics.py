"""The examples race, shutdown and bounded."""

import pathlib

import e2e

EXPECTED = pathlib.Path(__file__).parent / "expected"


class Basics(e2e.TestCase):
    def outcome(self, *command):
        done = e2e.run(*command, text=True)
        return done.returncode, done.stdout, done.stderr

    def test_race_loses_an_update_only_without_the_mutex(self):
        self.assertEqual(self.outcome("race"), (0, (EXPECTED / "race.txt").read_text(), ""))

    def test_bounded_prints_its_four_modes(self):
        self.assertEqual(self.outcome("bounded"), (0, (EXPECTED / "bounded.txt").read_text(), ""))

    def test_shutdown_keeps_the_main_result_despite_a_failed_clean_up(self):
        logged = "background task failed: metrics could not be flushed\n"
        cleaned = "heartbeat: cleaned up\n"
        self.assertEqual(self.outcome("shutdown"), (0, cleaned + "main: 42\n", logged))
        failed = cleaned + "main: the work failed\n"
        self.assertEqual(self.outcome("shutdown", "--fail"), (1, failed, logged))


e2e.main()

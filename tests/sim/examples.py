"""Unchanged programs under BROOD_SEED, and the example that explores."""

import os
import pathlib

import e2e

EXPECTED = pathlib.Path(__file__).parents[1] / "examples" / "expected"


def simulate(name, seed, **options):
    environment = {**os.environ, "BROOD_SEED": str(seed)}
    done = e2e.run(name, text=True, env=environment, **options)
    return done.returncode, done.stdout


def use_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


class Simulated(e2e.TestCase):
    def test_bounded_prints_the_same_with_every_seed(self):
        for seed in range(1, 21):
            self.assertEqual(simulate("bounded", seed), (0, (EXPECTED / "bounded.txt").read_text()))

    def test_a_seed_decides_race_the_same_way_in_every_process(self):
        outcomes = [simulate("race", seed) for seed in range(1, 21)]
        again = [simulate("race", seed, preexec_fn=use_one_cpu) for seed in range(1, 21)]
        self.assertEqual(outcomes, again)
        self.assertEqual(
            set(outcomes), {(0, "unlocked=1\nlocked=2\n"), (0, "unlocked=2\nlocked=2\n")}
        )

    def test_explore_finds_the_lost_update_and_replays_it(self):
        done = e2e.run("explore", text=True)
        self.assertEqual(done.returncode, 0)
        self.assertRegex(
            done.stdout,
            r"^unlocked: seed \d+ fails; replaying it\n(  \w+ reads 0\n){2}(  \w+ writes 1\n){2}"
            r"  lost update: the counter is 1, not 2\nlocked: no seed fails\n$",
        )
        seed = done.stdout.split()[2]
        self.assertIn(f"replay with BROOD_SEED={seed})", done.stderr)
        self.assertEqual(simulate("explore", seed), (0, done.stdout))


e2e.main()

"""BROOD_TRACE, on a program that knows nothing of it."""

import collections
import decimal
import json
import os
import time

import e2e
import subject


def parse(text):
    return json.loads(text, parse_float=decimal.Decimal)


def named(events, name, phase):
    return [event for event in events if (event["name"], event["ph"]) == (name, phase)]


class Traces(subject.TestCase):
    def setUp(self):
        super().setUp()
        self.path = self.directory / "trace.json"

    def trace(self, scene, **variables):
        self.run_ = subject.run(scene, BROOD_TRACE=self.path, **variables)
        self.assertEqual(self.run_.returncode, 0, self.run_.stderr)
        return self.checked(parse(self.path.read_text()))

    def checked(self, events):
        """Holds a trace to the Trace Event Format, and to what viewers need to draw it."""
        threads = {event["tid"] for event in named(events, "thread_name", "M")}
        self.assertEqual(threads, {1, 2})
        busy_until, open_waits = collections.Counter(), {}
        for event in events[1:]:
            self.assertEqual(event["pid"], events[0]["pid"])
            self.assertIn(event["tid"], threads)
            self.assertGreaterEqual(event["ts"], 0)
            if event["ph"] == "X":
                self.assertGreaterEqual(event["ts"], busy_until[event["tid"]], "runs overlap")
                self.assertGreaterEqual(min(event["dur"], event["args"]["delay_us"]), 0)
                busy_until[event["tid"]] = event["ts"] + event["dur"]
            elif event["ph"] == "b":
                self.assertNotIn(event["id2"]["local"], open_waits)
                open_waits[event["id2"]["local"]] = event
            elif event["ph"] == "e":
                begin = open_waits.pop(event["id2"]["local"])
                self.assertEqual((begin["name"], begin["cat"]), (event["name"], event["cat"]))
                begin["length"] = event["ts"] - begin["ts"]
                self.assertGreaterEqual(begin["length"], 0)
            else:
                self.assertIn(event["ph"], "iM")
        self.assertEqual(open_waits, {})
        return events

    def test_shows_runs_waits_steals_and_cancels(self):
        events = self.trace("variety")
        self.assertEqual(self.run_.stderr, "")
        [stolen] = named(events, "set_flag", "X")
        self.assertEqual((stolen["tid"], stolen["args"]["then"]), (2, "returned"))
        [steal] = named(events, "steal", "i")
        self.assertEqual((steal["tid"], steal["args"]), (2, {"tasks": 1, "from_worker": 0}))
        self.assertEqual(named(events, "failer", "X")[0]["args"]["result"], -33)

        *earlier, first, last = named(events, "sleeper", "X")
        # Its turn may end just as it calls brood_sleep().
        self.assertIn([run["args"]["then"] for run in earlier], ([], ["yielded"]))
        self.assertEqual(first["args"]["then"], "waited on sleep")
        waits = {wait["args"]["task"]: wait for wait in named(events, "sleep", "b")}
        wait = waits[first["args"]["task"]]
        self.assertTrue(wait["args"]["cancelled"])
        self.assertEqual(wait["ts"], first["ts"] + first["dur"])
        self.assertEqual(wait["ts"] + wait["length"] + last["args"]["delay_us"], last["ts"])
        [cancel] = named(events, "cancel", "i")
        self.assertEqual(cancel["args"]["task_name"], "main")
        self.assertEqual(named(events, "deadline", "i")[0]["args"]["task_name"], "late")
        self.assertIn("yielded", [run["args"]["then"] for run in named(events, "main", "X")])
        self.assertEqual(len(named(events, "group", "b")), 2)

    def test_a_name_stays_text(self):
        runs = named(self.trace("variety"), 'a"}]\\\n<b>\x1b\ufffd\u00e9', "X")
        self.assertEqual(runs[-1]["args"]["then"], "returned")

    def test_a_slow_reader_costs_events_but_holds_up_no_task(self):
        os.mkfifo(self.path)
        process = self.start_scene("flood", BROOD_TRACE=self.path)
        with self.path.open() as pipe:
            self.assertEqual(process.stdout.readline(), "flooded\n")
            events = self.checked(parse(pipe.read()))
        lost = sum(event["args"]["events"] for event in named(events, "events lost", "i"))
        runs = len(named(events, "yielder", "X"))
        self.assertLess(runs, 40000)
        self.assertGreater(runs + lost, 99000)
        self.assertIn(f"is incomplete: {lost} events came too fast", process.stderr.read())
        self.assertEqual(process.wait(), 0)

    def test_a_killed_program_leaves_whole_lines(self):
        process = self.start_scene("hang", BROOD_TRACE=self.path)
        self.assertEqual(process.stdout.readline(), "hung\n")
        deadline = time.monotonic() + e2e.PATIENCE
        while "waited on group" not in self.path.read_text() and time.monotonic() < deadline:
            time.sleep(0.005)
        process.kill()
        process.wait()
        self.assertTrue(named(self.checked(parse(self.path.read_text() + "]")), "main", "X"))

    def test_a_file_in_use_is_left_to_its_writer(self):
        process = self.start_scene("hang", BROOD_TRACE=self.path)
        self.assertEqual(process.stdout.readline(), "hung\n")
        self.assertEqual(subject.run("variety", BROOD_TRACE=self.path).returncode, 0)
        second = self.checked(parse((self.directory / "trace.json.2").read_text()))
        self.assertTrue(named(second, "failer", "X"))
        self.assertNotIn("failer", self.path.read_text())

    def test_replaces_an_older_and_longer_file(self):
        self.path.write_text("x" * 100000)
        self.assertTrue(named(self.trace("interleave"), "announce_turn", "X"))

    def test_a_forked_child_adds_nothing(self):
        if subject.SANITIZED:
            self.skipTest("sanitizers look for the parent's threads when the child exits")
        self.assertEqual(len(named(self.trace("fork"), "process_name", "M")), 1)

    def test_a_seed_gives_the_same_schedule_with_a_trace(self):
        for seed in range(1, 6):
            self.assertTrue(named(self.trace("interleave", BROOD_SEED=seed), "announce_turn", "X"))
            self.assertEqual(self.run_.stdout, subject.run("interleave", BROOD_SEED=seed).stdout)

    def test_a_file_that_cannot_be_created_is_an_error(self):
        run = subject.run("variety", BROOD_TRACE=self.directory / "absent" / "trace")
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, "cannot create the trace file .*absent/trace: No such file")

    def test_a_full_disk_is_reported_and_stops_nothing(self):
        run = subject.run("variety", BROOD_TRACE="/dev/full")
        self.assertEqual(run.returncode, 0)
        self.assertIn("is incomplete: No space left on device", run.stderr)


e2e.main()

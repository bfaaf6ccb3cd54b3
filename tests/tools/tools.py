"""The arithmetic behind what the project reports: benchmark ratios, and the count of tests."""

import sys
import unittest
from xml.etree import ElementTree

import e2e

sys.path += [str(e2e.SOURCE_DIR / "bench"), str(e2e.SOURCE_DIR / "scripts")]

import count_tests
from suite import Missing, Row, Shared, chart, table
from suite.row import judge, sample


def series(*values):
    return iter(values).__next__


def absent():
    raise Missing("not built")


def lines_of(row, skipped=None):
    return judge(row, sample(row, row.rounds, lambda why: skipped.append(why)))


class Ratios(unittest.TestCase):
    def test_ratio_is_of_medians_against_the_fastest_peer(self):
        peers = {"slow": series(50, 50, 50), "fast": series(30, 40, 20)}
        [line] = lines_of(Row("r", "ns", series(10, 10, 20), peers, target=3.1))
        self.assertEqual((line["peer"], line["ratio"], line["spread"]), ("fast", 3, [1, 4]))
        self.assertFalse(line["met"])
        self.assertIn("3.1x **missed**", table.table([line]))

    def test_a_rate_is_better_when_higher(self):
        peers = {"slow": series(60), "fast": series(100)}
        [line] = lines_of(Row("r", "op/s", series(200), peers, 2, higher_is_better=True, rounds=1))
        self.assertEqual((line["peer"], line["ratio"], line["met"]), ("fast", 2, True))

    def test_each_peer_can_have_its_own_target(self):
        peers = {"a": series(9, 9), "b": series(90, 90)}
        lines = lines_of(Row("r", "ns", series(10, 10), peers, {"a": 0.95, "b": 2}, rounds=2))
        self.assertEqual([(line["peer"], line["met"]) for line in lines], [("a", False), ("b", True)])

    def test_a_limit_bounds_a_row_without_peers(self):
        for value, higher, met in [(4, False, True), (6, False, False), (4, True, False)]:
            row = Row("r", "KiB", series(value), limit=5, higher_is_better=higher, rounds=1)
            self.assertEqual(lines_of(row)[0]["met"], met)

    def test_a_missing_peer_is_skipped_and_named(self):
        skipped = []
        [line] = lines_of(Row("r", "ns", series(1, 1, 1), {"Go": absent}, 2), skipped)
        self.assertEqual(skipped, ["Go: not built"])
        self.assertNotIn("met", line)

    def test_sides_alternate_and_a_distant_peer_runs_once(self):
        order = []

        def side(name, value):
            return lambda: order.append(name) or value

        lines_of(Row("r", "ns", side("us", 1), {"near": side("near", 2), "far": side("far", 5)}))
        self.assertEqual(order, ["us", "near", "far", "near", "us", "us", "near"])

    def test_rows_share_the_run_of_each_round(self):
        shared = Shared(series({"a": 1, "b": 2}, {"a": 3, "b": 4}))
        a, b = shared["a"], shared["b"]
        self.assertEqual([a(), a(), b(), b()], [1, 3, 2, 4])

    def test_chart_keeps_names_as_text(self):
        lines = lines_of(Row("a<b", "ns", series(4), {"x & y": series(1)}, 2, rounds=1, chart=True))
        image = ElementTree.fromstring(chart.svg({"machine": "m", "families": [{"lines": lines}]}))
        self.assertLessEqual({"a<b", "0.25x", "4.00 vs x & y 1.00 ns"}, set(image.itertext()))


class Counts(unittest.TestCase):
    def test_cmocka_summary_is_not_counted_twice(self):
        output = "[       OK ] a/1\n[  FAILED  ] b/1\n[  FAILED  ] 1 test(s), listed below:\n"
        run = {"result": "FAIL", "stdout": output, "stderr": "[  FAILED  ] b/1\n"}
        self.assertEqual(count_tests.cases(run), {"passed": 1, "failed": 1})

    def test_a_crash_is_a_failure(self):
        run = {"result": "FAIL", "stdout": "[       OK ] a/1\n[ RUN      ] b/1\n"}
        self.assertEqual(count_tests.cases(run), {"passed": 1, "failed": 1})

    def test_unittest_summary(self):
        summary = "Ran 9 tests in 0.1s\n\nFAILED (failures=1, errors=2, skipped=1)\n"
        run = {"result": "FAIL", "stderr": summary}
        self.assertEqual(count_tests.cases(run), {"passed": 5, "failed": 3, "skipped": 1})


e2e.main()

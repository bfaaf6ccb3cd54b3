"""http-server's metrics, as Prometheus's own client library reads them."""

import sys

from prometheus_client.parser import text_string_to_metric_families

import e2e

sys.path.append(str(e2e.SOURCE_DIR / "tests" / "http"))

import served


class Metrics(served.TestCase):
    def scrape(self):
        response = self.connect().get("/metrics")
        self.assertEqual(response.status, 200)
        self.assertIn("text/plain; version=0.0.4", response.fields["Content-Type"])
        families = text_string_to_metric_families(response.body.decode())
        return {family.name: family for family in families}

    def test_counters_follow_the_requests(self):
        self.serve("--metrics", "/metrics")
        before = self.scrape()["brood_tasks_started"]
        for _ in range(10):
            self.assert_serving()
        after = self.scrape()["brood_tasks_started"]
        self.assertEqual(after.type, "counter")
        self.assertEqual([sample.labels["worker"] for sample in after.samples], ["0", "1"])
        totals = [sum(sample.value for sample in family.samples) for family in (before, after)]
        self.assertGreaterEqual(totals[1], totals[0] + 10)

    def test_histograms_are_cumulative_and_end_at_their_count(self):
        self.serve("--metrics", "/metrics")
        self.assert_serving()
        families = self.scrape()
        for name in ("brood_scheduling_delay_seconds", "brood_turn_seconds"):
            self.assertEqual(families[name].type, "histogram")
            own = [sample for sample in families[name].samples if sample.labels["worker"] == "0"]
            *buckets, total, count = own
            bounds = [float(bucket.labels["le"]) for bucket in buckets]
            self.assertEqual(bounds, [2**i / 1e6 for i in range(21)] + [float("inf")])
            counts = [bucket.value for bucket in buckets]
            self.assertEqual(counts, sorted(counts))
            self.assertEqual((count.name, count.value), (name + "_count", counts[-1]))
            self.assertEqual(total.name, name + "_sum")
            self.assertGreater(min(total.value, count.value), 0)

    def test_there_are_none_unless_asked_for(self):
        self.serve()
        self.assertEqual(self.connect().get("/metrics").status, 404)

    def test_the_path_must_be_one(self):
        run = e2e.run("http-server", "--root", self.root, "--metrics", "metrics")
        self.assertEqual(run.returncode, 2)
        self.assertIn(b"begins with /", run.stderr)


e2e.main()

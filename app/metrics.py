"""Prometheus metrics: this process's own, and those of the whole job system, which Redis keeps."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import REGISTRY, Counter, Histogram, Metric, disable_created_metrics, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from worker.census import Census
from worker.scripts import BUCKET_SECONDS

disable_created_metrics()  # type: ignore[no-untyped-call]

requests = Histogram(
    "bayesd_http_request_seconds", "Time to answer a request.", ["method", "route", "status"], buckets=BUCKET_SECONDS
)
lookups = Counter("bayesd_cache_lookups", "Requests for a result, by whether it was stored.", ["kind", "outcome"])

COUNTERS = {
    "jobs": ("Jobs that have ended.", ["kind", "status"]),
    "failures": ("Failed jobs, by the code of their problem.", ["code"]),
    "lost_runs": ("Runs whose process or node died.", ["kind"]),
    "handovers": ("Runs that outlived the short budget with no long slot free.", ["kind"]),
    "evictions": ("Draws and exports dropped to make room.", ["store"]),
}
HISTOGRAMS = {"wait": "Time from being queued to being claimed.", "run": "Time from the last claim to the end."}


class JobMetrics(Collector):
    def __init__(self, census: Census) -> None:
        self.census = census

    def collect(self) -> Iterator[Metric]:
        census = self.census
        depth = GaugeMetricFamily("bayesd_queue_depth", "Jobs that wait for a process or a slot.", labels=["queue"])
        depth.add_metric(["short"], census.short_queue)
        depth.add_metric(["long"], census.long_queue)
        yield depth
        yield GaugeMetricFamily("bayesd_running_jobs", "Jobs that a node holds.", census.running)
        yield GaugeMetricFamily("bayesd_long_slots", "Long slots on nodes that take work.", sum(census.slots.values()))
        yield GaugeMetricFamily("bayesd_cache_bytes", "Draws and exports in the cache.", census.cached_bytes)
        yield from map(self.counter, COUNTERS)
        yield from map(self.histogram, HISTOGRAMS)

    def counter(self, name: str) -> Metric:
        description, labels = COUNTERS[name]
        family = CounterMetricFamily(f"bayesd_{name}", description, labels=labels)
        for (counter, *values), count in sorted(self.census.counters.items()):
            if counter == name:
                family.add_metric(values, count)
        return family

    def histogram(self, name: str) -> Metric:
        family = HistogramMetricFamily(f"bayesd_job_{name}_seconds", HISTOGRAMS[name], labels=["kind"])
        counters, bounds = self.census.counters, [*map(str, BUCKET_SECONDS), "+Inf"]
        for kind in sorted({labels[0] for counter, *labels in counters if counter == name}):
            counts = accumulate(counters.get((name, kind, bound), 0) for bound in bounds)
            family.add_metric([kind], list(zip(bounds, counts, strict=True)), counters[name, kind, "sum"])
        return family


def exposition(census: Census) -> bytes:
    return generate_latest(REGISTRY) + generate_latest(JobMetrics(census))

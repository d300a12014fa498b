"""Prometheus metrics. Every label comes from a fixed list, never from a request."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from store_agent.http.live import LiveModel
from store_agent.recommending.answers import Basis

_SECONDS = (0.0002, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 1, 10)


class Metrics:
    """The counters of one server, and gauges of the model that it serves."""

    def __init__(self, live: LiveModel) -> None:
        self._live = live
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "sidelight_http_requests", "Requests.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "sidelight_http_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        answers = Counter("sidelight_answers", "What answers were ranked by.", ["basis"], registry=registry)
        self.answers = {basis: answers.labels(basis) for basis in get_args(Basis)}
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """Read the gauges, when Prometheus asks."""
        live = self._live
        yield GaugeMetricFamily("sidelight_model_customers", "Customers.", len(live.model.customer_ids))
        yield GaugeMetricFamily("sidelight_model_items", "Items.", len(live.model.item_ids))
        yield GaugeMetricFamily(
            "sidelight_model_loaded_timestamp_seconds", "When it was loaded.", live.loaded_at
        )
        available = int(live.model.item_available.sum())
        yield GaugeMetricFamily("sidelight_model_available_items", "Items that can be shown.", available)
        yield GaugeMetricFamily("sidelight_model_stale", "1 if the file cannot be used.", int(live.stale))
        yield CounterMetricFamily("sidelight_model_loads", "Models loaded.", live.loads)
        yield CounterMetricFamily("sidelight_model_load_failures", "Model files refused.", live.failures)

    def text(self) -> bytes:
        """Every metric, in Prometheus's text format."""
        return generate_latest(self._registry)

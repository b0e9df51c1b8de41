"""Prometheus metrics. Counts are this process's own; money is read from the ledger."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fairdue.ledger import Ledger
from fairdue.service import admin

_MONEY = {
    "budget": "The budget with its top-ups",
    "spent": "Spent on sales",
    "quoted": "Promised in open quotes",
}
_COUNTS = {"quotes": "Quotes priced", "sales": "Sales", "rows": "Rows bought"}


class Metrics(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._registry = CollectorRegistry()
        self._registry.register(self)
        orders = Histogram(
            "fairdue_order_seconds",
            "Time to answer a quote, an acceptance or a refusal",
            ["action", "status"],
            registry=self._registry,
        )
        self.orders = cache(orders.labels)
        self.commits = Histogram(
            "fairdue_commit_orders",
            "Orders committed together",
            buckets=[1, 4, 16, 64, 256],
            registry=self._registry,
        )

    def collect(self) -> Iterator[GaugeMetricFamily]:
        summaries = admin.summaries(self._ledger)
        for field, meaning in (_MONEY | _COUNTS).items():
            gauge = GaugeMetricFamily(f"fairdue_campaign_{field}", meaning, labels=["campaign"])
            unit = 10**self._ledger.currency.decimals if field in _MONEY else 1
            for summary in summaries:
                gauge.add_metric([summary.name], getattr(summary, field) / unit)
            yield gauge

    def text(self) -> bytes:
        return generate_latest(self._registry)

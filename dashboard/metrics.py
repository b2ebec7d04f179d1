"""Prometheus metrics. They are read from the database, so every web process gives the same."""

from collections.abc import Iterator

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cluster import leases, usage
from cluster.models import Node, Request
from jobs import totals
from jobs.models import UNENDED, Firing, Notice
from shoal.protocol.records import ENDINGS


def _gauge(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"shoal_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _single(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"shoal_{name}", text, value=value)


class _Cluster(Collector):
    def collect(self) -> Iterator[Metric]:
        sums = totals.current()
        jobs = {state: sums.get(state, 0) for state in (*UNENDED, *ENDINGS)}
        yield _gauge("jobs", "Jobs in the history.", "state", jobs)
        nodes = list(Node.objects.exclude(state="retired").filter(incarnation__gt=0))
        up = {node.name: float(node.state == "up") for node in nodes}
        yield _gauge("node_up", "Whether the node takes work.", "node", up)
        yield _gauge("node_slots", "Its slots.", "node", {n.name: n.slots for n in nodes})
        samples = usage.recent([node.name for node in nodes if node.state != "lost"], 1)
        for field, unit in (
            ("cpu", "cores"),
            ("memory", "bytes"),
            ("disk_used", "bytes"),
            ("disk_total", "bytes"),
        ):
            latest = {name: found[0][field] for name, found in samples.items() if found}
            yield _gauge(f"node_{field}_{unit}", "The node's latest sample.", "node", latest)
        for name in totals.MEASURES:
            yield _single(f"tasks_{name}", "Summed over the history.", sums[f"tasks_{name}"])
        leads = leases.is_held(leases.LEADER)
        yield _single("coordinator_up", "Whether a coordinator leads.", leads)
        yield _single("requests_waiting", "Not yet carried out.", Request.objects.count())
        waiting = Firing.objects.filter(waiting=True)
        yield _single("due_times_waiting", "Of schedules, with no job yet.", waiting.count())
        failing = Notice.objects.filter(tries__gt=1, next_try__isnull=False)
        yield _single("webhooks_failing", "Notices that are being tried again.", failing.count())


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(_Cluster()), content_type=CONTENT_TYPE_LATEST)

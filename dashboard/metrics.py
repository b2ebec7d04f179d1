"""Prometheus metrics. They are read from the database, so every web process gives the same."""

from collections.abc import Iterator

from django.db.models import Count, Sum
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cluster import leases, usage
from cluster.models import Lease, Node, Request
from jobs.clock_models import Firing, Notice
from jobs.models import Job, Stage
from shoal.protocol.messages import Metrics
from shoal.protocol.records import ENDINGS


def _gauge(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"shoal_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _single(name: str, text: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"shoal_{name}", text, value=value or 0)


class _Cluster(Collector):
    def collect(self) -> Iterator[Metric]:
        jobs = dict.fromkeys(("queued", "running", *ENDINGS), 0.0)
        jobs.update(Job.objects.values_list("state").annotate(Count("pk")))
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
        sums = ("running", "done", "failed", "reruns", "seconds", *Metrics.__struct_fields__)
        totals = Stage.objects.aggregate(**{f"all_{name}": Sum(name) for name in sums})
        for name in sums:
            yield _single(f"tasks_{name}", "Summed over the history.", totals[f"all_{name}"])
        leading = Lease.objects.filter(name=leases.LEADER, expires_at__gt=Now())
        yield _single("coordinator_up", "Whether a coordinator leads.", leading.count())
        yield _single("requests_waiting", "Not yet carried out.", Request.objects.count())
        waiting = Firing.objects.filter(waiting=True)
        yield _single("due_times_waiting", "Of schedules, with no job yet.", waiting.count())
        failing = Notice.objects.filter(tries__gt=1, next_try__isnull=False)
        yield _single("webhooks_failing", "Notices that are being tried again.", failing.count())


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(_Cluster()), content_type=CONTENT_TYPE_LATEST)

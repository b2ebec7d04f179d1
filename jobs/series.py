"""Named series: numbers that a program reports for each round, and that its page plots."""

import math
from itertools import islice

from django.db import transaction

from jobs.models import Job, Point
from shoal.protocol import calls, limits


@transaction.atomic
def record(job_id: str, point: calls.Point) -> None:
    """A value replaces that of the same round and name, so a restarted driver adds nothing."""
    row, _ = Point.objects.get_or_create(job_id=job_id, round=point.round)
    values = {name[:100]: v if math.isfinite(v) else None for name, v in point.values.items()}
    row.values = dict(islice((row.values | values).items(), limits.SERIES))
    row.save()
    Point.objects.filter(job=job_id, round__lte=point.round - limits.SERIES_ROUNDS).delete()


def of(job: Job) -> dict[str, list[tuple[int, float | None]]]:
    series: dict[str, list[tuple[int, float | None]]] = {}
    for number, values in job.points.order_by("round").values_list("round", "values"):
        for name, value in values.items():
            series.setdefault(name, []).append((number, value))
    return series

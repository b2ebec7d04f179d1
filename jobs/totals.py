"""Sums over the whole history, without reading it: those over settled jobs are kept in one row."""

from collections import Counter
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet, Sum

from jobs.models import UNENDED, Job, Stage, Totals
from shoal.protocol.messages import Metrics

MEASURES = ("running", "done", "failed", "reruns", "seconds", *Metrics.__struct_fields__)
# By then a job's end has been saved, even by a coordinator whose clock is behind.
_SETTLED_AFTER = 120.0


def _sums(jobs: QuerySet[Job]) -> dict[str, float]:
    stages = Stage.objects.filter(job__in=jobs.values("pk"))
    sums = stages.aggregate(**{f"tasks_{name}": Sum(name, default=0) for name in MEASURES})
    return sums | Counter(jobs.values_list("state", flat=True))


def _added(sums: dict[str, float], more: dict[str, float], sign: int = 1) -> dict[str, float]:
    return sums | {name: sums.get(name, 0) + sign * value for name, value in more.items()}


def _row() -> Totals:
    return Totals.objects.first() or Totals()


def _locked_row() -> Totals:
    return Totals.objects.select_for_update().get_or_create(pk=1)[0]


def current() -> dict[str, float]:
    """The number of jobs in each state, and `tasks_` with each of the measures."""
    row = _row()
    unsettled = Job.objects.filter(Q(state__in=UNENDED) | Q(ended_at__gte=row.until))
    return _added(row.sums, _sums(unsettled))


def settle(now: datetime) -> None:
    until = now.timestamp() - _SETTLED_AFTER
    ended = Job.objects.filter(ended_at__lt=until)
    if ended.filter(ended_at__gte=_row().until).exists():
        with transaction.atomic():
            row = _locked_row()
            row.sums = _added(row.sums, _sums(ended.filter(ended_at__gte=row.until)))
            row.until = max(row.until, until)
            row.save()


@transaction.atomic
def delete(job: Job) -> None:
    row = _locked_row()
    row.sums = _added(row.sums, _sums(Job.objects.filter(pk=job.pk, ended_at__lt=row.until)), -1)
    row.save()
    job.delete()

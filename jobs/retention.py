"""Ended jobs give up their scratch data, then their logs, and at last their history."""

from datetime import UTC, datetime
from typing import Any

from axes.models import AccessLog
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import QuerySet

from cluster.models import Hold
from jobs import totals
from jobs.models import Attempt, Event, Job

_DAY = 24 * 60 * 60
# Deletions are short, so that the coordinator never waits long to save.
_ROWS_AT_ONCE = 2000
_JOBS_AT_ONCE = 200


def prune(now: datetime) -> None:
    def ended_before(days: float) -> QuerySet[Job]:
        return Job.objects.filter(ended_at__lt=now.timestamp() - days * _DAY).only("pk")

    # A resumed job reads its predecessor's results and counters.
    resumed = Job.objects.filter(resumes__isnull=False)
    unneeded = ended_before(settings.KEEP_SCRATCH).exclude(
        pk__in=resumed.filter(has_scratch=True).values("resumes")
    )
    for job in unneeded.filter(has_scratch=True)[:_JOBS_AT_ONCE]:
        Job.objects.filter(pk=job.pk).update(has_scratch=False)
        _drop_scratch(job)
    for job in ended_before(settings.KEEP_LOGS).filter(has_logs=True)[:_JOBS_AT_ONCE]:
        _delete(job.log_chunks.all(), 50)
        Job.objects.filter(pk=job.pk).update(has_logs=False)
    expired = ended_before(settings.KEEP_HISTORY).exclude(pk__in=resumed.values("resumes"))
    for job in expired[:_JOBS_AT_ONCE]:
        _drop_scratch(job)
        for rows in (job.attempts.all(), job.tallies.all()):
            _delete(rows, _ROWS_AT_ONCE)
        totals.delete(job)
    oldest = now.timestamp() - settings.KEEP_HISTORY * _DAY
    _delete(Event.objects.filter(job=None, at__lt=oldest), _ROWS_AT_ONCE)
    _delete(
        AccessLog.objects.filter(attempt_time__lt=datetime.fromtimestamp(max(0, oldest), UTC)),
        _ROWS_AT_ONCE,
    )
    _delete(Session.objects.filter(expire_date__lt=now), _ROWS_AT_ONCE)


def _drop_scratch(job: Job) -> None:
    """What only a resume or a replay would read."""
    for rows in (job.payloads.all(), job.specs.all(), job.memos.all()):
        _delete(rows, 20)
    _delete(Hold.objects.filter(job=job.pk), _ROWS_AT_ONCE)
    valued, last = job.attempts.filter(value__isnull=False).order_by("pk"), 0
    while some := list(valued.filter(pk__gt=last).values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        Attempt.objects.filter(pk__in=some).update(value=None)
        last = some[-1]


def _delete(rows: QuerySet[Any], at_once: int) -> None:
    while some := list(rows.values_list("pk", flat=True)[:at_once]):
        rows.model.objects.filter(pk__in=some).delete()

"""An ended job loses what it held in the block store, and its rights there."""

from datetime import datetime

from django.db.models import Q

from cluster.files import holds
from cluster.models import Hold
from jobs.models import Job
from shoal.errors import JobError
from shoal.protocol.files import PAYLOADS, STREAMS, Changing, FileCall
from shoal.protocol.records import ENDINGS


def check_job(job_id: str, call: FileCall) -> None:
    """A job's token never expires. Replays read with it, for as long as its owner could."""
    allowed = ~Q(state__in=ENDINGS)
    if not isinstance(call, Changing):
        allowed |= Q(owner__is_active=True)
    if not Job.objects.filter(allowed, pk=job_id).exists():
        raise JobError(f"job {job_id} has ended, and with it its use of the block store")


def sweep(now: datetime) -> None:
    """A job with a program can be resumed, so its payloads stay for as long as it is on record."""
    jobs = Job.objects.values("pk")
    over = Hold.objects.exclude(job__in=("", STREAMS)).exclude(
        job__in=jobs.exclude(state__in=ENDINGS)
    )
    over = over.exclude(Q(holder=PAYLOADS) & Q(job__in=jobs.exclude(source="")))
    if over.exists():
        over.delete()
    holds.sweep(now.timestamp())

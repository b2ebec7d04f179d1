"""Let go of what ended jobs held in the block store."""

from datetime import datetime

from django.db.models import Q

from cluster.files import holds
from cluster.models import Hold
from jobs.models import Job
from shoal.protocol.files import PAYLOADS, STREAMS
from shoal.protocol.records import ENDINGS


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

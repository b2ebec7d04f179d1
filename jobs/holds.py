"""An ended job loses what it held in the block store, and its rights there."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.models import Role
from cluster.files import holds
from cluster.files.catalogue import role_for
from cluster.models import Hold
from jobs.models import UNENDED, Job
from shoal.errors import JobError
from shoal.protocol.files import PAYLOADS, STREAMS, FileCall
from shoal.protocol.records import ENDINGS


def check_job(job_id: str, call: FileCall) -> None:
    """A job's token never expires. Replays read with it, for as long as its owner could."""
    allowed = ~Q(state__in=ENDINGS)
    if role_for(call) == Role.VIEWER:
        allowed |= Q(owner__is_active=True)
    if not Job.objects.filter(allowed, pk=job_id).exists():
        raise JobError(f"job {job_id} has ended, and with it its use of the block store")


def outlived() -> QuerySet[Hold]:
    """A job with a program can be resumed, so its payloads stay for as long as it is on record."""
    job = Job.objects.filter(pk=OuterRef("job"))
    unended, resumable = Exists(job.filter(state__in=UNENDED)), Exists(job.exclude(source=""))
    return Hold.objects.exclude(Q(job__in=("", STREAMS)) | unended | Q(resumable, holder=PAYLOADS))


def sweep(now: datetime) -> None:
    if outlived().exists():
        outlived().delete()
    holds.sweep(now.timestamp())

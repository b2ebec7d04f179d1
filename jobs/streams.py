"""Streams' resume points: offsets, state and output, saved in one fenced transaction."""

import msgspec
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Length
from django.http import Http404

from accounts import access
from accounts.models import User
from cluster import leases, locks
from cluster.problems import RefusalError
from jobs import resume_points, series
from jobs.models import Job, Part, Stream
from shoal.errors import ReplacedError, UsageError
from shoal.protocol import limits
from shoal.protocol.calls import Point
from shoal.protocol.streams import (
    RECORDS_READ,
    OpenStream,
    Orders,
    PartOf,
    Progress,
    Save,
    Steer,
    lock_of,
)

_PRUNE_EVERY = 20


def _fence(name: str, token: int) -> None:
    if not leases.fence(locks.lease_name(lock_of(name)), token):
        raise ReplacedError(f"another driver has taken over the stream {name}")


def is_running(name: str) -> bool:
    return any(lock.holder for lock in locks.find(lock_of(name)))


def find(name: str) -> Stream:
    for stream in Stream.objects.filter(name=name).defer("point"):
        return stream
    raise Http404(f"there is no stream {name}")


@transaction.atomic
def open_stream(call: OpenStream, job_id: str) -> bytes:
    """The last resume point, which is empty for a new stream."""
    if not (0 < len(call.name) <= limits.STREAM_NAME and call.name.isprintable()):
        raise UsageError(f"a stream's name is 1 to {limits.STREAM_NAME} printable characters")
    _fence(call.name, call.token)
    stream, _ = Stream.objects.get_or_create(name=call.name)
    stop = stream.stop and call.resumed and stream.job == job_id
    Stream.objects.filter(name=call.name).update(job=job_id, stop=stop)
    if call.inherited_actions:
        resume_points.abandon_rounds(job_id, call.incarnation, call.inherited_actions)
    return bytes(stream.point)


@transaction.atomic
def save(call: Save, job_id: str) -> Orders:
    _fence(call.name, call.token)
    before, changes = orders(call.name).progress, {}
    if call.progress.batches < before.batches:
        # A call that timed out and was repeated can still arrive after later ones.
        return orders(call.name)
    parts = Part.objects.filter(stream=call.name, late=False)
    if call.progress.batches > before.batches:
        named = {*call.parts, *call.late}
        if Part.objects.filter(stream=call.name, digest__in=named).count() < len(named):
            raise RefusalError(409, f"the stream {call.name} lost part of a batch; run it again")
        changes["progress"] = msgspec.to_builtins(_close_round(call, job_id, before))
        parts.filter(digest__in=call.late).update(late=True)
    Stream.objects.filter(name=call.name).update(point=call.point, **changes)
    parts.exclude(digest__in=call.parts).delete()
    return orders(call.name)


def _close_round(call: Save, job_id: str, before: Progress) -> Progress:
    counts = resume_points.take_counts(job_id, call.actions)
    records = call.progress.records + counts.pop(RECORDS_READ, 0)
    resume_points.carry_counts(job_id, counts, call.position)
    resume_points.keep_bad_records(job_id, call.actions, call.position)
    rate = (records - before.records) / call.seconds
    progress = msgspec.structs.replace(call.progress, records=records, rate=rate)
    plotted = {"rate": rate, "lag": float(progress.lag)}
    if progress.watermark is not None:
        plotted |= {"watermark": progress.watermark, "late": float(progress.late)}
    series.record(job_id, Point(progress.batches, plotted))
    if progress.batches % _PRUNE_EVERY == 0:
        resume_points.prune(job_id)
    return progress


def orders(name: str) -> Orders:
    stream = find(name)
    return Orders(msgspec.convert(stream.progress, Progress), stream.stop, stream.refreshes)


def may_steer(user: User, stream: Stream) -> bool:
    """A stream is its last job's owner's; once that job is off the record, any submitter's."""
    owners = Job.objects.filter(pk=stream.job).values_list("owner", flat=True)
    return access.may_steer(user, owners.first() or user.pk)


@transaction.atomic
def steer(user: User, call: Steer) -> None:
    stream = Stream.objects.filter(name=call.name)
    if not all(may_steer(user, found) for found in stream.only("job")):
        raise access.ForbiddenError(
            f"the stream {call.name} is another user's; only its owner or an admin may do this"
        )
    if call.order == "delete":
        if is_running(call.name):
            raise RefusalError(409, f"the stream {call.name} is running; stop it first")
        # A driver that was only frozen must not go on saving.
        leases.expire(locks.lease_name(lock_of(call.name)))
        stream.delete()
        return
    find(call.name)
    if call.order == "stop":
        stream.update(stop=True)
    elif call.order == "refresh":
        stream.update(refreshes=F("refreshes") + 1)
    else:
        Part.objects.filter(stream=call.name, late=True).delete()


def put_part(part: PartOf) -> None:
    row = Part(stream=find(part.name), digest=part.digest, data=part.data)
    Part.objects.bulk_create([row], ignore_conflicts=True)


def get_part(part: PartOf) -> bytes:
    found = Part.objects.filter(stream=part.name, digest=part.digest)
    for data in found.values_list("data", flat=True):
        return bytes(data)
    raise Http404(f"the stream {part.name} no longer has part {part.digest}")


def late_parts(name: str) -> list[tuple[str, int]]:
    parts = find(name).parts.filter(late=True).order_by("id")
    return list(parts.values_list("digest", Length("data")))

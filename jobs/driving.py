"""What web does for a job's driver and runners."""

from contextlib import suppress

import msgspec
from django.db import transaction
from django.http import Http404

from accounts import vault
from cluster import endpoints, nodes, requests
from cluster.files.holds import Caller
from cluster.models import Hold
from jobs.models import Action, Attempt, CodeFile, Job, LogChunk, Memo, Payload, Stage
from shoal.errors import JobError, ReplacedError, UsageError
from shoal.protocol import calls, plans
from shoal.protocol.calls import ActionStatus, Briefing, End, TaskResult
from shoal.protocol.files import PAYLOADS
from shoal.protocol.messages import Failure, Metrics
from shoal.protocol.options import Options
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import DriverEnded, DriverRequest, SubmitAction

_payloads = msgspec.msgpack.Decoder(plans.Payload)


def brief(job: Job) -> Briefing:
    if job.parallelism is None:
        shape = {"parallelism": nodes.total_slots(), "slot_memory": nodes.least_slot_memory()}
        Job.objects.filter(pk=job.pk, parallelism=None).update(**shape)
        job.refresh_from_db(fields=list(shape))
    assert job.parallelism
    options = msgspec.convert(job.options, Options)
    token = endpoints.sign("job", job.id)
    began, memory = job.began_at.timestamp(), options.memory or options.cpus * job.slot_memory
    briefing = Briefing(job.id, token, options, job.seed, job.parallelism, began, memory)
    for name in options.secrets:
        briefing.sealing_key = vault.derive_key("payloads")
        # One that was deleted since the job was submitted is simply not set.
        with suppress(UsageError):
            briefing.secrets[name] = vault.reveal(name)
    return briefing


def check_driver(job_id: str, incarnation: int | None = None) -> None:
    """Tell a driver at once that it no longer counts. The coordinator checks again as it acts."""
    fields = Job.objects.filter(pk=job_id).values_list("driver_incarnation", "ending", "error")
    current, ending, error = fields.first() or (0, "been deleted", "")
    if incarnation is not None and incarnation < current:
        raise ReplacedError(f"another driver has taken over job {job_id}")
    if ending:
        verb = "been cancelled" if ending == "cancelled" else ending
        raise JobError(f"job {job_id} has {verb}" + (f": {error}" if error else ""))


def pass_on(job_id: str, sent: list[DriverRequest]) -> None:
    check_driver(job_id, min((request.incarnation for request in sent), default=None))
    for request in sent:
        request.job = job_id
        if isinstance(request, SubmitAction):
            for spec in request.plan.stages:
                if spec.origin:
                    spec.expected.update(_contents_seen(*spec.origin))
    requests.submit(*sent)


def _contents_seen(job_id: str, stage: int) -> dict[int, str]:
    if not Stage.objects.filter(job=job_id, number=stage, observed=True).exists():
        return {}
    counted = Attempt.objects.filter(job=job_id, stage=stage, counted=True).order_by("number")
    return dict(counted.values_list("partition", "checksum"))


def ended_action(job_id: str, number: int) -> ActionStatus | None:
    actions = Action.objects.filter(job=job_id, number=number)
    found = actions.values_list("state", "failure", "target", "partitions")[:1]
    if not found:
        # An action that reaches the coordinator after its job's end is never recorded.
        if Job.objects.filter(pk=job_id, state__in=ENDINGS).exists() and not actions.exists():
            check_driver(job_id)
        return None
    state, failure, target, partitions = found[0]
    if state not in ENDINGS:
        return None
    if failure:
        return ActionStatus(state, msgspec.convert(failure, Failure))
    attempts = Attempt.objects.filter(job=job_id, stage=target, counted=True)
    rows = attempts.order_by("partition", "number").values_list(
        "partition", "value", *Metrics.__struct_fields__
    )
    results = {
        partition: TaskResult(partition, value and _payloads.decode(value), Metrics(*measures))
        for partition, value, *measures in rows
    }
    return ActionStatus(
        state, None, [results[p] for p in (results if partitions is None else partitions)]
    )


@transaction.atomic
def end(job_id: str, ending: End) -> None:
    try:
        check_driver(job_id, ending.incarnation)
    except ReplacedError:
        raise
    except JobError:
        return
    if ending.result is not None:
        Job.objects.filter(pk=job_id).update(result=ending.result)
    requests.submit(DriverEnded(job_id, ending.incarnation, ending.state, ending.error))


@transaction.atomic
def remember(job_id: str, memo: calls.Memo) -> None:
    check_driver(job_id, memo.incarnation)
    Memo.objects.update_or_create(job_id=job_id, key=memo.key, defaults={"value": memo.value})


def store_payload(job_id: str, digest: str, data: bytes) -> None:
    check_driver(job_id)
    Payload.objects.bulk_create(
        [Payload(job_id=job_id, digest=digest, data=data)], ignore_conflicts=True
    )


def load_payload(digest: str) -> bytes:
    """By digest alone, because a resumed job reads what its predecessors stored."""
    for rows in (Payload.objects.filter(digest=digest), CodeFile.objects.filter(digest=digest)):
        for data in rows.values_list("data", flat=True)[:1]:
            return bytes(data)
    raise Http404(f"there is no payload {digest}")


def free_payloads(job_id: str, keys: list[str]) -> None:
    Payload.objects.filter(job=job_id, digest__in=keys).delete()
    Caller(job_id).holds(PAYLOADS).filter(label__in=keys).delete()


def has_payloads(keys: list[str]) -> bool:
    rows = Payload.objects.filter(digest__in=keys).values_list("digest", flat=True)
    blocks = Hold.objects.filter(holder=PAYLOADS, label__in=keys).values_list("label", flat=True)
    return {*rows, *blocks} == set(keys)


def store_logs(chunks: list[calls.LogChunk]) -> None:
    known = set(Job.objects.filter(pk__in={c.job for c in chunks}).values_list("pk", flat=True))
    rows = [
        LogChunk(job_id=chunk.job, source=chunk.source, offset=chunk.offset, text=chunk.text)
        for chunk in chunks
        if chunk.job in known
    ]
    LogChunk.objects.bulk_create(rows, ignore_conflicts=True)

"""What a job's page shows, in one shape: read from the database, or from the scheduler's records.

Each row replaces the one with its key, so an update may be applied twice.
"""

from operator import attrgetter
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import asdict

from jobs.models import Event, Job
from shoal.protocol import limits, records
from shoal.protocol.messages import Metrics

Row = dict[str, Any]

_JOB = ("state", "waiting", "started_at", "ended_at", "driver_node")
_ACTION = ("number", "label", "round", "state", "started_at", "ended_at")
_STAGE = ("number", "action", "done", "running", "failed", "reruns", "seconds", "waiting")
_EVENT = ("at", "kind", "node", "text")
_ATTEMPT = ("stage", "partition", "number", "node", "slot", "state", "cause", "locality")
_ATTEMPT_TIMES = ("started_at", "ended_at")
# Attempts are many, so they go as arrays.
ATTEMPT_COLUMNS = (*_ATTEMPT, *_ATTEMPT_TIMES, "records_in", "records_out", "bytes_out")

_attempt_fields = attrgetter(*_ATTEMPT, *_ATTEMPT_TIMES)
_NO_METRICS = Metrics()


def _pick(record: object, names: tuple[str, ...]) -> Row:
    return {name: getattr(record, name) for name in names}


def job_row(job: records.JobRecord | Job) -> Row:
    return _pick(job, _JOB)


def action_row(action: records.ActionRecord) -> Row:
    return _pick(action, _ACTION)


def event_row(note: records.Note) -> Row:
    return _pick(note, _EVENT)


def stage_row(stage: records.StageRecord) -> Row:
    spec, parents = stage.spec, [read.stage for read in stage.spec.reads]
    shape = {"name": spec.name, "partitions": spec.partitions, "parents": parents}
    return _pick(stage, _STAGE) | asdict(stage.metrics) | shape


def attempt_row(attempt: records.AttemptRecord) -> tuple[Any, ...]:
    metrics = attempt.metrics or _NO_METRICS
    return (*_attempt_fields(attempt), metrics.records_in, metrics.records_out, metrics.bytes_out)


def latest_events(events: QuerySet[Event]) -> list[Row]:
    return [dict(row) for row in events.order_by("-id").values(*_EVENT)[: limits.EVENTS_SHOWN]]


def snapshot(job: Job, before: int | None) -> Row:
    """The latest stages, or those before a number, with their actions."""
    stages = job.stages.filter(number__lt=before) if before else job.stages.all()
    fields = (*_STAGE, *Metrics.__struct_fields__, "name", "partitions", "parents")
    rows = list(stages.order_by("-number").values(*fields)[: limits.STAGES_SHOWN + 1])
    earlier = len(rows) > limits.STAGES_SHOWN and rows.pop()
    actions = job.actions.filter(number__gte=rows[-1]["action"]) if earlier else job.actions.all()
    if before and rows:
        actions = actions.filter(number__lte=rows[0]["action"])
    return {
        "job": job_row(job),
        "actions": list(actions.values(*_ACTION)),
        "stages": rows,
        "events": latest_events(job.events.all()),
        "earlier": rows[-1]["number"] if earlier else None,
    }


def timeline(job: Job, first_stage: int, cursor: int) -> Row:
    attempts = job.attempts.filter(stage__gte=first_stage, id__gt=cursor).order_by("id")
    rows = list(attempts.values_list(*ATTEMPT_COLUMNS, "id")[: limits.TIMELINE_PAGE])
    following = str(rows[-1][-1]) if len(rows) == limits.TIMELINE_PAGE else None
    return {"columns": ATTEMPT_COLUMNS, "items": [row[:-1] for row in rows], "next": following}

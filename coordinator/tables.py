"""The scheduler's records as database rows, and back."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from django.db import connection
from django.db.models import Model, QuerySet
from msgspec.structs import asdict

from cluster.files.transactions import store_id
from cluster.models import Block, Node, Pool
from jobs import models
from shoal.protocol import records
from shoal.protocol.blocks import BlockRecord
from shoal.protocol.messages import Metrics, attempt_id
from shoal.protocol.plans import Payload, StageSpec
from shoal.protocol.records import Rows
from shoal.protocol.requests import SetPool

T = TypeVar("T")
Row = dict[str, Any]

_NO_METRICS = asdict(Metrics())
# PostgreSQL takes no NUL, in text or in JSON, and a save that it refuses would stop every job.
_NUL_IN_JSON = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


def write(rows: Rows) -> None:
    """By plain SQL: building ORM queries would cost several times what the database does."""
    _update(Node, "name", map(asdict, rows.nodes))
    _update(Node, "name", map(asdict, rows.disks))
    _update(Block, "id", ({"id": block.id, "nodes": _json(block.nodes)} for block in rows.blocks))
    _update(models.Job, "id", map(_job_row, rows.jobs))
    _upsert(models.Action, ("job_id", "number"), map(_action_row, rows.actions))
    _upsert(models.StageSpec, ("job_id", "number"), map(_spec_row, rows.new_stages))
    _upsert(models.Stage, ("job_id", "number"), map(_stage_row, rows.new_stages + rows.stages))
    # An attempt that has lost its output must give way before its successor is accepted.
    attempts = sorted(rows.attempts, key=lambda attempt: attempt.accepted)
    _upsert(models.Attempt, ("job_id", "stage", "partition", "number"), map(_attempt_row, attempts))
    tally_key = ("job_id", "action", "operator", "partition", "complete")
    _upsert(models.Tally, tally_key, (_tally_row(*tally) for tally in rows.tallies))
    if rows.notes:
        notes = (_storable(_of_job(note)) for note in rows.notes)
        models.Event.objects.bulk_create(models.Event(**note) for note in notes)


def read() -> Rows:
    jobs = models.Job.objects.filter(admitted=True, state__in=models.UNENDED)
    blocks = Block.objects.values_list("id", "size", "file__replicas", "nodes")
    rows = Rows(
        nodes=_records(Node.objects.filter(incarnation__gt=0), records.NodeRecord),
        store=store_id(),
        blocks=[BlockRecord(*row) for row in blocks.iterator()],
        pools=_records(Pool.objects.all(), SetPool),
        jobs=_records(jobs.order_by("created_at"), records.JobRecord),
    )
    for job in rows.jobs:
        unended = models.Action.objects.filter(job=job.id).exclude(state__in=records.ENDINGS)
        rows.actions += _records(unended, records.ActionRecord)
        stages = models.Stage.objects.filter(job=job.id, live=True)
        specs = models.StageSpec.objects.filter(job=job.id, number__in=stages.values("number"))
        bodies = dict(specs.values_list("number", "body"))
        rows.stages += [_stage_record(row, bodies[row["number"]]) for row in stages.values()]
        attempts = models.Attempt.objects.filter(job=job.id, stage__in=stages.values("number"))
        rows.attempts += map(_attempt_record, attempts.values())
    return rows


def _records(rows: QuerySet[Any], kind: type[T]) -> list[T]:
    fields: tuple[str, ...] = kind.__struct_fields__  # type: ignore[attr-defined]
    return [msgspec.convert(row, kind) for row in rows.values(*fields)]


def _json(value: object) -> str | None:
    if value is None:
        return None
    text = msgspec.json.encode(value).decode()
    return _NUL_IN_JSON.sub(r"\1\\\\x00", text) if "u0000" in text else text


def _storable(row: Row) -> Row:
    return {name: v.replace("\0", "\\x00") if type(v) is str else v for name, v in row.items()}


def _of_job(record: msgspec.Struct) -> Row:
    row = asdict(record)
    row["job_id"] = row.pop("job")
    return row


def _job_row(job: records.JobRecord) -> Row:
    row = asdict(job) | {"admitted": True}
    del row["options"]
    return row


def _action_row(action: records.ActionRecord) -> Row:
    row = _of_job(action)
    return row | {name: _json(row[name]) for name in ("partitions", "stages", "commit", "failure")}


def _spec_row(stage: records.StageRecord) -> Row:
    return {"job_id": stage.job, "number": stage.number, "body": msgspec.msgpack.encode(stage.spec)}


def _stage_row(stage: records.StageRecord) -> Row:
    row = _of_job(stage)
    spec = row.pop("spec")
    row |= asdict(row.pop("metrics"))
    row["parents"] = _json([read.stage for read in spec.reads])
    return row | {"name": spec.name, "partitions": spec.partitions, "fingerprint": spec.fingerprint}


def _stage_record(row: Any, spec: bytes | memoryview) -> records.StageRecord:
    row |= {
        "job": row["job_id"],
        "metrics": row,
        "spec": msgspec.msgpack.decode(spec, type=StageSpec),
    }
    return msgspec.convert(row, records.StageRecord)


def _attempt_row(attempt: records.AttemptRecord) -> Row:
    row = _of_job(attempt)
    del row["id"], row["metrics"]
    row["inputs"], row["failure"] = _json(attempt.inputs), _json(attempt.failure)
    row["hot_key"] = _json(attempt.hot_key)
    row["value"] = attempt.value and msgspec.msgpack.encode(attempt.value)
    return row | (asdict(attempt.metrics) if attempt.metrics else _NO_METRICS)


def _attempt_record(row: Any) -> records.AttemptRecord:
    row["id"] = attempt_id(row["job_id"], row["stage"], row["partition"], row["number"])
    row["value"] = row["value"] and msgspec.msgpack.decode(row["value"], type=Payload)
    return msgspec.convert(row | {"job": row["job_id"], "metrics": row}, records.AttemptRecord)


def _tally_row(job: str, action: int, tally: msgspec.Struct) -> Row:
    row = asdict(tally) | {"job_id": job, "action": action}
    bad = row["bad"] and msgspec.msgpack.encode(row["bad"])
    return row | {"counts": msgspec.msgpack.encode(row["counts"]), "bad": bad}


def _upsert(model: type[Model], key: tuple[str, ...], rows: Iterable[Row]) -> None:
    if listed := list(map(_storable, rows)):
        names = ", ".join(f'"{name}"' for name in listed[0])
        changes = ", ".join(
            f'"{name}" = excluded."{name}"' for name in listed[0] if name not in key
        )
        conflict = ", ".join(f'"{name}"' for name in key)
        marks = ", ".join(["%s"] * len(listed[0]))
        _execute(
            f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks}) "
            f"ON CONFLICT ({conflict}) DO UPDATE SET {changes}",
            [list(row.values()) for row in listed],
        )


def _update(model: type[Model], key: str, rows: Iterable[Row]) -> None:
    if listed := list(map(_storable, rows)):
        keys = [row.pop(key) for row in listed]
        changes = ", ".join(f'"{name}" = %s' for name in listed[0])
        _execute(
            f'UPDATE {model._meta.db_table} SET {changes} WHERE "{key}" = %s',
            [[*row.values(), value] for row, value in zip(listed, keys, strict=True)],
        )


def _execute(statement: str, rows: list[list[Any]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(statement, rows)

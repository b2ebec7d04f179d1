"""A job's counters and bad records, from the tallies of the actions in its journal."""

import json
from itertools import starmap

import msgspec
from django.db.models import QuerySet

from jobs import journal
from jobs.models import Job, Tally
from jobs.resume_points import CARRIED, SET_ASIDE
from shoal.protocol.calls import SetAside
from shoal.protocol.messages import BAD_RECORDS
from shoal.protocol.plans import Payload
from shoal.protocol.records import ENDINGS

Sums = dict[str, int | float]

# Fewer tallies are summed in less time than it takes to store their sums.
_WORTH_KEEPING = 500
_counts = msgspec.msgpack.Decoder(Sums)


class _Tally(msgspec.Struct, gc=False):
    """There is one for each task that counts, and a model costs many times as much to make."""

    job_id: str
    action: int
    operator: int
    partition: int
    complete: bool
    counts: bytes
    bad: bytes | None


def _load(rows: QuerySet[Tally]) -> list[_Tally]:
    return list(starmap(_Tally, rows.values_list(*_Tally.__struct_fields__).iterator()))


def _counted(job: Job, before: int | None) -> list[_Tally]:
    """Each operator and partition counts once: its latest complete pass, else its latest."""
    tallies = _load(Tally.objects.filter(job__in=journal.lineage(job), action__gt=SET_ASIDE))
    if not tallies:
        return []
    positions = {(a.job_id, a.number): a.position for a in journal.actions_of(job)[:before]}
    carried = [
        t for t in tallies if t.action == CARRIED and (before is None or t.operator <= before)
    ]
    tallies = [tally for tally in tallies if (tally.job_id, tally.action) in positions]
    tallies.sort(key=lambda tally: (tally.complete, positions[tally.job_id, tally.action]))
    latest = {(tally.operator, tally.partition): tally for tally in tallies}
    return [latest[key] for key in sorted(latest)] + carried


def _sums(tallies: list[_Tally]) -> Sums:
    sums: Sums = {}
    for tally in tallies:
        for name, count in _counts.decode(tally.counts).items():
            sums[name] = sums.get(name, 0) + count
    return dict(sorted(sums.items()))


def of(job: Job) -> Sums:
    if job.counters:
        return dict(json.loads(job.counters))
    sums = _sums(tallies := _counted(job, None))
    if job.state in ENDINGS and len(tallies) >= _WORTH_KEEPING:
        Job.objects.filter(pk=job.pk).update(counters=json.dumps(sums))
    return sums


def before_action(job: Job, position: int) -> Sums:
    return _sums(_counted(job, position))


def set_aside(job: Job, before: int | None, with_rounds: bool) -> list[SetAside]:
    tallies = _counted(job, before)
    if with_rounds:
        kept = Tally.objects.filter(job__in=journal.lineage(job), action=SET_ASIDE).order_by("pk")
        tallies += _load(kept if before is None else kept.filter(operator__lte=before))
    return [
        SetAside(
            tally.operator,
            int(_counts.decode(tally.counts).get(BAD_RECORDS, 0)),
            msgspec.msgpack.decode(tally.bad, type=Payload),
        )
        for tally in tallies
        if tally.bad
    ]

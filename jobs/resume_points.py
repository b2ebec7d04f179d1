"""What a resume point frees: the history of the rounds before it, and a dead driver's work."""

from collections import Counter

import msgspec
from django.db.models import Max

from cluster import requests
from jobs.models import Action, Attempt, Event, LogChunk, Stage, StageSpec, Tally
from shoal.protocol import limits
from shoal.protocol.messages import attempt_id
from shoal.protocol.plans import OUTSIDE_JOURNAL
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import CancelAction, FreeStages

# The tallies of saved rounds are summed under this action, and their place in the program.
CARRIED = 0
# Their bad records are kept under this one, apart from what counters read.
SET_ASIDE = -1


def take_counts(job_id: str, actions: list[int]) -> Counter[str]:
    """What a round's actions added to counters, with each operator and partition once."""
    tallies = Tally.objects.filter(job=job_id, action__in=actions)
    fields = tallies.order_by("complete", "action").values_list("operator", "partition", "counts")
    totals: Counter[str] = Counter()
    for counts in {(operator, part): counts for operator, part, counts in fields}.values():
        totals.update(msgspec.msgpack.decode(counts))
    return totals


def carry_counts(job_id: str, counts: Counter[str], position: int) -> None:
    """Make a round's counts part of the job's. Those of a round that is never saved stay out."""
    if counts:
        key = {"job_id": job_id, "action": CARRIED, "operator": position, "partition": 0}
        carried = Tally.objects.filter(**key).first() or Tally(**key, complete=True)
        counts.update(msgspec.msgpack.decode(carried.counts) if carried.counts else {})
        carried.counts = msgspec.msgpack.encode(dict(counts))
        carried.save()


def keep_bad_records(job_id: str, actions: list[int], position: int) -> None:
    """Keep what a round set aside for longer than its history, in the order of the rounds."""
    tallies = Tally.objects.filter(job=job_id, action__in=actions, bad__isnull=False)
    latest = {(t.operator, t.partition): t for t in tallies.order_by("complete", "action")}
    if not latest:
        return
    key = {"job_id": job_id, "action": SET_ASIDE, "operator": position}
    last = Tally.objects.filter(**key).aggregate(last=Max("partition"))["last"] or 0
    Tally.objects.bulk_create(
        Tally(**key, partition=number, complete=True, counts=tally.counts, bad=tally.bad)
        for number, (_, tally) in enumerate(sorted(latest.items()), last + 1)
    )


def abandon_rounds(job_id: str, incarnation: int, up_to: int) -> None:
    """Stop and free what earlier drivers ran in their rounds, whose last action was `up_to`."""
    old = Action.objects.filter(job=job_id, position=OUTSIDE_JOURNAL, number__lte=up_to)
    running = old.exclude(state__in=ENDINGS).values_list("number", flat=True)
    live = Stage.objects.filter(job=job_id, live=True, action__in=old.values("number"))
    requests.submit(
        *(CancelAction(job_id, incarnation, number) for number in running),
        FreeStages(job_id, incarnation, list(live.values_list("number", flat=True))),
    )


def prune(job_id: str) -> None:
    """Keep the history of only the latest rounds, and of stages that are still in use."""
    passed = Action.objects.filter(job=job_id, position=OUTSIDE_JOURNAL, state__in=ENDINGS)
    in_use = set(Stage.objects.filter(job=job_id, live=True).values_list("action", flat=True))
    older = passed.order_by("-number").values_list("number", flat=True)[limits.ROUND_ACTIONS :]
    actions = [number for number in older if number not in in_use]
    old_stages = Stage.objects.filter(job=job_id, action__in=actions)
    stages = list(old_stages.values_list("number", flat=True))
    attempts = Attempt.objects.filter(job=job_id, stage__in=stages)
    names = [
        attempt_id(job_id, *row) for row in attempts.values_list("stage", "partition", "number")
    ]
    logged = LogChunk.objects.filter(job=job_id).values_list("source", flat=True).distinct()
    LogChunk.objects.filter(job=job_id, source__in=set(names).intersection(logged)).delete()
    attempts.delete()
    old_stages.delete()
    StageSpec.objects.filter(job=job_id, number__in=stages).delete()
    Tally.objects.filter(job=job_id, action__in=actions).delete()
    passed.filter(number__in=actions).delete()
    events = Event.objects.filter(job=job_id)
    for oldest in events.order_by("-id").values_list("id", flat=True)[limits.ROUND_EVENTS :][:1]:
        events.filter(id__lte=oldest).delete()

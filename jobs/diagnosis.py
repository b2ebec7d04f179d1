"""Why a job is slow or waiting, in plain words, with what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from statistics import median
from typing import NamedTuple

from django.db.models import Sum
from django.db.models.functions import Coalesce
from django.template.defaultfilters import filesizeformat, pluralize

from jobs.models import Job, Stage
from jobs.models.work import HOT, LONG, SECONDS, UNUSUAL
from shoal.protocol.records import ENDINGS

# Less than this many seconds is not worth a reader's attention.
_NOTICEABLE = 1.0
_STAGES_EXAMINED = 5
_TASKS_EXAMINED = 500
_TASKS_FOR_EACH_SLOT = 4
_HOT_SHARE = 0.2
_HOT_RECORDS = 10_000
_UNEVEN = 3
_SLOW = 2


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    advice: str
    stage: int | None = None


class _Task(NamedTuple):
    partition: int
    node: str
    records: int
    seconds: float


def diagnose(job: Job) -> list[Finding]:
    findings = [*_waits(job), *_hot_keys(job)]
    hot = {finding.stage for finding in findings if finding.kind == "hot_key"}
    longest = job.stages.filter(seconds__gte=_NOTICEABLE).order_by("-seconds")
    for stage in longest[:_STAGES_EXAMINED]:
        tasks = _tasks(job, stage)
        if tasks and not hot.intersection(stage.parents):
            findings += list(_slow_nodes(stage, tasks)) or _shape(job, stage, tasks)
    return [*findings, *_spills(job), *_losses(job), *_retries(job), *_driver_time(job)]


def _tasks(job: Job, stage: Stage) -> list[_Task]:
    """Of a wide stage, some from all over it, and the slowest if that is slow enough to matter."""
    attempts = job.attempts.filter(stage=stage.number, state="succeeded")
    rows = attempts.values_list("partition", "node", "records_in", Coalesce(SECONDS, 0.0))
    enough = max(_TASKS_EXAMINED, _TASKS_FOR_EACH_SLOT * (job.parallelism or 0))
    if stage.partitions <= enough:
        return list(map(_Task._make, rows))
    some = rows.filter(partition__in=Random(0).sample(range(stage.partitions), enough))
    return list(map(_Task._make, {*some, *rows.filter(LONG).order_by(SECONDS.desc())[:1]}))


def _waits(job: Job) -> Iterator[Finding]:
    if job.waiting and job.state not in ENDINGS:
        advice = "It starts when other jobs free their slots; a higher priority goes first."
        if "pool" in job.waiting:
            advice = "An admin can raise the pool's limit, or the job can use another pool."
        elif "no node" in job.waiting:
            advice = "Add or resume a node on the cluster page, or ask for fewer cpus and memory."
        yield Finding("wait", f"The job is waiting: {job.waiting}.", advice)
    elif job.started_at and (queued := job.started_at - job.created_at.timestamp()) > 5:
        text = f"The job was queued for {queued:,.0f} s before it started."
        yield Finding("wait", text, "Add nodes, or run fewer jobs at once.")


def _hot_keys(job: Job) -> Iterator[Finding]:
    attempts = job.attempts.filter(HOT, counted=True)
    rows = attempts.values_list("stage", "partition", "hot_key")
    tasks = {(stage, partition): hot for stage, partition, hot in rows if hot}
    records: Counter[tuple[int, str]] = Counter()
    for (number, _), (key, count) in tasks.items():
        records[number, key] += count
    named = set()
    for (number, key), count in records.most_common(_STAGES_EXAMINED):
        share = min(1, count / max(1, job.stages.get(number=number).records_out))
        if share >= _HOT_SHARE and count >= _HOT_RECORDS and key not in named:
            named.add(key)
            yield Finding(
                "hot_key",
                f"The key {key} has about {share:.0%} of the records that stage {number} "
                "shuffles, and one task must take them all.",
                "Filter it out if it is a placeholder, or combine before the shuffle with "
                "reduce_by_key or aggregate_by_key.",
                number,
            )


def _slow_nodes(stage: Stage, tasks: list[_Task]) -> Iterator[Finding]:
    """A node must be slow for each record and each task, or its partitions' sizes are to blame."""
    on_node: defaultdict[str, list[_Task]] = defaultdict(list)
    for task in tasks:
        on_node[task.node].append(task)
    paces = {n: median(t.seconds / max(1, t.records) for t in own) for n, own in on_node.items()}
    times = {n: median(t.seconds for t in own) for n, own in on_node.items()}
    stands_for = max(1, stage.done / len(tasks))
    for node, own in on_node.items():
        others = [pace for name, pace in paces.items() if name != node]
        if len(own) < 2 or not others or not (usual := median(others)):
            continue
        usual_time = median(seconds for name, seconds in times.items() if name != node)
        ratio = min(paces[node] / usual, times[node] / usual_time)
        spent = stands_for * sum(task.seconds for task in own)
        if ratio >= _SLOW and spent - spent / ratio >= _NOTICEABLE:
            yield Finding(
                "slow_node",
                f"{node} took {ratio:.1f} times as long as the other nodes for like tasks of "
                f"stage {stage.number}.",
                "Look at its load on the cluster page and drain it, or run with speculate.",
                stage.number,
            )


def _shape(job: Job, stage: Stage, tasks: list[_Task]) -> Iterator[Finding]:
    slowest, usual = max(tasks, key=lambda t: t.seconds), median(t.seconds for t in tasks)
    where = f"stage {stage.number}"
    if slowest.seconds >= max(_UNEVEN * usual, usual + _NOTICEABLE):
        text = (
            f"Partition {slowest.partition} of {where} took {slowest.seconds:,.1f} s on "
            f"{slowest.node}, against {usual:,.2f} s for a usual one."
        )
        if slowest.records >= _UNEVEN * max(1, records := median(t.records for t in tasks)):
            text += f" It had {slowest.records:,} records, against {records:,.0f}."
            yield Finding("uneven", text, "Spread the records with repartition().", stage.number)
        else:
            advice = "Its records are no more, so look at its log, or run with speculate."
            yield Finding("straggler", text, advice, stage.number)
    elif stage.partitions < (job.parallelism or 0) and usual >= 5 * _NOTICEABLE:
        count = f"{stage.partitions} task{pluralize(stage.partitions)}"
        text = f"With {count}, {where} could not use the cluster's {job.parallelism} slots."
        yield Finding("few_partitions", text, "Ask for more partitions.", stage.number)
    elif stage.partitions >= 1000 and usual < 0.005:
        text = f"The {stage.partitions:,} tasks of {where} take only {usual * 1000:.1f} ms each."
        advice = "Starting them costs more than their work: ask for fewer partitions."
        yield Finding("tiny_tasks", text, advice, stage.number)


def _spills(job: Job) -> Iterator[Finding]:
    for stage in job.stages.filter(bytes_spilled__gt=0).order_by("-bytes_spilled")[:2]:
        yield Finding(
            "spill",
            f"Stage {stage.number} did not fit in memory, and spilled "
            f"{filesizeformat(stage.bytes_spilled)} to disk.",
            "Ask for more partitions, or give each task more with the option memory.",
            stage.number,
        )


def _losses(job: Job) -> Iterator[Finding]:
    if nodes := sorted(set(job.events.filter(kind="node_lost").values_list("node", flat=True))):
        reruns = job.stages.aggregate(count=Sum("reruns"))["count"] or 0
        yield Finding(
            "node_lost",
            f"{', '.join(nodes)} {pluralize(len(nodes), 'was,were')} lost, and "
            f"{reruns:,} task{pluralize(reruns)} ran again.",
            "Shoal recomputes what was lost, so the answer is the same. The events say why.",
        )


def _retries(job: Job) -> Iterator[Finding]:
    stage = job.stages.filter(failed__gt=0).order_by("-failed").first()
    if stage is None or job.state == "failed":
        return
    failed = job.attempts.filter(UNUSUAL, stage=stage.number, state="failed").first()
    if failed and failed.failure:
        count = f"{stage.failed:,} attempt{pluralize(stage.failed)}"
        text = f"{count} of stage {stage.number} failed: {failed.failure['message'][:300]}"
        yield Finding("retries", text, "Open a failed attempt for its traceback.", stage.number)


def _driver_time(job: Job) -> Iterator[Finding]:
    if job.source and job.state == "succeeded" and job.started_at and job.ended_at:
        total = job.ended_at - job.started_at
        acting = job.actions.aggregate(seconds=Sum(SECONDS))["seconds"]
        if (alone := total - (acting or 0)) >= max(5 * _NOTICEABLE, total / 2):
            text = f"For {alone:,.0f} s of {total:,.0f} s only the driver ran, outside any action."
            yield Finding("driver", text, "Move heavy work out of main and into map or sql.")

"""Which attempt's output counts for each task, and what follows when a recomputed one differs."""

from collections.abc import Iterable

from shoal.protocol.messages import Discard, Metrics
from shoal.protocol.records import AttemptRecord
from shoal.scheduler.state import Stage, State, descendants


def hold(state: State, stage: Stage, attempt: AttemptRecord) -> None:
    """Index an accepted attempt's output."""
    stage.outputs[attempt.partition] = attempt
    stage.locations = None
    if not stage.spec.durable:
        state.nodes[attempt.node].held[attempt.id] = attempt
        stage.bytes_on[attempt.node] += _size(attempt)


def accept(state: State, stage: Stage, attempt: AttemptRecord) -> None:
    attempt.accepted = attempt.counted = True
    state.save(attempt)
    hold(state, stage, attempt)
    task = stage.tasks[attempt.partition]
    if task.checksum is None:
        _add_metrics(stage.record.metrics, attempt.metrics)
    task.checksum = attempt.checksum
    stage.record.done = len(stage.outputs)
    state.save(stage.record)


def lose(state: State, lost: Iterable[AttemptRecord]) -> None:
    """Make outputs missing, and have their nodes delete whatever is left of them."""
    files: dict[tuple[str, str], list[str]] = {}
    for attempt in list(lost):
        stage = state.stage_of(attempt)
        del stage.outputs[attempt.partition]
        stage.locations = None
        attempt.accepted = False
        state.save(attempt)
        state.stale[stage.job.id] = stage.job
        if not stage.spec.durable:
            del state.nodes[attempt.node].held[attempt.id]
            stage.bytes_on[attempt.node] -= _size(attempt)
            files.setdefault((attempt.node, attempt.job), []).append(attempt.id)
    for (node, job), names in files.items():
        state.send(state.nodes[node], Discard(job, attempts=names))


def differs(stage: Stage, attempt: AttemptRecord) -> bool:
    return stage.tasks[attempt.partition].checksum not in (None, attempt.checksum)


def is_current(stage: Stage, attempt: AttemptRecord) -> bool:
    """Whether the attempt read the generation of each input that still counts."""
    return attempt.inputs == [parent.record.generation for _, parent in stage.parents]


def next_generation(state: State, stage: Stage) -> None:
    """The stage's contents have changed, so all that was made from the old ones is void."""
    stage.record.generation += 1
    for consumer in descendants(stage):
        consumer.record.generation += 1
        lose(state, consumer.outputs.values())
        for task in consumer.tasks.values():
            task.voided = task.voided or task.checksum is not None
            task.checksum = None
            task.votes.clear()
        consumer.record.done, consumer.record.metrics = 0, Metrics()
        state.save(consumer.record)
    state.save(stage.record)


def observe(state: State, stage: Stage) -> None:
    """The stage's contents, and so its ancestors', have been seen outside the job's stages."""
    stack = [stage]
    while stack:
        stage = stack.pop()
        if not stage.record.observed:
            stage.record.observed = True
            state.save(stage.record)
            stack.extend(parent for _, parent in stage.parents)


def _size(attempt: AttemptRecord) -> int:
    return attempt.metrics.bytes_out if attempt.metrics else 0


def _add_metrics(total: Metrics, more: Metrics | None) -> None:
    if more:
        for name in Metrics.__struct_fields__:
            setattr(total, name, getattr(total, name) + getattr(more, name))

"""A task runs when its output is needed and missing. Recovery is nothing more than that."""

from collections.abc import Iterable

from shoal.scheduler import attempts
from shoal.scheduler.locality import hint_for, worth_waiting
from shoal.scheduler.ready import ReadyTasks
from shoal.scheduler.state import Action, Job, Stage, State


def rethink(state: State, job: Job) -> None:
    """Work out the job's needs from its actions. Costs as much as the job, so only upsets do it."""
    for stage in job.stages.values():
        if stage.wanted:
            stage.wanted, stage.blocked, stage.ready = set(), set(), ReadyTasks()
        stage.waiters.clear()
    job.ready.clear()
    for action in job.begun:
        pursue(state, action)
    for attempt in list(job.running.values()):
        if attempt.partition not in job.stages[attempt.stage].wanted:
            attempts.cancel(state, attempt)


def pursue(state: State, action: Action) -> None:
    """Want whatever the action still lacks, and whatever that needs in turn."""
    goal, chosen = action.goal, action.record.partitions
    if chosen is None or goal.settles:
        chosen = list(range(goal.spec.partitions))
    action.missing = {partition for partition in chosen if partition not in goal.outputs}
    stack: list[tuple[Stage, Iterable[int]]] = [(goal, chosen)]
    while stack:
        stage, partitions = stack.pop()
        fresh = [p for p in partitions if p not in stage.outputs and p not in stage.wanted]
        if not fresh:
            continue
        stage.wanted.update(fresh)
        for read, parent in stage.parents:
            if read.parts is None:
                if len(parent.outputs) + len(parent.wanted) < parent.spec.partitions:
                    stack.append((parent, range(parent.spec.partitions)))
                continue
            needed: dict[int, None] = {}
            for partition in fresh:
                for part in read.parts[partition]:
                    if part not in parent.outputs:
                        needed[part] = None
                        parent.waiters.setdefault(part, []).append((stage, partition))
            stack.append((parent, needed))
        for partition in fresh:
            offer(state, stage, partition)


def has_inputs(stage: Stage, partition: int) -> bool:
    return all(
        parent.complete
        if read.parts is None
        else all(part in parent.outputs for part in read.parts[partition])
        for read, parent in stage.parents
    )


def offer(state: State, stage: Stage, partition: int, *, second_copy: bool = False) -> None:
    """Queue a task if it is wanted, has its inputs and is not under way."""
    if partition not in stage.wanted or partition in stage.ready:
        return
    task = stage.tasks.get(partition)
    if task and task.running and not second_copy:
        return
    if not has_inputs(stage, partition):
        stage.blocked.add(partition)
        return
    stage.blocked.discard(partition)
    stage.job.ready[stage.spec.id] = stage
    if task and (task.failed_on or task.running or task.votes):
        stage.ready.choosy[partition] = None
        return
    hint = hint_for(stage, partition)
    holders = [state.usable[name] for name in hint.nodes if name in state.usable] if hint else []
    if hint and holders:
        places = [(node.name, node.record.rack) for node in holders]
        stage.ready.add_hinted(partition, places, worth_waiting(hint), state.now)
    else:
        stage.ready.plain[partition] = None


def supply(state: State, stage: Stage, partition: int) -> None:
    """An output has appeared: queue the tasks that waited for it."""
    stage.wanted.discard(partition)
    stage.blocked.discard(partition)
    stage.ready.discard(partition)
    for action in stage.job.actions.values():
        if action.goal is stage:
            action.missing.discard(partition)
    for consumer, waiting in stage.waiters.pop(partition, ()):
        offer(state, consumer, waiting)
    if stage.complete:
        for consumer in stage.consumers.values():
            for waiting in sorted(consumer.blocked):
                offer(state, consumer, waiting)

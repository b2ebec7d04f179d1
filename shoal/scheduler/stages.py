"""Stages enter with a plan, and leave when nothing can read them any more."""

from shoal.protocol.messages import Discard
from shoal.protocol.plans import Plan
from shoal.protocol.records import StageRecord
from shoal.protocol.requests import FreeStages
from shoal.scheduler import attempts, outputs
from shoal.scheduler.state import Job, Stage, State


def flaw_in(job: Job, plan: Plan) -> str | None:
    """Why the plan cannot be run. A faulty driver must not be able to stop the coordinator."""
    new: dict[int, int] = {}

    def size(number: int) -> int | None:
        return job.stages[number].spec.partitions if number in job.stages else new.get(number)

    for spec in plan.stages:
        if spec.id <= job.record.last_stage or spec.id in new:
            return f"stage {spec.id} is defined twice"
        if spec.hints is not None and len(spec.hints) != spec.partitions:
            return f"stage {spec.id} has the wrong number of hints"
        for read in spec.reads:
            available = size(read.stage)
            if available is None:
                return f"stage {spec.id} reads the unknown stage {read.stage}"
            if read.parts is not None and (
                len(read.parts) != spec.partitions
                or any(part >= available for parts in read.parts for part in parts)
            ):
                return f"stage {spec.id} reads partitions that stage {read.stage} does not have"
        new[spec.id] = spec.partitions
    available = size(plan.target)
    if available is None or any(partition >= available for partition in plan.partitions or ()):
        return "its target does not exist"
    if plan.commit and not new.get(plan.commit.commit) == new.get(plan.commit.abort) == 1:
        return "its commit and abort must be new stages of one task"
    return None


def link(job: Job, record: StageRecord) -> Stage:
    stage = Stage(record, job, [(read, job.stages[read.stage]) for read in record.spec.reads])
    for _, parent in stage.parents:
        parent.consumers[record.number] = stage
    for partition, checksum in record.spec.expected.items():
        stage.tasks[partition].checksum = checksum
    job.stages[record.number] = stage
    return stage


def on_free_stages(state: State, job: Job, request: FreeStages) -> None:
    for number in request.evict:
        if stage := job.stages.get(number):
            outputs.lose(state, stage.outputs.values())
    for number in request.forget:
        if stage := job.stages.get(number):
            forget(state, stage)


def forget(state: State, stage: Stage) -> None:
    stage.record.forgotten = True
    state.save(stage.record)
    sweep(state, stage)


def sweep(state: State, stage: Stage) -> None:
    """Drop a forgotten stage once no stage or action uses it, and then its forgotten parents."""
    job, dropped, stack = stage.job, [], [stage]
    in_use = {number for action in job.actions.values() for number in action.uses}
    while stack:
        stage = stack.pop()
        record = stage.record
        if record.live and record.forgotten and not stage.consumers and record.number not in in_use:
            drop(state, stage)
            dropped.append(record.number)
            stack.extend(parent for _, parent in stage.parents)
    if dropped:
        for name in job.nodes:
            state.send(state.nodes[name], Discard(job.id, stages=dropped))


def drop(state: State, stage: Stage) -> None:
    """Let go of a stage. Its attempts stay accepted in history."""
    if stage.record.running:
        for attempt in [a for task in stage.tasks.values() for a in task.running]:
            attempts.cancel(state, attempt)
    for output in stage.outputs.values():
        state.nodes[output.node].held.pop(output.id, None)
    for _, parent in stage.parents:
        parent.consumers.pop(stage.record.number, None)
    stage.wanted.clear()
    stage.job.ready.pop(stage.record.number, None)
    del stage.job.stages[stage.record.number]
    stage.record.live, stage.record.waiting = False, ""
    state.save(stage.record)

"""Why each job and stage that waits is waiting, in words."""

from shoal.protocol.records import JobRecord, StageRecord
from shoal.scheduler import shares
from shoal.scheduler.sizing import fits, slots_needed
from shoal.scheduler.state import Job, Stage, State

_NO_NODE = "no node is up"


def explain(state: State, job: Job) -> None:
    reason = ""
    if job.id in state.driverless:
        reason = "every node runs as many drivers as it may" if state.usable else _NO_NODE
    elif job.ready and not job.running:
        reason = _why_not_placed(state, next(iter(job.ready.values())))
    _set(state, job.record, reason)
    for stage in job.stages.values():
        if stage.wanted or stage.record.waiting:
            _set(state, stage.record, _stage_reason(state, stage))


def _stage_reason(state: State, stage: Stage) -> str:
    if stage.ready:
        return _why_not_placed(state, stage)
    if stage.blocked:
        numbers = ", ".join(str(parent.spec.id) for _, parent in stage.parents if parent.wanted)
        return f"it needs the output of stage {numbers}"
    return ""


def _why_not_placed(state: State, stage: Stage) -> str:
    job = stage.job
    if not state.usable:
        return _NO_NODE
    options = job.record.options
    widths = [slots_needed(node, options) for node in state.usable.values() if fits(node, options)]
    if shares.at_limit(state, job, min(widths, default=0)):
        pool = shares.pool_of(state, job)
        return f"pool {pool.name} is at its limit of {pool.limit} slots"
    if not widths:
        return "no node that is up is large enough for its tasks"
    if not state.free:
        return "every slot is busy"
    if stage.ready.hinted:
        return "it waits briefly for the nodes that hold its data"
    return "it waits for a node that has not run this task yet"


def _set(state: State, record: JobRecord | StageRecord, reason: str) -> None:
    if record.waiting != reason:
        record.waiting = reason
        state.save(record)

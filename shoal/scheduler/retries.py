"""What follows an attempt that did not succeed. Every kind of retry has a bound."""

from msgspec.structs import replace

from shoal.protocol import limits
from shoal.protocol.messages import Failure
from shoal.protocol.records import AttemptRecord
from shoal.scheduler import actions, attempts, demand, outputs
from shoal.scheduler.sizing import memory_after_shortage
from shoal.scheduler.state import Job, Stage, State

_STRIKES = 2


def on_failure(state: State, attempt: AttemptRecord, failure: Failure) -> None:
    stage = state.stage_of(attempt)
    task = stage.tasks[attempt.partition]
    if failure.kind == "returned":
        attempts.end(state, attempt, "cancelled", failure)
        attempts.count_as_long(state, state.nodes[attempt.node])
        stage.pace = None
        demand.offer(state, stage, attempt.partition)
        return
    if failure.kind == "fetch":
        attempts.end(state, attempt, "lost", failure)
        # A source that is no longer accepted was known to be gone, which is not this task's doing.
        task.voided = True
        task.fetch_failures += _lose_source(state, stage.job, attempt, failure)
        _retry(state, stage, attempt, task.fetch_failures <= limits.FETCH_FAILURES_PER_TASK)
        return
    node = state.nodes[attempt.node]
    attempts.end(state, attempt, "failed", failure)
    stage.record.failed += 1
    task.failures += 1
    if failure.kind == "memory":
        task.memory = memory_after_shortage(node, stage, attempt)
    else:
        task.failed_on[node.name] = node.successes
    retries = stage.job.record.options.retries
    if stage.settles:
        retries = max(retries, limits.COMMIT_RETRIES)
    futile = failure.kind in ("input", "output")
    _retry(state, stage, attempt, task.failures <= retries and not futile)


def on_node_lost(state: State, attempt: AttemptRecord, reason: str) -> None:
    """This uses up no retry, but the task may be what kills the nodes."""
    stage = state.stage_of(attempt)
    task = stage.tasks[attempt.partition]
    task.losses += 1
    within = task.losses < limits.NODE_LOSSES_PER_TASK
    text = f"{attempt.node} was lost: {reason}"
    if not within:
        text = f"{task.losses} nodes died while running this task, which may be killing them"
    attempts.end(state, attempt, "lost", Failure("crash", text))
    _retry(state, stage, attempt, within)


def _retry(state: State, stage: Stage, attempt: AttemptRecord, allowed: bool) -> None:
    if allowed:
        demand.offer(state, stage, attempt.partition)
    else:
        assert attempt.failure
        failure = replace(attempt.failure, attempt=attempt.id)
        actions.fail_dependents(state, stage, attempt.partition, failure)


def _lose_source(state: State, job: Job, reader: AttemptRecord, failure: Failure) -> bool:
    holder = state.nodes.get(failure.source_node)
    source = holder.held.get(failure.source) if holder else None
    if holder is None or source is None:
        return False
    if not failure.unreachable:
        state.note("output_lost", failure.message, job, holder.name)
        outputs.lose(state, [source])
        return True
    state.note("unreachable", f"{reader.node} cannot reach {holder.name}", job, holder.name)
    outputs.lose(state, (held for held in holder.held.values() if held.job == job.id))
    # Either end may be at fault. The one that is part of most broken connections is shunned.
    job.strikes.update((holder.name, reader.node))
    worst = max((holder.name, reader.node), key=job.strikes.__getitem__)
    if job.strikes[worst] >= _STRIKES:
        job.shunned.add(worst)
        job.strikes.clear()
        state.note("shunned", f"the job's tasks now avoid {worst}", job, worst)
    return True

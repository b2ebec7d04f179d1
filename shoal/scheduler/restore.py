"""Rebuild the scheduler's state from saved rows, as a new leader does."""

from shoal.protocol.records import AttemptRecord, Rows
from shoal.scheduler import actions, attempts, jobs, outputs, stages
from shoal.scheduler.sizing import memory_after_shortage
from shoal.scheduler.state import Node, State


def restore(rows: Rows, now: float) -> State:
    """Every silence is counted from now: nothing is known of the time without a leader."""
    state = State(now, probed=now, pools={pool.name: pool for pool in rows.pools})
    for node in rows.nodes:
        state.nodes[node.name] = Node(node, state.listened)
        state.refresh(state.nodes[node.name])
    for job in rows.jobs:
        state.stale[job.id] = jobs.link(state, job)
    for stage in sorted(rows.stages, key=lambda stage: stage.number):
        stage.running = 0
        stages.link(state.jobs[stage.job], stage)
    for action in sorted(rows.actions, key=lambda action: action.number):
        actions.link(state.jobs[action.job], action)
    for attempt in sorted(rows.attempts, key=lambda attempt: attempt.number):
        _replay(state, attempt)
    state.changed.clear()
    return state


def _replay(state: State, attempt: AttemptRecord) -> None:
    stage = state.stage_of(attempt)
    task = stage.tasks[attempt.partition]
    task.tries = attempt.number
    stage.job.nodes[attempt.node] = None
    kind = attempt.failure.kind if attempt.failure else None
    if attempt.state == "running":
        attempts.track(state, attempt)
    elif attempt.state == "succeeded":
        stage.finished += 1
        if attempt.counted and outputs.is_current(stage, attempt):
            task.checksum = attempt.checksum
        if attempt.accepted:
            outputs.hold(state, stage, attempt)
    elif attempt.state == "failed":
        task.failures += 1
        if kind == "memory":
            task.memory = memory_after_shortage(state.nodes[attempt.node], stage, attempt)
    elif attempt.state == "lost":
        task.voided = True
        task.losses += kind == "crash"

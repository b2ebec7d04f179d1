"""Give ready tasks to nodes with room: beside their data, then in its rack, then anywhere."""

from collections import deque
from itertools import islice

from shoal.protocol.messages import Recall, attempt_id
from shoal.protocol.records import AttemptRecord, Cause
from shoal.scheduler import attempts, demand, shares, verification
from shoal.scheduler.locality import hint_for, locality_on
from shoal.scheduler.sizing import fits, slots_for, slots_needed, weight_of
from shoal.scheduler.state import SLOT, Job, Node, Stage, State, Task

# How many retries of one stage are looked at for each free slot.
_CHOOSY_WINDOW = 32
# A job of many quick actions would otherwise have work recalled for each of them.
_CONTENTION_LASTS = 10.0


def place(state: State) -> None:
    state.wake_at = None
    jobs = [job for job in state.jobs.values() if job.ready]
    if not jobs:
        return
    if len(jobs) > 1:
        _make_way(state)
    # Every node takes what is local to it before any node takes what is local to another.
    for may_move_data in (False, True):
        nodes = deque(sorted(state.free.values(), key=lambda node: node.load / node.record.slots))
        while nodes and (turn := shares.in_turn(state, jobs)):
            node = nodes.popleft()
            if not may_move_data:
                turn = turn[:1]
            started = any(_start_one(state, job, node, may_move_data) for job in turn)
            if started and node.name in state.free:
                nodes.append(node)


def _make_way(state: State) -> None:
    """Take back what a job sent ahead while it was alone, so that the next free slot is shared."""
    if state.now >= state.contended_until:
        for node in state.usable.values():
            if len(node.running) > node.record.slots:
                state.send(node, Recall())
    state.contended_until = state.now + _CONTENTION_LASTS


def _fits(job: Job, node: Node) -> bool:
    return fits(node, job.record.options)


def _start_one(state: State, job: Job, node: Node, may_move_data: bool) -> bool:
    if not _fits(job, node) or shares.at_limit(state, job, slots_needed(node, job.record.options)):
        return False
    avoided = job.shunned | state.full if state.full else job.shunned
    if node.name in avoided and any(
        other.name not in avoided and _fits(job, other) for other in state.usable.values()
    ):
        return False
    for stage in list(job.ready.values()):
        partition = _choose(state, stage, node, may_move_data)
        if partition is not None:
            _start(state, stage, partition, node)
        if not stage.ready:
            job.ready.pop(stage.spec.id, None)
        if partition is not None:
            return True
    return False


def _choose(state: State, stage: Stage, node: Node, may_move_data: bool) -> int | None:
    ready = stage.ready
    for partition in islice(ready.choosy, _CHOOSY_WINDOW):
        if _suits(state, stage, stage.tasks[partition], node):
            return partition
    if (local := ready.on_node(node.name)) is not None:
        ready.since = state.now
        return local
    if ready.plain:
        return next(iter(ready.plain))
    if not (ready.hinted and may_move_data):
        return None
    near = ready.in_rack(node.record.rack)
    partition = next(iter(ready.hinted)) if near is None else near
    due = ready.since + ready.hinted[partition] * (1 if near is None else 0.5)
    if state.now >= due:
        return partition
    state.wake_at = min(due, state.wake_at or due)
    return None


def _suits(state: State, stage: Stage, task: Task, node: Node) -> bool:
    """A copy needs a node of its own; a retry takes a node that it has not failed on, if any."""
    taken = {attempt.node for attempt in task.running + task.votes}
    if node.name in taken:
        return False
    return node.name not in task.failed_on or not any(
        other.name not in task.failed_on
        and other.name not in taken
        and other.name not in stage.job.shunned
        and other.name not in state.full
        and _fits(stage.job, other)
        for other in state.usable.values()
    )


def _cause(stage: Stage, task: Task) -> Cause:
    if task.votes or task.running:
        return "verify" if verification.applies(stage) else "speculative"
    if task.checksum is not None or task.losses or task.fetch_failures or task.voided:
        return "rerun"
    return "retry" if task.failures else "first"


def _start(state: State, stage: Stage, partition: int, node: Node) -> None:
    job, task = stage.job, stage.tasks[partition]
    stage.ready.discard(partition)
    task.tries += 1
    slots = slots_for(node, stage, partition)
    cause = _cause(stage, task)
    # Work sent ahead would let a pool pass its limit.
    eager = cause == "first" and shares.pool_of(state, job).limit is None
    attempt = AttemptRecord(
        id=attempt_id(job.id, stage.spec.id, partition, task.tries),
        job=job.id,
        stage=stage.spec.id,
        partition=partition,
        number=task.tries,
        node=node.name,
        incarnation=node.record.incarnation,
        inputs=[parent.record.generation for _, parent in stage.parents],
        slots=slots,
        weight=weight_of(state, stage, slots) if eager else slots * SLOT,
        cause=cause,
        locality=locality_on(state, node, hint_for(stage, partition)),
        started_at=state.now,
    )
    stage.record.reruns += cause == "rerun"
    state.turns += 1
    job.turn = state.turns
    attempts.track(state, attempt)
    attempts.send(state, attempt)
    state.save(attempt)
    if verification.applies(stage) and len(task.running) + len(task.votes) < 2:
        demand.offer(state, stage, partition, second_copy=True)

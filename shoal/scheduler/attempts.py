"""The bookkeeping of attempts as they start and stop."""

from itertools import islice

from shoal.protocol.messages import Assignment, Failure, Kill, Launch, Location
from shoal.protocol.records import AttemptRecord, AttemptState
from shoal.scheduler.sizing import patience_for
from shoal.scheduler.state import SLOT, Node, Stage, State


def track(state: State, attempt: AttemptRecord) -> None:
    """Count a running attempt against its task, job, pool and node."""
    stage = state.stage_of(attempt)
    stage.tasks[attempt.partition].running.append(attempt)
    stage.job.running[attempt.id] = attempt
    stage.job.nodes[attempt.node] = None
    state.nodes[attempt.node].running[attempt.id] = attempt
    _weigh(state, stage, attempt, +1)


def end(
    state: State, attempt: AttemptRecord, outcome: AttemptState, failure: Failure | None = None
) -> None:
    stage = state.stage_of(attempt)
    stage.tasks[attempt.partition].running.remove(attempt)
    del stage.job.running[attempt.id]
    del state.nodes[attempt.node].running[attempt.id]
    _weigh(state, stage, attempt, -1)
    attempt.state, attempt.failure, attempt.ended_at = outcome, failure, state.now
    state.save(attempt)


def cancel(state: State, attempt: AttemptRecord) -> None:
    end(state, attempt, "cancelled")
    state.send(state.nodes[attempt.node], Kill([attempt.id]))


def count_as_long(state: State, node: Node) -> None:
    """The node has given work back, so the attempts in its slots weigh all that they take."""
    for attempt in islice(node.running.values(), node.record.slots):
        stage = state.stage_of(attempt)
        _weigh(state, stage, attempt, -1)
        attempt.weight = attempt.slots * SLOT
        _weigh(state, stage, attempt, +1)
        state.save(attempt)


def _weigh(state: State, stage: Stage, attempt: AttemptRecord, sign: int) -> None:
    node = state.nodes[attempt.node]
    node.load += sign * attempt.weight
    stage.job.load += sign * attempt.weight
    state.pool_load[stage.job.record.options.pool] += sign * attempt.weight
    stage.record.running += sign
    state.save(stage.record)
    state.refresh(node)


def send(state: State, attempt: AttemptRecord) -> None:
    """Tell the node to run the attempt, in one command with its neighbours from the same stage."""
    stage, node = state.stage_of(attempt), state.nodes[attempt.node]
    parts = {
        read.stage: {p: _locate(state, parent, p) for p in read.parts[attempt.partition]}
        for read, parent in stage.parents
        if read.parts is not None
    }
    may_wait = attempt.weight < attempt.slots * SLOT or len(node.running) > node.record.slots
    patience = patience_for(stage) if may_wait else None
    assignment = Assignment(attempt.id, attempt.partition, attempt.slots, patience, parts)
    inputs = {
        read.stage: _locate_all(state, parent)
        for read, parent in stage.parents
        if read.parts is None
    }
    match state.outbox.get((node.name, node.record.incarnation)):
        case [*_, Launch() as last] if (
            (last.job, last.stage) == (attempt.job, attempt.stage)
            and all(last.inputs[number] is inputs[number] for number in inputs)
        ):  # fmt: skip
            last.assignments.append(assignment)
        case _:
            spec = stage.spec
            launch = Launch(
                attempt.job, spec.id, spec.program, spec.environment, inputs, [assignment]
            )
            state.send(node, launch)


def _locate(state: State, stage: Stage, partition: int) -> Location:
    output = stage.outputs[partition]
    if stage.spec.durable:
        return Location(output.id, output.node, "", output.value)
    return Location(output.id, output.node, state.nodes[output.node].record.address)


def _locate_all(state: State, stage: Stage) -> list[Location]:
    if stage.locations is None:
        stage.locations = [_locate(state, stage, p) for p in range(stage.spec.partitions)]
    return stage.locations

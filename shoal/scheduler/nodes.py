"""Nodes as they join, fall silent, return and are steered."""

from shoal.protocol import limits
from shoal.protocol.messages import Failure, Heartbeat, Kill, Release, StartDriver, StopDriver
from shoal.protocol.records import NodeRecord
from shoal.protocol.requests import NodeJoined, NodeStopped, SteerNode
from shoal.scheduler import attempts, demand, jobs, outputs, retries
from shoal.scheduler.health import set_state
from shoal.scheduler.state import Node, State


def on_joined(state: State, joined: NodeJoined) -> None:
    node = state.nodes.get(joined.name)
    if node and joined.incarnation <= node.record.incarnation:
        return
    record = NodeRecord(
        joined.name, joined.incarnation, joined.rack, joined.slots, joined.memory, joined.address
    )
    record.state = "lost"
    if node is None:
        node = state.nodes[joined.name] = Node(record, state.listened)
    else:
        if node.alive:
            _lose(state, node, "it was restarted")
        if node.record.mode != "retired":
            record.mode = node.record.mode
        state.changed.pop(id(node.record), None)
        node.record, node.heard = record, state.listened
    for job in state.jobs.values():
        job.shunned.discard(node.name)
        del job.strikes[node.name]
    set_state(state, node, record.mode)


def on_stopped(state: State, stopped: NodeStopped) -> None:
    node = state.nodes.get(stopped.name)
    if node and node.alive and node.record.incarnation == stopped.incarnation:
        _lose(state, node, "it was stopped")


def on_steer(state: State, steer: SteerNode) -> None:
    node = state.nodes.get(steer.name)
    if node is None or node.record.mode == "retired":
        return
    node.record.rack = steer.rack or node.record.rack
    node.record.mode = steer.mode or node.record.mode
    state.save(node.record)
    node.blames = 0
    if steer.mode == "retired":
        set_state(state, node, "retired")
        _forget_work(state, node, "it was retired")
    elif steer.mode and node.alive:
        set_state(state, node, steer.mode)


def on_heartbeat(state: State, node: Node, beat: Heartbeat) -> None:
    """Compare what the node does with what it should, which repairs any lost message."""
    node.heard = state.listened
    if node.record.state == "lost":
        set_state(state, node, node.record.mode)
    if unwanted := [name for name in beat.attempts if name not in node.running]:
        state.send(node, Kill(unwanted))
    for name, incarnation, reason in beat.stranded:
        if (job := node.drivers.get(name)) and job.record.driver_incarnation == incarnation:
            jobs.on_driver_stranded(state, job, f"{node.name} could not run it: {reason}")
    for name, incarnation in beat.drivers:
        job = node.drivers.get(name)
        if job is None or job.record.driver_incarnation != incarnation:
            state.send(node, StopDriver(name, incarnation))
    for name in beat.jobs:
        if name not in state.jobs:
            state.send(node, Release(name))
    for job in node.drivers.values():
        driver = (job.id, job.record.driver_incarnation)
        if driver not in beat.drivers and state.listened - job.heard > limits.RESEND_AFTER:
            job.heard = state.listened
            state.send(node, StartDriver(*driver))
    _resend_attempts(state, node, set(beat.attempts))


def _resend_attempts(state: State, node: Node, listed: set[str]) -> None:
    """Either the launch or the report was lost. Launching again repairs both."""
    since, node.unconfirmed = node.unconfirmed, {}
    for attempt in [attempt for attempt in node.running.values() if attempt.id not in listed]:
        first = since.get(attempt.id, state.listened)
        stage = state.stage_of(attempt)
        if state.listened - first < limits.RESEND_AFTER:
            node.unconfirmed[attempt.id] = first
        elif outputs.is_current(stage, attempt) and demand.has_inputs(stage, attempt.partition):
            attempts.send(state, attempt)
        else:
            attempts.end(state, attempt, "lost", Failure("fetch", "its input was lost"))
            state.stale[stage.job.id] = stage.job


def check_nodes(state: State) -> None:
    for node in state.nodes.values():
        if node.alive and state.listened - node.heard >= limits.NODE_SILENCE:
            _lose(state, node, f"it was silent for {limits.NODE_SILENCE:g} s")
        elif node.name in state.storing:
            if node.record.state == "drained":
                set_state(state, node, "draining")
        elif node.record.mode == "retiring":
            on_steer(state, SteerNode(node.name, "retired"))
        elif node.record.state == "draining" and not (node.running or node.drivers):
            set_state(state, node, "drained")


def _lose(state: State, node: Node, reason: str) -> None:
    set_state(state, node, "lost", reason)
    _forget_work(state, node, reason)


def _forget_work(state: State, node: Node, reason: str) -> None:
    """Forget what the node ran and held; scheduling redoes whatever is still needed."""
    hit = dict.fromkeys(attempt.job for attempt in [*node.running.values(), *node.held.values()])
    for name in hit:
        state.note("node_lost", f"{node.name} was lost: {reason}", state.jobs[name], node.name)
    outputs.lose(state, node.held.values())
    while node.running:
        retries.on_node_lost(state, next(iter(node.running.values())), reason)
    for job in list(node.drivers.values()):
        jobs.lose_driver(state, job, f"{node.name} was lost: {reason}")

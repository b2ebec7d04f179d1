"""Takes events, and gives back the rows to save and the commands to send once they are saved."""

from dataclasses import dataclass

from shoal.protocol import limits, records, requests
from shoal.protocol.messages import (
    Failure,
    Heartbeat,
    Message,
    NodeCommand,
    Probe,
    Report,
    Shutdown,
)
from shoal.protocol.records import Rows
from shoal.scheduler import (
    actions,
    demand,
    jobs,
    nodes,
    placement,
    reasons,
    reports,
    speculation,
    stages,
    verification,
)
from shoal.scheduler.restore import restore
from shoal.scheduler.state import Job, Node, State

Event = Message | requests.Request


@dataclass(frozen=True, slots=True)
class Step:
    rows: Rows
    # For each node and incarnation.
    commands: dict[tuple[str, int], list[NodeCommand]]
    # When to step again even if nothing has happened.
    wake_at: float | None


class Scheduler:
    def __init__(self, rows: Rows, now: float) -> None:
        self.state = restore(rows, now)

    def step(self, events: list[Event], now: float) -> Step:
        state = self.state
        state.now = now
        _settle(state)
        for event in events:
            _apply(state, event)
        probed = any(isinstance(event, Probe) for event in events)
        if probed:
            _check(state)
        _settle(state)
        jobs.start_drivers(state)
        placement.place(state)
        if probed:
            for job in state.jobs.values():
                reasons.explain(state, job)
        return _drain(state)


def _apply(state: State, event: Event) -> None:
    match event:
        case Report():
            if node := sender(state, event):
                reports.on_report(state, node, event)
        case Heartbeat():
            if node := sender(state, event):
                nodes.on_heartbeat(state, node, event)
        case requests.FromDriver():
            if job := driven(state, event):
                _on_driver_request(state, job, event)
        case requests.SubmitJob():
            jobs.on_submit(state, event)
        case requests.CancelJob() if event.job in state.jobs:
            jobs.close(state, state.jobs[event.job], "cancelled")
        case requests.NodeJoined():
            nodes.on_joined(state, event)
        case requests.NodeStopped():
            nodes.on_stopped(state, event)
        case requests.SteerNode():
            nodes.on_steer(state, event)
        case requests.SetPool():
            state.pools[event.name] = event


def sender(state: State, message: Report | Heartbeat) -> Node | None:
    """The node, if the message is from its current incarnation. An older one is told to stop."""
    node = state.nodes.get(message.node)
    if node is None or message.incarnation > node.record.incarnation:
        return None
    if node.record.mode == "retired":
        reason = "this node was retired"
    elif message.incarnation < node.record.incarnation:
        reason = f"another node has joined under the name {node.name}"
    else:
        return node
    state.outbox[message.node, message.incarnation] = [Shutdown(reason)]
    return None


def driven(state: State, request: requests.FromDriver) -> Job | None:
    """The job, if the request is from its current driver."""
    job = state.jobs.get(request.job)
    if job is None or job.id in state.driverless:
        return None
    return job if request.incarnation == job.record.driver_incarnation else None


def _on_driver_request(state: State, job: Job, request: requests.FromDriver) -> None:
    job.heard = state.listened
    match request:
        case requests.SubmitAction():
            actions.submit(state, job, request.plan)
        case requests.OutputPrepared() if request.number in job.actions:
            actions.on_prepared(state, job, job.actions[request.number])
        case requests.CancelAction() if request.number in job.actions:
            failure = Failure("output", request.refusal) if request.refusal else actions.CANCELLED
            actions.stop(state, job, job.actions[request.number], failure)
        case requests.FreeStages():
            stages.on_free_stages(state, job, request)
        case requests.ClientSeen() if job.record.client_patience not in (None, request.patience):
            job.record.client_patience = request.patience
            state.save(job.record)
        case requests.DriverEnded():
            jobs.on_driver_ended(state, job, request)


def _check(state: State) -> None:
    """A probe has come back. A long gap before it was an outage, and counts as no one's silence."""
    state.listened += min(state.now - state.probed, 2 * limits.PROBE_EVERY)
    state.probed = state.now
    nodes.check_nodes(state)
    for job in state.jobs.values():
        jobs.check_deadlines(state, job)
        if job.record.options.verify:
            for stage in list(job.ready.values()):
                if stage.record.live:
                    verification.check_voters(state, stage)
        elif job.record.options.speculate:
            speculation.copy_stragglers(state, job)


def _settle(state: State) -> None:
    for job in list(state.jobs.values()):
        while True:
            if state.stale.pop(job.id, None):
                demand.rethink(state, job)
            actions.advance(state, job)
            if job.id not in state.stale:
                break
        if job.record.ending and not job.actions:
            jobs.finish(state, job)


def _drain(state: State) -> Step:
    rows = state.rows
    for stage in rows.new_stages:
        state.changed.pop(id(stage), None)
    for record in state.changed.values():
        match record:
            case records.AttemptRecord():
                rows.attempts.append(record)
            case records.StageRecord():
                rows.stages.append(record)
            case records.ActionRecord():
                rows.actions.append(record)
            case records.JobRecord():
                rows.jobs.append(record)
            case records.NodeRecord():
                rows.nodes.append(record)
    step = Step(rows, state.outbox, state.wake_at)
    state.rows, state.changed, state.outbox = Rows(), {}, {}
    return step

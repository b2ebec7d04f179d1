"""A job's life, and its driver's."""

from shoal.protocol import limits
from shoal.protocol.messages import Failure, Release, StartDriver, StopDriver
from shoal.protocol.records import Ending, JobRecord
from shoal.protocol.requests import DriverEnded, SubmitJob
from shoal.scheduler import actions, stages
from shoal.scheduler.sizing import fits
from shoal.scheduler.state import Job, Node, State


def link(state: State, record: JobRecord) -> Job:
    state.submitted += 1
    job = state.jobs[record.id] = Job(record, state.submitted, state.listened, state.listened)
    if record.driver_node:
        state.nodes[record.driver_node].drivers[job.id] = job
    elif record.client_patience is None and not record.ending:
        state.driverless[job.id] = job
    return job


def on_submit(state: State, request: SubmitJob) -> None:
    if request.job in state.jobs:
        return
    job = link(state, JobRecord(request.job, request.options, request.client_patience))
    state.save(job.record)
    if request.client_patience is not None:
        _begin(state, job)
    known = [node for node in state.nodes.values() if node.record.mode != "retired"]
    if known and not any(fits(node, request.options) for node in known):
        slots = max(node.record.slots for node in known)
        memory = max(node.record.memory for node in known) // limits.MB
        text = (
            "no node is large enough for the cpus and memory that each task asks for; "
            f"the most that a node has is {slots} slots and {memory:,} MB"
        )
        close(state, job, "failed", text)


def _begin(state: State, job: Job) -> None:
    record = job.record
    record.driver_incarnation += 1
    record.state, record.waiting = "running", ""
    if record.started_at is None:
        record.started_at = state.now
    job.heard = state.listened
    state.save(record)


def start_drivers(state: State) -> None:
    def crowding(node: Node) -> float:
        return len(node.drivers) / (node.record.slots * limits.DRIVERS_PER_SLOT)

    def rank(job: Job) -> tuple[bool, int, int]:
        return job.record.state == "queued", -job.record.options.priority, job.order

    while state.driverless:
        roomy = sorted((node for node in state.usable.values() if crowding(node) < 1), key=crowding)
        if not roomy:
            return
        job = state.driverless.pop(min(state.driverless.values(), key=rank).id)
        # A node that kills drivers is also the emptiest, and would get all their restarts.
        node = next((node for node in roomy if node.name not in job.lost_drivers_on), roomy[0])
        _begin(state, job)
        job.record.driver_node = node.name
        node.drivers[job.id] = job
        job.nodes[node.name] = None
        state.send(node, StartDriver(job.id, job.record.driver_incarnation))
        state.note("driver", f"the driver started on {node.name}", job, node.name)


def on_driver_ended(state: State, job: Job, request: DriverEnded) -> None:
    if request.state == "crashed":
        lose_driver(state, job, request.error)
    else:
        close(state, job, request.state, request.error)


def on_driver_stranded(state: State, job: Job, reason: str) -> None:
    """Web may be away for everyone, and a job should outlast that."""
    job.strandings += 1
    if job.strandings <= limits.STRANDINGS_FORGIVEN:
        job.record.starts_forgiven += 1
    lose_driver(state, job, reason)


def lose_driver(state: State, job: Job, reason: str) -> None:
    """Start the driver again. Its running action goes on, and the new driver picks that up."""
    if not job.record.driver_node:
        return
    state.note("driver_lost", f"the driver was lost: {reason}", job, job.record.driver_node)
    job.lost_drivers_on.add(job.record.driver_node)
    _stop_driver(state, job)
    if job.record.driver_incarnation - job.record.starts_forgiven >= limits.DRIVER_STARTS:
        text = f"the driver died {limits.DRIVER_STARTS} times; the last time, {reason}"
        close(state, job, "failed", text)
    else:
        state.driverless[job.id] = job


def _stop_driver(state: State, job: Job) -> None:
    state.driverless.pop(job.id, None)
    if node := state.nodes.get(job.record.driver_node):
        del node.drivers[job.id]
        state.send(node, StopDriver(job.id, job.record.driver_incarnation))
        job.record.driver_node = ""
        state.save(job.record)


def close(state: State, job: Job, ending: Ending, error: str = "") -> None:
    """Decide how the job ends. It is over once its staged outputs are committed or removed."""
    if job.record.ending:
        return
    job.record.ending, job.record.error = ending, error
    state.save(job.record)
    _stop_driver(state, job)
    failure = Failure("error", error) if ending == "failed" else actions.CANCELLED
    for action in list(job.actions.values()):
        actions.stop(state, job, action, failure)


def finish(state: State, job: Job) -> None:
    record = job.record
    assert record.ending
    for stage in reversed(list(job.stages.values())):
        stages.drop(state, stage)
    for name in job.nodes:
        state.send(state.nodes[name], Release(job.id))
    record.state, record.ended_at, record.waiting = record.ending, state.now, ""
    state.save(record)
    state.stale.pop(job.id, None)
    del state.jobs[job.id]


def check_deadlines(state: State, job: Job) -> None:
    record, timeout = job.record, job.record.options.timeout
    if timeout and record.started_at is not None and state.now - record.started_at > timeout:
        close(state, job, "failed", f"the job ran past its timeout of {timeout:g} s")
    if record.client_patience and state.listened - job.heard > record.client_patience:
        text = f"the client that ran this job was silent for {record.client_patience:g} s"
        close(state, job, "cancelled", text)
    has_node = any(fits(node, record.options) for node in state.usable.values())
    if has_node or not (job.actions or job.id in state.driverless):
        job.served = state.listened
    elif state.listened - job.served > limits.NO_NODE_PATIENCE:
        which = "no node that is large enough" if state.usable else "no node"
        text = f"{which} could take work for {limits.NO_NODE_PATIENCE:g} s; see `shoal nodes`"
        close(state, job, "failed", text)
        for action in list(job.actions.values()):
            action.record.failure = action.record.failure or Failure("error", text)
            actions.finish(state, job, action)

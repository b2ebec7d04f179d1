"""An action's life, with the one commit protocol: prepare, reserve, stage, record, commit."""

from shoal.protocol.messages import Failure
from shoal.protocol.plans import OUTSIDE_JOURNAL, Plan
from shoal.protocol.records import ActionRecord, Ending, StageRecord
from shoal.scheduler import demand, outputs, stages
from shoal.scheduler.state import Action, Job, Stage, State, descendants

CANCELLED = Failure("cancelled", "the action was cancelled")


def submit(state: State, job: Job, plan: Plan) -> None:
    if plan.number <= job.record.last_action or job.record.ending:
        return
    job.record.last_action = plan.number
    if plan.position == OUTSIDE_JOURNAL:
        _note_round(job, plan.round)
    state.save(job.record)
    record = ActionRecord(
        job=job.id,
        number=plan.number,
        label=plan.label,
        target=plan.target,
        partitions=plan.partitions,
        commit=plan.commit,
        advisory=plan.advisory,
        round=plan.round,
        position=plan.position,
        afresh=plan.afresh,
        fingerprint=plan.fingerprint,
        stages=[spec.id for spec in plan.stages],
        started_at=state.now,
        state="preparing" if plan.commit else "running",
    )
    state.save(record)
    if flaw := stages.flaw_in(job, plan):
        record.state, record.ended_at = "failed", state.now
        record.failure = Failure("error", f"the plan cannot be run: {flaw}")
        return
    for spec in plan.stages:
        stage = stages.link(job, StageRecord(job.id, spec.id, plan.number, spec))
        stage.record.observed = bool(spec.expected)
        state.rows.new_stages.append(stage.record)
        job.record.last_stage = max(job.record.last_stage, spec.id)
    action = link(job, record)
    if not plan.commit:
        demand.pursue(state, action)


def on_prepared(state: State, job: Job, action: Action) -> None:
    """Only now is the target reserved, so a driver that died while preparing blocks no one."""
    record = action.record
    if record.state != "preparing" or not record.commit:
        return
    if rival := _writer_of(state, record.commit.target):
        text = f"job {rival.id} is writing {record.commit.target} right now"
        stop(state, job, action, Failure("output", text))
    else:
        record.state = "running"
        state.save(record)
        demand.pursue(state, action)


def _note_round(job: Job, number: int | None) -> None:
    """A driver that reaches its second round has saved its first, so the job is getting on."""
    incarnation = job.record.driver_incarnation
    if job.round[0] == incarnation and job.round[1] != number:
        job.record.starts_forgiven = incarnation - 1
    job.round = incarnation, number


def link(job: Job, record: ActionRecord) -> Action:
    goal = record.target
    if record.commit:
        job.stages[record.commit.commit].settles = job.stages[record.commit.abort].settles = True
        by_state = {"committing": record.commit.commit, "aborting": record.commit.abort}
        goal = by_state.get(record.state, goal)
    action = job.actions[record.number] = Action(record, job.stages[goal])
    return action


def _writer_of(state: State, target: str) -> Job | None:
    for job in state.jobs.values():
        for action in job.begun:
            if action.record.commit and action.record.commit.target == target:
                return job
    return None


def advance(state: State, job: Job) -> None:
    """Move on each action whose goal is whole."""
    for action in [action for action in job.begun if not action.missing]:
        record = action.record
        if record.state == "aborting":
            finish(state, job, action)
            continue
        if record.state == "running" and not record.advisory:
            outputs.observe(state, action.goal)
        if record.state == "running" and record.commit:
            record.state, action.goal = "committing", job.stages[record.commit.commit]
            state.save(record)
            demand.pursue(state, action)
        else:
            finish(state, job, action)


def stop(state: State, job: Job, action: Action, failure: Failure) -> None:
    """End an action early. One that has begun to commit only rolls forward."""
    if action.record.state in ("preparing", "running"):
        _abandon(state, job, action, failure)


def fail_dependents(state: State, stage: Stage, partition: int, failure: Failure) -> None:
    """A task has failed for good, and with it each action that waits for it."""
    job = stage.job
    doomed = {stage, *descendants(stage)}
    for action in job.begun:
        if action.goal is stage and partition not in action.missing:
            continue
        if action.goal in doomed and (action.goal is stage or not action.goal.settles):
            _abandon(state, job, action, failure)
    # A later action, perhaps after the user has fixed the cause, gets all its retries again.
    task = stage.tasks[partition]
    task.failures = task.losses = task.fetch_failures = 0
    task.failed_on.clear()
    task.votes.clear()
    state.stale[job.id] = job


def _abandon(state: State, job: Job, action: Action, failure: Failure) -> None:
    record = action.record
    record.failure = record.failure or failure
    state.stale[job.id] = job
    if record.commit and record.state != "aborting":
        record.state, action.goal = "aborting", job.stages[record.commit.abort]
        action.missing = {0}
        state.save(record)
    else:
        finish(state, job, action)


def finish(state: State, job: Job, action: Action) -> None:
    record = action.record
    ending: Ending = "succeeded"
    if record.failure:
        ending = "cancelled" if record.failure.kind == "cancelled" else "failed"
    record.state, record.ended_at = ending, state.now
    state.save(record)
    del job.actions[record.number]
    for number in action.uses:
        if stage := job.stages.get(number):
            if stage.spec.durable:
                stages.forget(state, stage)
            else:
                stages.sweep(state, stage)
    # Work can be left over: the rerun of a lost output that its readers had fetched after all.
    if job.running or job.ready:
        state.stale[job.id] = job

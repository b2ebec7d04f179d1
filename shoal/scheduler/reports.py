"""Exactly one attempt of each task counts: the first to finish on inputs that are still current."""

from shoal.protocol.messages import Discard, Outcome, Report
from shoal.protocol.records import AttemptRecord
from shoal.scheduler import attempts, demand, health, jobs, outputs, pulls, retries, verification
from shoal.scheduler.state import Node, Stage, State


def on_report(state: State, node: Node, report: Report) -> None:
    for outcome in report.outcomes:
        # Anything else is a repeat, or comes from an attempt that was given up.
        if attempt := node.running.get(outcome.attempt):
            attempt.slot, attempt.metrics = outcome.slot, outcome.metrics
            attempt.started_at = max(attempt.started_at, state.now - outcome.age - outcome.seconds)
            if outcome.failure:
                retries.on_failure(state, attempt, outcome.failure)
            else:
                _on_success(state, node, attempt, outcome)
            attempt.ended_at = attempt.started_at + outcome.seconds


def _on_success(state: State, node: Node, attempt: AttemptRecord, outcome: Outcome) -> None:
    stage = state.stage_of(attempt)
    job, task = stage.job, stage.tasks[attempt.partition]
    attempt.checksum, attempt.value = outcome.checksum, outcome.value
    attempt.hot_key = outcome.hot_key
    stage.record.seconds += outcome.seconds
    stage.finished += 1
    stage.pace = (3 * (stage.pace or outcome.seconds) + outcome.seconds) / 4
    if not outputs.is_current(stage, attempt):
        attempts.end(state, attempt, "cancelled")
        state.send(node, Discard(job.id, attempts=[attempt.id]))
        task.voided = True
        demand.offer(state, stage, attempt.partition)
        return
    attempts.end(state, attempt, "succeeded")
    health.credit_success(state, node, task)
    if verification.applies(stage) and not verification.agreed(state, stage, attempt):
        return
    if outputs.differs(stage, attempt) and not _replace_contents(state, stage, attempt):
        return
    cancel_rivals(state, stage, attempt)
    outputs.accept(state, stage, attempt)
    state.rows.tallies.extend((job.id, job.record.last_action, tally) for tally in outcome.tallies)
    demand.supply(state, stage, attempt.partition)
    pulls.order_pulls(state, stage, attempt)


def cancel_rivals(state: State, stage: Stage, winner: AttemptRecord) -> None:
    for rival in list(stage.tasks[winner.partition].running):
        attempts.cancel(state, rival)


def _replace_contents(state: State, stage: Stage, attempt: AttemptRecord) -> bool:
    what = (
        f"partition {attempt.partition} of {stage.spec.name} came out differently when recomputed"
    )
    if stage.record.observed:
        text = (
            f"{what}, and the job has already used its earlier contents. Its code is not "
            "deterministic; call checkpoint() on that dataset so that it is computed only once"
        )
        jobs.close(state, stage.job, "failed", text)
        state.stale[stage.job.id] = stage.job
        return False
    state.note("generation", f"{what}, so all that was made from it runs again", stage.job)
    outputs.next_generation(state, stage)
    return True

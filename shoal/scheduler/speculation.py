"""With `speculate`, a task far slower than its stage's others gets a copy on another node."""

from shoal.scheduler import demand
from shoal.scheduler.state import Job, State

_SLOWNESS = 2.0
_LEAST_SECONDS = 1.0


def copy_stragglers(state: State, job: Job) -> None:
    for attempt in job.running.values():
        stage = job.stages[attempt.stage]
        # Only at a stage's tail, where the spare slot has nothing better to do.
        if stage.settles or stage.ready.plain or stage.ready.hinted:
            continue
        if stage.finished == 0 or len(stage.wanted) > stage.finished:
            continue
        patience = max(_LEAST_SECONDS, _SLOWNESS * stage.record.seconds / stage.finished)
        alone = len(stage.tasks[attempt.partition].running) == 1
        if alone and state.now - attempt.started_at > patience:
            demand.offer(state, stage, attempt.partition, second_copy=True)

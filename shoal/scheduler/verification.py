"""With `verify`, an output counts only when two nodes agree on its values."""

from shoal.protocol import limits
from shoal.protocol.messages import Failure
from shoal.protocol.records import AttemptRecord
from shoal.scheduler import actions, demand, health
from shoal.scheduler.sizing import fits
from shoal.scheduler.state import Stage, State

_VOTERS = 3


def applies(stage: Stage) -> bool:
    return stage.job.record.options.verify and not stage.settles


def agreed(state: State, stage: Stage, attempt: AttemptRecord) -> bool:
    """Count a finished attempt's vote, and say whether it settles the task."""
    task = stage.tasks[attempt.partition]
    if any(vote.checksum == attempt.checksum for vote in task.votes):
        for vote in task.votes:
            if vote.checksum != attempt.checksum:
                _outvote(state, stage, vote)
        task.votes.clear()
        return True
    task.votes.append(attempt)
    if len(task.votes) < _VOTERS:
        demand.offer(state, stage, attempt.partition)
    else:
        text = (
            f"{stage.spec.name} gave three different results for partition {attempt.partition}: "
            "its code is not deterministic, so it cannot be verified. No node is blamed"
        )
        actions.fail_dependents(state, stage, attempt.partition, Failure("error", text))
    return False


def _outvote(state: State, stage: Stage, vote: AttemptRecord) -> None:
    node = state.nodes[vote.node]
    state.note("outvoted", f"two nodes outvoted {node.name} on {vote.id}", stage.job, node.name)
    stage.job.outvoted[node.name] += 1
    # Code that picks among a few results at random outvotes every node in turn.
    alone = len(stage.job.outvoted) == 1
    if alone and stage.job.outvoted[node.name] >= limits.OUTVOTES_BEFORE_QUARANTINE:
        health.quarantine(state, node, "other nodes outvoted its results on several tasks")


def check_voters(state: State, stage: Stage) -> None:
    """Fail a task whose next vote no node can cast."""
    options = stage.job.record.options
    for partition in list(stage.ready.choosy):
        task = stage.tasks[partition]
        voters = {vote.node for vote in task.votes}
        if not voters or task.running:
            continue
        if not any(
            node.record.mode == "up"
            and node.name not in voters
            and fits(node, options)
            and (node.alive or state.listened - node.heard < limits.NO_NODE_PATIENCE)
            for node in state.nodes.values()
        ):
            text = "verify needs a second node to run each task on"
            if len(voters) > 1:
                text = (
                    f"{' and '.join(sorted(voters))} gave different results for partition "
                    f"{partition} of {stage.spec.name}, and there is no third node to settle it"
                )
            actions.fail_dependents(state, stage, partition, Failure("error", text))
            return

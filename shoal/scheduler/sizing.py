"""How much of a node an attempt takes."""

import math

from shoal.protocol import limits
from shoal.protocol.options import Options
from shoal.protocol.records import AttemptRecord
from shoal.scheduler.state import SLOT, Node, Stage, State


def slot_memory(node: Node) -> int:
    return max(1, node.record.memory // node.record.slots)


def slots_needed(node: Node, options: Options) -> int:
    """Each slot brings an equal share of the node's memory, so memory is asked for in slots."""
    return max(options.cpus, math.ceil((options.memory or 0) / slot_memory(node)))


def fits(node: Node, options: Options) -> bool:
    return slots_needed(node, options) <= node.record.slots


def memory_after_shortage(node: Node, stage: Stage, attempt: AttemptRecord) -> int:
    """Twice as much; and for the task's last try, the whole node."""
    last = stage.tasks[attempt.partition].failures >= stage.job.record.options.retries
    return 2 * (node.record.slots if last else attempt.slots) * slot_memory(node)


def slots_for(node: Node, stage: Stage, partition: int) -> int:
    """More after running out of memory, up to the whole node."""
    task = stage.tasks.get(partition)
    raised = math.ceil(task.memory / slot_memory(node)) if task else 0
    return max(slots_needed(node, stage.job.record.options), min(raised, node.record.slots))


def patience_for(stage: Stage) -> float:
    """How long a task that was sent ahead may wait on its node."""
    return max(limits.RETURN_AFTER, 1.25 * (stage.pace or 0))


def weight_of(state: State, stage: Stage, slots: int) -> int:
    """Tasks known to be short weigh less than a slot, so several are sent at once."""
    if stage.pace is None or slots > 1:
        return slots * SLOT
    # While plenty is left, the next task waits on the node, unless that would delay another job.
    longest = limits.RETURN_AFTER if state.now < state.contended_until else limits.LONGEST_AHEAD
    doubled = patience_for(stage) <= longest and len(stage.ready) > stage.record.running
    return max(
        1, min(SLOT // 2 if doubled else SLOT, math.ceil(SLOT * stage.pace / limits.QUEUED_WORK))
    )

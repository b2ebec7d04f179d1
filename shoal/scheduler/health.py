"""Which nodes take work."""

from shoal.protocol import limits
from shoal.protocol.records import NodeState
from shoal.protocol.requests import NodeMode
from shoal.scheduler.state import Node, State, Task


def set_state(state: State, node: Node, new: NodeState | NodeMode, reason: str = "") -> None:
    if new == "retiring":
        new, reason = "draining", "it retires once its blocks are safe elsewhere"
    if node.record.state != new:
        text = f"{node.name} is {new}" + (f": {reason}" if reason else "")
        state.note(f"node_{new}", text, node=node.name)
    node.record.state, node.record.reason = new, reason
    state.save(node.record)
    state.refresh(node)


def quarantine(state: State, node: Node, reason: str) -> None:
    """Keep work away from a node, unless it is the last."""
    if node.record.state == "up" and len(state.usable) > 1:
        node.record.mode = "quarantined"
        set_state(state, node, "quarantined", reason)


def credit_success(state: State, node: Node, task: Task) -> None:
    """The task succeeded here, which counts against nodes that have only failed since it did."""
    node.successes += 1
    node.blames = 0
    for name, successes in task.failed_on.items():
        other = state.nodes[name]
        if other.successes == successes:
            other.blames += 1
            if other.blames >= limits.BLAMES_BEFORE_QUARANTINE:
                quarantine(state, other, "it keeps failing tasks that succeed on other nodes")
    task.failed_on.clear()

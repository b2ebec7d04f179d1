"""Where a task's input is, and how long a node that has it is worth waiting for."""

from collections import Counter

from shoal.protocol import limits
from shoal.protocol.plans import Hint
from shoal.protocol.records import Locality
from shoal.scheduler.pulls import home_of
from shoal.scheduler.state import Node, Stage, State

# Shuffle output pulls a task towards a node that holds at least this much of it.
_SHUFFLE_SHARE = 0.6


def hint_for(stage: Stage, partition: int) -> Hint | None:
    """The nodes that hold most of the task's blocks, cached partitions or shuffle input."""
    sizes: Counter[str] = Counter()
    if stage.spec.hints and (stored := stage.spec.hints[partition]):
        sizes.update(dict.fromkeys(stored.nodes, stored.size))
    for read, parent in stage.parents:
        if parent.spec.durable:
            continue
        if read.parts is None:
            if parent.bytes_at_homes and parent.spec.segments == stage.spec.partitions:
                sizes[home_of(parent, partition)] += parent.bytes_at_homes // stage.spec.partitions
            # With more holders than this, none has a share worth looking for.
            if len(parent.bytes_on) <= 8:
                least = _SHUFFLE_SHARE * parent.bytes_on.total()
                for node, size in parent.bytes_on.items():
                    if size > least:
                        sizes[node] += size // stage.spec.partitions
            continue
        for part in read.parts[partition]:
            output = parent.outputs[part]
            sizes[output.node] += output.metrics.bytes_out if output.metrics else 0
    if not sizes:
        return None
    most = max(sizes.values())
    return Hint([node for node, size in sizes.items() if size == most], most)


def worth_waiting(hint: Hint) -> float:
    """Waiting longer than the transfer would take cannot pay."""
    return min(limits.LOCALITY_WAIT, hint.size / limits.TRANSFER_RATE)


def locality_on(state: State, node: Node, hint: Hint | None) -> Locality | None:
    if hint is None:
        return None
    if node.name in hint.nodes:
        return "node"
    racks = (state.nodes[name].record.rack for name in hint.nodes if name in state.nodes)
    return "rack" if node.record.rack in racks else "any"

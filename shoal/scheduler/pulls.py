"""Nodes pull finished map output while the map stage still runs, and its readers follow it.

Each segment has a home, worked out from its number, so there is no state for each pair of tasks.
A pull is only a head start: a reader fetches whatever it does not find.
"""

from shoal.protocol import limits
from shoal.protocol.messages import Location, Pull
from shoal.protocol.records import AttemptRecord
from shoal.scheduler.state import Stage, State

# With more nodes, the commands for each output would cost the coordinator more than they save.
_MOST_NODES = 64


def order_pulls(state: State, stage: Stage, output: AttemptRecord) -> None:
    job, segments = stage.job, stage.spec.segments
    size = output.metrics.bytes_out if output.metrics else 0
    if segments < 2 or size < segments * limits.PULLED_SEGMENT or not stage.wanted:
        return
    if not job.homes and 1 < len(state.usable) <= _MOST_NODES:
        job.homes = [name for name, node in state.usable.items() for _ in range(node.record.slots)]
    shares: dict[str, list[int]] = {}
    for segment in range(segments if job.homes else 0):
        shares.setdefault(home_of(stage, segment), []).append(segment)
    source = Location(output.id, output.node, state.nodes[output.node].record.address)
    for name, share in shares.items():
        if name != output.node and name in state.usable and name not in job.shunned:
            job.nodes[name] = None
            state.send(state.usable[name], Pull(job.id, source, share))
    stage.bytes_at_homes += size if shares else 0


def home_of(stage: Stage, segment: int) -> str:
    """The same for every shuffle with as many segments, so both sides of a join meet."""
    homes = stage.job.homes
    return homes[segment * len(homes) // stage.spec.segments]

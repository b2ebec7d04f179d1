"""Moves that leave every node's disk about equally full."""

from collections.abc import Iterable, Mapping

from shoal.protocol.blocks import BlockRecord
from shoal.replication.placement import Racks, keeps_racks


def plan_moves(
    blocks: Iterable[BlockRecord], capacities: Mapping[str, int], racks: Racks
) -> list[tuple[str, str, str]]:
    """A block moves only if its target stays no fuller than its source ends up, so this ends."""
    settled = [
        block
        for block in blocks
        if len(block.nodes) <= block.replicas and all(name in capacities for name in block.nodes)
    ]
    used = dict.fromkeys(capacities, 0)
    for block in settled:
        for name in block.nodes:
            used[name] += block.size

    def fullness(name: str, change: int = 0) -> float:
        return (used[name] + change) / max(1, capacities[name])

    moves = []
    for block in settled:
        pairs = (
            (source, target)
            for source in sorted(block.nodes, key=fullness, reverse=True)
            for target in sorted(capacities, key=fullness)
            if target not in block.nodes
            # Capacities drift a little, which must not send a block back and forth.
            and fullness(target, block.size) <= 1.001 * fullness(source, -(block.size // 2))
            and keeps_racks(block.nodes, source, target, racks)
        )
        if pair := next(pairs, None):
            used[pair[0]] -= block.size
            used[pair[1]] += block.size
            moves.append((block.id, *pair))
    return moves

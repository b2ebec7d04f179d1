"""Which node takes a block's next replica, and which gives one up."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

# Each node's rack.
Racks = Mapping[str, str]


def best_for(holders: Sequence[str], candidates: Collection[str], racks: Racks) -> list[str]:
    """The second replica goes to another rack, the third beside it, and any more spread out."""
    used = Counter(racks[name] for name in holders)

    def cost(name: str) -> int:
        if len(holders) == len(used) == 2:
            return racks[name] != racks[holders[1]]
        return used[racks[name]]

    costs = {name: cost(name) for name in candidates if name not in holders}
    least = min(costs.values(), default=0)
    return [name for name in costs if costs[name] == least]


def next_writer(
    holders: Sequence[str], candidates: Collection[str], racks: Racks, turn: int
) -> str | None:
    """For a new block. As `turn` rises, every pair of nodes shares the same number of blocks."""
    best = sorted(best_for(holders, candidates, racks))
    if not best:
        return None
    return best[(turn // len(racks) + turn % len(racks) // 2 if holders else turn) % len(best)]


def spare(holders: Collection[str], racks: Racks) -> list[str]:
    """The holders whose replica adds the least safety: those in the most crowded rack."""
    used = Counter(racks[name] for name in holders)
    most = max(used.values())
    return [name for name in holders if used[racks[name]] == most]


def in_one_rack(holders: Collection[str], nodes: Collection[str], racks: Racks) -> bool:
    """Whether one rack has all of several replicas, although `nodes` offer another."""
    used = {racks[name] for name in holders}
    return len(holders) > 1 and len(used) == 1 and any(racks[name] not in used for name in nodes)


def keeps_racks(holders: Collection[str], source: str, target: str, racks: Racks) -> bool:
    """Whether moving a replica leaves a block that spans racks spanning them."""
    after = {racks[target if name == source else name] for name in holders}
    return len(after) >= min(2, len({racks[name] for name in holders}))

"""How a join brings its sides together: as they lie, by broadcast, or by shuffle."""

import math
from itertools import pairwise

from shoal.dataset import shuffles, steps
from shoal.dataset.measuring import measure, resized
from shoal.dataset.session import Session
from shoal.dataset.stages import Sizes, Stage
from shoal.protocol import limits
from shoal.runtime.joining import Join, ReadShares, Share
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import ByHash
from shoal.runtime.sources import ReadCache, ReadShuffle

_SIDES = ("left", "right")
# In a table, a pair takes about this many times its stored size, and this much besides.
_EXPANSION, _ENTRY = 3, 160
# So little that every task may as well read it.
_ALWAYS_BROADCAST = 64 * limits.KB
# Each task builds the whole table, and a large one is slow to look things up in.
_SMALLER = 10
# A partition is hot when it is this many times the others' mean, and worth two pieces.
_HOT = 3
_LEAST_PIECE = 256 * limits.KB


def plan(
    session: Session,
    name: str,
    keeps: tuple[bool, bool],
    asked: int | None,
    left: Operator,
    right: Operator,
) -> Operator:
    """`keeps` says of each side whether its pairs stay without a match."""
    sides = [left, right]
    count = shuffles.partitions_for(session, asked, left, right)
    divided = [shuffles.is_divided(side, count) for side in sides]
    small = int(right.size <= left.size)

    def join(held: int, choice: str) -> Join:
        return Join(name, (sides[0], sides[1]), keeps, held, choice)

    if all(divided):
        return join(small, "no shuffle: both sides are partitioned already")
    if asked is not None or divided[1 - small]:
        sides = [shuffles.by_key(side, count, name) for side in sides]
        if any(divided):
            return join(small, _one_shuffle(divided))
        return join(small, f"shuffle both sides into the {count:,} partitions asked for")

    stored = _stored(sides[small], count, name)
    sizes = {small: measure(session, stored)}
    stored = resized(stored, sizes[small].total)
    # Tasks could not tell which pairs of a broadcast side nobody has matched.
    if not keeps[small] and _is_worth_broadcasting(session, sizes[small], sides[1 - small]):
        sides[small] = _broadcast(stored, sides[1 - small].partitions)
        return join(small, f"broadcast the {_SIDES[small]} side ({_shown(sizes[small])})")
    sides[small] = stored
    stored = _stored(sides[1 - small], count, name)
    sizes[1 - small] = measure(session, stored)
    sides[1 - small] = resized(stored, sizes[1 - small].total)
    small = int(sizes[1].total <= sizes[0].total)
    measured = f"(left {_shown(sizes[0])}, right {_shown(sizes[1])})"
    if any(divided):
        return join(small, f"{_one_shuffle(divided)} {measured}")
    for hot in (1 - small, small):
        shares = _split(sizes[hot], count, session.parallelism)
        if len(shares) > count and not keeps[1 - hot]:
            split, other = sides[hot], sides[1 - hot]
            assert isinstance(split, ReadShuffle)
            assert isinstance(other, ReadShuffle)
            writers = range(len(sizes[1 - hot].largest))
            sides[hot] = ReadShares(split, shares)
            sides[1 - hot] = ReadShares(other, [Share(s.segments, writers) for s in shares])
            splitting = f"split hot keys of the {_SIDES[hot]} side over {len(shares):,} tasks"
            return join(1 - hot, f"shuffle both sides {measured}, and {splitting}")
    return join(small, f"shuffle both sides {measured}")


def _one_shuffle(divided: list[bool]) -> str:
    moved, kept = reversed(_SIDES) if divided[0] else _SIDES
    return f"shuffle the {moved} side only: the {kept} is partitioned already"


def _shown(sizes: Sizes) -> str:
    return f"{sizes.records:,} records in {sizes.total:,} bytes"


def _stored(side: Operator, partitions: int, name: str) -> ReadShuffle | ReadCache:
    """The side, divided by key and written by a stage that can be measured."""
    if not shuffles.is_divided(side, partitions):
        return shuffles.shuffle(side, ByHash(partitions), name, reports_sizes=True)
    return side if isinstance(side, ReadShuffle | ReadCache) else steps.materialised(side, name)


def _is_worth_broadcasting(session: Session, sizes: Sizes, other: Operator) -> bool:
    """It must fit easily in each task, and be small beside the task's share of the other side."""
    fits = (
        _EXPANSION * sizes.total + _ENTRY * sizes.records
        <= session.client.briefing.task_memory // 4
    )
    share = other.size // max(1, other.partitions)
    return fits and sizes.total <= max(_ALWAYS_BROADCAST, share // _SMALLER)


def _broadcast(stored: ReadShuffle | ReadCache, readers: int) -> ReadShares:
    assert isinstance(stored.stage, Stage)
    segments = stored.partitions if isinstance(stored, ReadShuffle) else 1
    whole = ReadShuffle(stored.stage, segments, stored.size, hashed=False)
    return ReadShares(whole, [Share(range(segments), range(stored.stage.partitions))] * readers)


def _split(sizes: Sizes, partitions: int, parallelism: int) -> list[Share]:
    """One share for each partition, but several for each hot one."""
    totals = [0] * partitions
    for largest in sizes.largest:
        for segment, (size, _) in largest.items():
            totals[segment] += size
    shares = []
    for segment, size in enumerate(totals):
        usual = (sizes.total - size) // max(1, partitions - 1)
        if partitions > 1 and size > max(_HOT * usual, 2 * _LEAST_PIECE):
            even = min(size // (2 * parallelism), shuffles.PARTITION_SIZE)
            written = [largest.get(segment, (0, 0)) for largest in sizes.largest]
            shares += _pieces(segment, written, max(usual, even, _LEAST_PIECE))
        else:
            shares.append(Share(range(segment, segment + 1), range(len(sizes.largest))))
    return shares


def _pieces(segment: int, written: list[tuple[int, int]], piece: int) -> list[Share]:
    """Runs of writers that wrote about a piece, cut further where they wrote more.

    Each share follows on from the one before, so a key's values keep their order.
    """
    shares: list[Share] = []
    first = size = records = 0
    for last, (more_size, more_records) in enumerate(written):
        size, records = size + more_size, records + more_records
        if size >= piece or last == len(written) - 1:
            count = max(1, min(records, math.floor(size / piece + 0.5)))
            # The last is open, because a writer reports only its largest segments.
            cuts = [*(records * n // count for n in range(count)), None]
            segments, writers = range(segment, segment + 1), range(first, last + 1)
            shares += (Share(segments, writers, start or 0, stop) for start, stop in pairwise(cuts))
            first, size, records = last + 1, 0, 0
    return shares

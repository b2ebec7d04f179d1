"""Divide pairs that do not fit in memory into buckets on disk."""

from collections.abc import Iterator
from itertools import chain

from shoal.protocol.limits import KB
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs
from shoal.runtime.page_cache import Extent
from shoal.runtime.partitioners import ByHash
from shoal.runtime.spilled import Spill

# More buckets put off a second division, but share the budget as shorter frames.
_FEWEST, _MOST, _FRAME = 128, 256, 128 * KB
# Keys that are still together after this many divisions have one hash, and cannot be parted.
DEEPEST = 3


def bucket_count(attempt: Attempt) -> int:
    return min(max(_FEWEST, attempt.memory.budget // _FRAME), _MOST)


def divide(attempt: Attempt, batches: Iterator[Batch], depth: int) -> list[Iterator[Pairs]]:
    """Spill pairs into buckets by key, in order. Each depth divides the keys in another way."""
    count = bucket_count(attempt)
    if (first := next(batches, None)) is None:
        return [iter(())] * count
    spill, batches = Spill(attempt), chain([first], batches)
    extents: list[list[Extent]] = [[] for _ in range(count)]
    for bucket, batch in ByHash(count, salt=depth + 1).split(attempt, batches):
        extents[bucket].append(spill.write(batch))
    return [map(pairs, spill.read(bucket)) for bucket in extents]

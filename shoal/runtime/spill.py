"""Divide pairs that do not fit in memory into buckets on disk."""

from collections.abc import Iterator
from itertools import chain

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs
from shoal.runtime.page_cache import Extent
from shoal.runtime.partitioners import ByHash
from shoal.runtime.spilled import Spill

BUCKETS = 128
# Keys that are still together after this many divisions have one hash, and cannot be parted.
DEEPEST = 3


def divide(attempt: Attempt, batches: Iterator[Batch], depth: int) -> list[Iterator[Pairs]]:
    """Spill pairs into buckets by key, in order. Each depth divides the keys in another way."""
    if (first := next(batches, None)) is None:
        return [iter(())] * BUCKETS
    spill, batches = Spill(attempt), chain([first], batches)
    extents: list[list[Extent]] = [[] for _ in range(BUCKETS)]
    for bucket, batch in ByHash(BUCKETS, salt=depth + 1).split(attempt, batches):
        extents[bucket].append(spill.write(batch))
    return [map(pairs, spill.read(bucket)) for bucket in extents]

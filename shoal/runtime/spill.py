"""Divide pairs that do not fit in memory into buckets on disk."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from shoal.protocol.limits import KB
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs
from shoal.runtime.memory import size_of
from shoal.runtime.partitioners import ByHash
from shoal.runtime.spilled import Spill

# More buckets put off a second division, but share the budget as shorter frames.
_FEWEST, _MOST, _FRAME = 128, 1024, 64 * KB
# Enough for buckets to fit though a table takes several times what its pairs do.
_FOR_EACH_BUDGET = 4
# Keys that are still together after this many divisions have one hash, and cannot be parted.
DEEPEST = 3


@dataclass
class Bucket:
    batches: Iterator[Pairs]
    # Roughly what its pairs take in memory.
    size: int = 0


def bucket_count(attempt: Attempt, size: int | None) -> int:
    """For pairs of this size, which is known only when a bucket is divided again."""
    budget = attempt.memory.budget
    most = min(max(_FEWEST, budget // _FRAME), _MOST)
    return most if size is None else min(most, _FOR_EACH_BUDGET * (1 + size // max(1, budget)))


def divide(attempt: Attempt, batches: Iterator[Batch], count: int, depth: int) -> list[Bucket]:
    """Spill pairs into buckets by key, in order. Each depth divides the keys in another way."""
    if (first := next(batches, None)) is None:
        return [Bucket(iter(()))] * count
    spill, batches = Spill(attempt), chain([first], batches)
    # Each frame's offset and length. As tuples, those of a large spill would rival the budget.
    extents = [array("q") for _ in range(count)]
    lengths, size = [0] * count, 0

    def measured(batch: Batch) -> Batch:
        nonlocal size
        size += size_of(batch)
        return batch

    for bucket, batch in ByHash(count, salt=depth + 1).split(attempt, map(measured, batches)):
        extents[bucket].extend(spill.write(batch))
        lengths[bucket] += len(batch)
    each = size // max(1, sum(lengths))
    return [
        Bucket(map(pairs, spill.read(zip(written, written, strict=True))), length * each)
        for written, length in zip(map(iter, extents), lengths, strict=True)
    ]

"""How a shuffle divides batches among the tasks that read it."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import index
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shoal.runtime import keys, ordering
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import (
    BATCH,
    BATCH_BYTES,
    Batch,
    Pairs,
    batch_length,
    joined,
    pairs,
    rows,
)
from shoal.runtime.capture import Captured
from shoal.runtime.failures import Culprit
from shoal.runtime.memory import size_of

# Records are gathered until each reader's frame would hold about this many.
_FRAME_RECORDS = BATCH // 2
_DEALT_AT_ONCE = 8


class Partitioner(Protocol):
    @property
    def partitions(self) -> int: ...

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        """Each batch to write, of any shape, with the partition that is to read it."""


class Whole:
    """Everything to one reader, as it is: a cache, or a shuffle into one partition."""

    partitions = 1

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        return ((0, batch) for batch in batches)


@dataclass(frozen=True)
class ByHash:
    partitions: int
    # Other than 0 for a spill, which divides keys that a shuffle has brought together.
    salt: int = 0

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        for batch in _gathered(attempt, batches, self.partitions, shuffled=not self.salt):
            yield from scatter(batch, keys.partitions_of(batch.keys, self.partitions, self.salt))


@dataclass(frozen=True)
class ByFunction:
    """The user's function gives a whole number for each key."""

    partitions: int
    function: Captured

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        function, count = self.function.load(), self.partitions
        for batch in _gathered(attempt, batches, count):
            with Culprit(batch.keys, self.function.name) as each:
                targets = [index(function(key)) % count for key in each]
            yield from scatter(batch, np.array(targets, np.uint32))


@dataclass(frozen=True)
class Evenly:
    """Deals records out in turn. Each writer starts at another reader."""

    partitions: int

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        count, turn = self.partitions, attempt.partition
        for batch in joined(map(rows, batches), min(count, _DEALT_AT_ONCE)):
            for offset in range(min(count, len(batch))):
                yield (turn + offset) % count, batch[offset::count]
            turn += len(batch)


@dataclass(frozen=True)
class ByRange:
    partitions: int
    bounds: Captured
    ascending: bool

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        bounds = self.bounds.load()
        for batch in _gathered(attempt, batches, self.partitions):
            yield from scatter(batch, ordering.ranges_of(batch.keys, bounds, self.ascending))


def _gathered(
    attempt: Attempt, batches: Iterator[Batch], partitions: int, shuffled: bool = True
) -> Iterator[Pairs]:
    buffer = attempt.memory.buffer()
    gathered = Pairs([], [])
    for batch in map(pairs, batches):
        if shuffled and partitions > 1:
            attempt.shuffled_keys.add(batch.keys)
        gathered.keys += batch.keys
        gathered.values += batch.values
        fits = buffer.grow(size_of(batch)) and buffer.size < BATCH_BYTES * partitions
        if len(gathered) >= _FRAME_RECORDS * partitions or not fits:
            yield gathered
            # In place, because the caller still refers to it.
            del gathered.keys[:], gathered.values[:]
            buffer.resize(0)
    if gathered:
        yield gathered
    buffer.resize(0)


def by_target(targets: NDArray[Any]) -> tuple[NDArray[np.intp], list[tuple[int, int, int]]]:
    """A stable order by target; and each target that occurs, with its start and end in that."""
    counts = np.bincount(targets)
    # NumPy's stable sort is a radix sort for numbers of up to 16 bits.
    order = np.argsort(targets.astype(np.min_scalar_type(len(counts))), stable=True)
    occurring = np.flatnonzero(counts)
    ends = counts[occurring].cumsum().tolist()
    return order, list(zip(occurring.tolist(), [0, *ends], ends, strict=False))


def scatter(batch: Pairs, targets: NDArray[np.uint32]) -> Iterator[tuple[int, Pairs]]:
    """Divide pairs by target partition, keeping their order."""
    order, spans = by_target(targets)
    keys, values = _reordered(batch.keys, order), _reordered(batch.values, order)
    # A hot key would otherwise make one huge frame.
    longest = 2 * batch_length(size_of(batch), len(batch))
    for partition, first, end in spans:
        for start in range(first, end, longest):
            stop = min(start + longest, end)
            yield partition, Pairs(keys[start:stop].tolist(), values[start:stop].tolist())


def _reordered(column: list[Any], order: NDArray[np.intp]) -> NDArray[np.object_]:
    return np.fromiter(column, np.object_, len(column)).take(order)

"""Batches that do not fit in memory, kept on the node's disk until the attempt has used them."""

import os
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain

from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs
from shoal.runtime.partitioners import ByHash

# A frame's offset and length.
Extent = tuple[int, int]

BUCKETS = 128
# Keys that are still together after this many divisions have one hash, and cannot be parted.
DEEPEST = 3


class Spill:
    """One file, which lasts as long as anything refers to it."""

    def __init__(self, attempt: Attempt) -> None:
        self._metrics = attempt.metrics
        self._file = attempt.temporary_file()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def write(self, batch: Batch) -> Extent:
        length = self._file.write(frames.encode(batch))
        self._size += length
        self._metrics.bytes_spilled += length
        return self._size - length, length

    def read(self, extents: Iterable[Extent]) -> Iterator[Batch]:
        for offset, length in extents:
            self._file.flush()
            yield from frames.decode_all(os.pread(self._file.fileno(), length, offset))


def divide(attempt: Attempt, batches: Iterator[Batch], depth: int) -> list[Iterator[Pairs]]:
    """Spill pairs into buckets by key, in order. Each depth divides the keys in another way."""
    if (first := next(batches, None)) is None:
        return [iter(())] * BUCKETS
    spill, batches = Spill(attempt), chain([first], batches)
    extents: list[list[Extent]] = [[] for _ in range(BUCKETS)]
    for bucket, batch in ByHash(BUCKETS, salt=depth + 1).split(attempt, batches):
        extents[bucket].append(spill.write(batch))
    return [map(pairs, spill.read(bucket)) for bucket in extents]

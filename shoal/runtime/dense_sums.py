"""Sums of floats by small whole numbers, such as ids, in an array instead of a dict.

A large dict misses the processor's cache several times for each pair, and an array once. The
additions are the same ones in the same order, so the sums are the same to the last bit.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from shoal.runtime.batches import BATCH, Batch, Pairs, are_all
from shoal.runtime.memory import Buffer

# Keys may range this far, and this much further for each pair seen.
_RANGE, _RANGE_PER_PAIR = 1 << 18, 8
# A sum and a flag, twice while the arrays grow.
_ENTRY = 18


class DenseSums:
    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer
        self._sums, self._present = np.empty(0), np.empty(0, bool)
        self._seen = 0

    def add(self, batch: Batch) -> bool:
        """Whether the batch is of this kind and fits. If not, nothing of it has been added."""
        keys, values = _columns(batch)
        if not (are_all(float, values) and are_all(int, keys)):
            return False
        try:
            places = np.fromiter(keys, np.int64, len(keys))
        except OverflowError:
            return False
        self._seen += len(keys)
        if places.min() < 0 or not self._reach(int(places.max())):
            return False
        self._present[places] = True
        with np.errstate(all="ignore"):
            np.add.at(self._sums, places, np.fromiter(values, np.float64, len(values)))
        return True

    def fits(self) -> bool:
        """Always, because `add` refuses a key that the arrays have no room for."""
        return True

    def _reach(self, key: int) -> bool:
        if key < len(self._sums):
            return True
        length = key + key // 4 + 1
        if key > _RANGE + _RANGE_PER_PAIR * self._seen or not self._buffer.resize(_ENTRY * length):
            return False
        more = length - len(self._sums)
        # Negative zero is the one number whose addition changes nothing.
        self._sums = np.concatenate([self._sums, np.full(more, -0.0)])
        self._present = np.concatenate([self._present, np.zeros(more, bool)])
        return True

    def drain(self) -> Iterator[Pairs]:
        keys = np.flatnonzero(self._present)
        for start in range(0, len(keys), BATCH):
            some = keys[start : start + BATCH]
            yield Pairs(some.tolist(), self._sums[some].tolist())
        self._buffer.resize(0)


def _columns(batch: Batch) -> tuple[list[Any], list[Any]]:
    if isinstance(batch, Pairs):
        return batch.keys, batch.values
    if isinstance(batch, list) and are_all(tuple, batch):
        with suppress(ValueError):
            return [key for key, _ in batch], [value for _, value in batch]
    return [], []

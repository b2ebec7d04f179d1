"""Counts of short texts, in Arrow. A large dict misses the processor's cache far more often."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from shoal.protocol.limits import MB
from shoal.runtime.batches import BATCH, Pairs, are_all, in_batches
from shoal.runtime.memory import Buffer

if TYPE_CHECKING:
    import pyarrow as pa

_LONGEST_TEXT = 64
_TEXT_AT_ONCE = 32 * MB
# What Arrow's tables take for each entry, at worst.
_ARROW_ENTRY = 64


class TextCounts:
    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer
        self._pending: list[pa.Array] = []
        self._pending_size = 0
        self._counted: list[pa.StructArray] = []

    def add(self, batch: list[Any]) -> bool:
        """Whether the batch is all short text, which is then taken."""
        if type(batch[0]) is not str or len(batch[0]) > _LONGEST_TEXT:
            return False
        import pyarrow as pa

        try:
            array = pa.array(batch, pa.string()) if are_all(str, batch) else None
        except UnicodeEncodeError:
            return False
        if array is not None:
            self._pending.append(array)
            self._pending_size += array.nbytes
            self._buffer.grow(2 * array.nbytes + _ARROW_ENTRY * len(array))
        return array is not None

    def fits(self) -> bool:
        if self._buffer.grow(0) and self._pending_size < _TEXT_AT_ONCE:
            return True
        self._count()
        size = sum(counted.nbytes for counted in self._counted)
        fits = self._buffer.resize(4 * size)
        self._buffer.resize(size)
        return fits

    def _count(self) -> None:
        if self._pending:
            import pyarrow as pa

            self._counted.append(pa.chunked_array(self._pending).value_counts())
            self._pending, self._pending_size = [], 0

    def drain(self) -> Iterator[Pairs]:
        self._count()
        for counted in self._counted:
            for start in range(0, len(counted), BATCH):
                part = counted[start : start + BATCH]
                yield from in_batches(Pairs(*(column.to_pylist() for column in part.flatten())))
        self._counted = []
        self._buffer.resize(0)

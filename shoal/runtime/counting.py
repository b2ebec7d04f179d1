"""Count equal records before a shuffle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from shoal.protocol.limits import MB
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH, Batch, Pairs, in_batches, rows
from shoal.runtime.failures import Culprit
from shoal.runtime.memory import Buffer
from shoal.runtime.operator import Operator
from shoal.runtime.reducing import Totals

if TYPE_CHECKING:
    import pyarrow as pa

# Arrow counts short text faster than a dict does, but only many records repay importing it.
_ARROW_AFTER = 500_000
_LONGEST_TEXT = 64
_TEXT_AT_ONCE = 32 * MB
# What Arrow's tables take for each entry, at worst.
_ARROW_ENTRY = 64


class Count(Operator):
    """`(record, count)` pairs. It may repeat a record."""

    def __init__(self, parent: Operator) -> None:
        super().__init__("count", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        totals, texts, seen = Totals(attempt.memory.buffer()), _Texts(attempt.memory.buffer()), 0
        counts: Counter[Any] = Counter()
        totals.table = counts
        for batch in map(rows, filter(len, self.parents[0].batches(attempt, partition))):
            seen += len(batch)
            if seen > _ARROW_AFTER and texts.add(batch):
                if not texts.fits():
                    yield from texts.drain()
                continue
            with Culprit(batch, "counting") as each:
                counts.update(each)
            if not totals.fits(batch):
                yield from totals.drain()
        yield from totals.drain()
        yield from texts.drain()


class _Texts:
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
            array = pa.array(batch, pa.string()) if set(map(type, batch)) == {str} else None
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

"""Operators that merge each key's values into one, within the memory budget."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import add, length_hint
from typing import Any

from shoal.protocol.limits import MB
from shoal.runtime import origins, spill
from shoal.runtime.adding import Ones, is_addition, while_taken
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, origin_of, paired_rows, pairs, rows
from shoal.runtime.capture import Captured
from shoal.runtime.dense_sums import DenseSums
from shoal.runtime.failures import blame
from shoal.runtime.groups import emit, keyed
from shoal.runtime.keys import check_hashable
from shoal.runtime.memory import Buffer, size_of
from shoal.runtime.operator import Operator, UserOperator
from shoal.runtime.sizes import DICT_ENTRY, size_of_list, size_of_value

_ABSENT = object()
# Counting in Arrow pays once a dict outgrows the processor's cache, in a task with this much input.
_LARGE_TABLE = 20_000
_COUNTED_INPUT = 4 * MB


class Totals:
    """A table of one value for each key, which keeps its buffer's size up to date."""

    def __init__(self, buffer: Buffer) -> None:
        self.table: dict[Any, Any] = {}
        self._buffer = buffer
        self._known = 0
        self._grows = False

    def fits(self, added: Batch) -> bool:
        """Call after each batch."""
        new, self._known = len(self.table) - self._known, len(self.table)
        more = 0
        if new:
            latest = list(islice(reversed(self.table.items()), min(new, 4)))
            more = new * size_of_list(latest) // len(latest)
            self._grows = self._grows or any(type(v) not in (int, float) for _, v in latest)
        if not self._grows:
            return self._buffer.grow(more)
        # Values such as lists may have kept all that they were given, or nothing: look when it
        # matters, and ask for room to spare, so that it does not matter again at once.
        if self._buffer.grow(more + size_of(added)):
            return True
        size = self._measure()
        fits = self._buffer.resize(size + size // 3)
        self._buffer.resize(size)
        return fits

    def _measure(self) -> int:
        keys, values = list(self.table), list(self.table.values())
        longest = max(range(len(values)), key=list(map(length_hint, values)).__getitem__)
        largest = size_of_value(values.pop(longest))
        return largest + len(keys) * DICT_ENTRY + size_of_list(keys) + size_of_list(values, 64)

    def drain(self) -> Iterator[Pairs]:
        yield from emit(self.table)
        self.table.clear()
        self._known = 0
        self._buffer.resize(0)


class Combine(UserOperator):
    """Merges each key's values in order, before a shuffle. It repeats keys when memory is full.

    A key's first value passes through `first`, if there is one.
    """

    def __init__(
        self, id: int, name: str, parent: Operator, merge: Captured, first: Captured | None = None
    ) -> None:
        super().__init__(id, name, (parent,), hashed=parent.hashed)
        self.merge, self.first = merge, first

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        totals, scope = Totals(attempt.memory.buffer()), attempt.scopes.entered()
        merge, first = self.merge.load(), self.first and self.first.load()
        batches: Iterator[Batch] = filter(len, inputs[0])
        adding = first is None and is_addition(merge)
        if adding:
            batches = yield from while_taken(DenseSums(attempt.memory.buffer()), batches)
            scope.enter()
        may_count, seen = adding and self.size >= self.partitions * _COUNTED_INPUT, 0
        while (batch := next(batches, None)) is not None:
            self.add(totals.table, batch, merge, first)
            seen += len(batch)
            if may_count and _LARGE_TABLE < len(totals.table) < seen // 2:
                may_count = False
                if Ones.keys_of(batch):
                    yield from totals.drain()
                    batches = yield from while_taken(Ones(attempt.memory.buffer()), batches)
                    scope.enter()
                    continue
            if not totals.fits(batch):
                yield from totals.drain()
                scope.enter()
        yield from totals.drain()

    def add(self, table: dict[Any, Any], batch: Batch, merge: Any, first: Any = None) -> None:
        listed = batch.keys if isinstance(batch, Pairs) else paired_rows(batch)
        each = iter(listed)
        items = zip(each, batch.values, strict=True) if isinstance(batch, Pairs) else each
        try:
            _merge_into(table, items, merge, first)
        except Exception as error:
            index = len(listed) - length_hint(each) - 1
            origin = origins.of(listed) or origin_of(batch)
            record = rows(batch)[index]
            # The user's function is not to blame for a record that never reached it.
            if not isinstance(record, Iterator):
                alone = origins.mark([record], origins.shifted(origin, index))
                try:
                    check_hashable(pairs(alone).keys[0])
                except Exception as flaw:
                    blame(flaw, self.name, record, origin, index)
                    raise flaw from None
            blame(error, self.merge.name, record, origin, index)
            raise


def _merge_into(
    table: dict[Any, Any],
    items: Iterator[Any],
    merge: Callable[[Any, Any], Any],
    first: Callable[[Any], Any] | None,
) -> None:
    get, absent = table.get, _ABSENT
    if first:
        for key, value in items:
            old = get(key, absent)
            table[key] = first(value) if old is absent else merge(old, value)
    elif merge is add:
        for key, value in items:
            old = get(key, absent)
            table[key] = value if old is absent else old + value
    else:
        for key, value in items:
            old = get(key, absent)
            table[key] = value if old is absent else merge(old, value)


class Reduce(Combine):
    """One pair for each key. Past the budget, keys are divided on disk and merged in turn."""

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        merge, scope = self.merge.load(), attempt.scopes.entered()

        def reduced(batches: Iterator[Batch], depth: int, size: int | None) -> Iterator[Batch]:
            totals = Totals(attempt.memory.buffer())
            for batch in keyed(batches):
                scope.enter()
                self.add(totals.table, batch, merge)
                if depth < spill.DEEPEST and not totals.fits(batch) and len(totals.table) > 1:
                    rest, count = chain(totals.drain(), batches), spill.bucket_count(attempt, size)
                    for bucket in spill.divide(attempt, rest, count, depth):
                        yield from reduced(bucket.batches, depth + 1, bucket.size)
            yield from totals.drain()

        return reduced(inputs[0], 0, None)

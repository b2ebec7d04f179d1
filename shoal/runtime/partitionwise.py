"""Operators that make each partition from the whole of one partition."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import length_hint
from typing import Any

from shoal.runtime import columnar, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batched, origin_of, pairs, records, rows
from shoal.runtime.failures import blame
from shoal.runtime.groups import keyed
from shoal.runtime.keys import are_plain, with_one_nan
from shoal.runtime.narrow import Narrow
from shoal.runtime.operator import Operator
from shoal.runtime.reuse import as_given


class _Reading:
    """A partition's records, and how far a function has read them."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self.batch: list[Any] = []
        self.origin: origins.Origin | None = None
        self._each: Iterator[Any] = iter(self.batch)
        self.records = chain.from_iterable(self._iterators(batches))

    def _iterators(self, batches: Iterator[Batch]) -> Iterator[Iterator[Any]]:
        for batch in map(rows, batches):
            self.batch, self.origin, self._each = batch, origins.of(batch), iter(batch)
            yield self._each
            self.batch = []

    @property
    def index(self) -> int:
        return len(self.batch) - length_hint(self._each) - 1


class MapPartitions(Narrow):
    """The function takes an iterator over the partition's records, and gives any iterable."""

    def call(self, function: Callable[..., Any], partition: int, each: Iterator[Any]) -> Any:
        return function(each)

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        reading = _Reading(inputs[0])
        try:
            made = self.call(self.function.load(), partition, reading.records)
            yield from batched(as_given(made))
        except Exception as error:
            if reading.index >= 0:
                last = reading.batch[reading.index]
                name = f"{self.function.name}, having read this far,"
                blame(error, name, last, reading.origin, reading.index)
            raise


class MapNumberedPartitions(MapPartitions):
    def call(self, function: Callable[..., Any], partition: int, each: Iterator[Any]) -> Any:
        return function(partition, each)


class VisitPartitions(MapPartitions):
    def call(self, function: Callable[..., Any], partition: int, each: Iterator[Any]) -> Any:
        result: Iterable[Any] = function(each)
        # The body of a generator runs only if it is iterated over.
        return result if isinstance(result, Iterator) else ()


class MapBatches(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        return columnar.map_batches(self.function.load(), inputs[0])


class Column(Operator):
    """The keys or the values of pairs."""

    def __init__(self, name: str, parent: Operator) -> None:
        super().__init__(name, (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for batch in map(pairs, self.parents[0].batches(attempt, partition)):
            yield origins.mark(getattr(batch, self.name), origin_of(batch))


class Number(Operator):
    """Pairs each record with its place, given the place at which each partition starts."""

    def __init__(self, parent: Operator, starts: list[int]) -> None:
        super().__init__("zip_with_index", (parent,), parent.partitions)
        self.starts = starts

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        start = self.starts[partition]
        for batch in map(rows, self.parents[0].batches(attempt, partition)):
            places = list(range(start, start + len(batch)))
            yield origins.mark(Pairs(batch, places), origins.of(batch))
            start += len(batch)


def glom(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    yield [list(records(batches))]


def values_of(
    key: Any, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    (key,) = with_one_nan([key])
    for batch in map(pairs, batches) if are_plain([key]) else keyed(batches):
        yield [v for k, v in zip(batch.keys, batch.values, strict=True) if k is key or k == key]
